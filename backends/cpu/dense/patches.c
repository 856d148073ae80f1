#include "backends/cpu/dense/patches.h"

#include <string.h>

#include "core/base/checked.h"

enum {
  MOST_PADDING = 64,
  SHORTEST_SEGMENT = 16, /* shorter ones are faster a float at a time */
};

/* The input positions that an axis has or reads, padding included. */
static int64_t padded_size(const fer_window_axis* axis) {
  return fer_max(fer_axis_span(axis, axis->output), axis->pad_begin + axis->input);
}

bool fer_patches_suit(const fer_convolution* geometry) {
  const fer_plane plane = fer_plane_of(&geometry->window);
  const double padded = (double)padded_size(&plane.down) * (double)padded_size(&plane.across);
  const int64_t real = fer_window_input_count(&geometry->window) +
                       fer_window_output_count(&geometry->window) +
                       fer_window_tap_count(&geometry->window);
  return padded <= MOST_PADDING * (double)real;
}

/* The taps of a row are one segment if nothing lies between them, and so may be all the rows. */
static int64_t longest_segment(const fer_convolution* geometry, const fer_patches* patches) {
  const fer_window_axis* down = &patches->plane.down;
  const fer_window_axis* across = &patches->plane.across;
  const bool joins_taps = geometry->groups == 1 && (across->dilation == 1 || across->kernel == 1);
  const bool joins_rows = joins_taps && down->dilation == 1 && across->kernel == patches->width;
  return fer_group_sizes_of(geometry).inputs * (joins_taps ? across->kernel : 1) *
         (joins_rows ? down->kernel : 1);
}

static fer_status find_segments(fer_call* call, const fer_convolution* geometry,
                                fer_patches* patches) {
  const fer_window_axis* across = &patches->plane.across;
  const fer_group_sizes sizes = fer_group_sizes_of(geometry);
  const int64_t longest = longest_segment(geometry, patches);
  patches->segment_size = patches->planar || longest < SHORTEST_SEGMENT ? 1 : longest;
  patches->segments = sizes.taps * sizes.inputs / patches->segment_size;
  FER_TRY(fer_arena_new(call->arena, (size_t)patches->segments, &patches->segment_offsets));
  for (int64_t i = 0; i < patches->segments; i++) {
    const int64_t tap = i * patches->segment_size / sizes.inputs;
    const int64_t channel = i * patches->segment_size % sizes.inputs;
    const int64_t y = tap / across->kernel * patches->plane.down.dilation;
    const int64_t x = tap % across->kernel * across->dilation;
    patches->segment_offsets[i] =
        (y * patches->width * patches->channels) +
        (patches->planar ? (channel * patches->width) + x : (x * patches->channels) + channel);
  }
  return FER_OK;
}

fer_status fer_patches_reshape(fer_call* call, const fer_convolution* geometry, fer_plane plane,
                               int64_t most_rows, fer_patches* out_patches) {
  const fer_window_axis* down = &plane.down;
  *out_patches = (fer_patches){.plane = plane,
                               .channels = geometry->input_channels,
                               .planar = geometry->planar_input && geometry->input_channels > 1,
                               .width = padded_size(&plane.across)};
  FER_TRY(find_segments(call, geometry, out_patches));
  const int64_t images = fer_min(geometry->batch, fer_divide_up(most_rows - 1, down->output) + 1);
  const bool copies = out_patches->planar || out_patches->width > plane.across.input ||
                      padded_size(down) > down->input;
  const int64_t height = images * fer_axis_span(down, fer_min(most_rows, down->output));
  FER_TRY(fer_reserve_workspace(call, copies ? height * out_patches->width : 0,
                                out_patches->channels, &out_patches->bands));
  return fer_reserve_workspace(call, most_rows * plane.across.output,
                               sizeof(int64_t) / sizeof(float), &out_patches->row_offsets);
}

/* Writes a row of pixels of `size` floats, with the padding at its sides. */
static void copy_padded(const fer_patches* patches, const float* from, int64_t size, float* to) {
  const int64_t left = patches->plane.across.pad_begin * size;
  const int64_t inside = patches->plane.across.input * size;
  const int64_t right = (patches->width * size) - left - inside;
  if (left > 0) {
    memset(to, 0, (size_t)left * sizeof(float));
  }
  memcpy(to + left, from, (size_t)inside * sizeof(float));
  if (right > 0) {
    memset(to + left + inside, 0, (size_t)right * sizeof(float));
  }
}

/* Writes rows [top, bottom) of an image, which may be padding. */
static void copy_rows(const fer_patches* patches, const float* image, int64_t top, int64_t bottom,
                      float* to) {
  const int64_t height = patches->plane.down.input;
  const int64_t width = patches->plane.across.input;
  const int64_t channels = patches->channels;
  const int64_t row_step = patches->width * channels;
  for (int64_t y = top, rows = 1; y < bottom; y += rows, to += rows * row_step) {
    rows = 1;
    if (y < 0 || y >= height || width == 0) {
      memset(to, 0, (size_t)row_step * sizeof(float));
    } else if (patches->planar) {
      for (int64_t channel = 0; channel < channels; channel++) {
        copy_padded(patches, image + (((channel * height) + y) * width), 1,
                    to + (channel * patches->width));
      }
    } else if (patches->width == width) {
      rows = fer_min(bottom, height) - y;
      memcpy(to, image + (y * row_step), (size_t)(rows * row_step) * sizeof(float));
    } else {
      copy_padded(patches, image + (y * width * channels), channels, to);
    }
  }
}

static bool reads_in_place(const fer_patches* patches, int64_t first_row, int64_t rows) {
  const fer_window_axis* down = &patches->plane.down;
  if (patches->planar || patches->width > patches->plane.across.input) {
    return false;
  }
  const int64_t row = first_row % down->output;
  const int64_t top = (row * down->stride) - down->pad_begin;
  return padded_size(down) == down->input ||
         (row + rows <= down->output && top >= 0 && top + fer_axis_span(down, rows) <= down->input);
}

void fer_locate_patches(const fer_call* call, const fer_patches* patches, int64_t first_row,
                        int64_t rows, int worker) {
  const fer_window_axis down = patches->plane.down;
  const fer_window_axis across = patches->plane.across;
  const bool in_place = reads_in_place(patches, first_row, rows);
  const int64_t row_step = patches->width * patches->channels;
  const int64_t patch_step = across.stride * (patches->planar ? 1 : patches->channels);
  const int64_t image_size = down.input * across.input * patches->channels;
  float* band = fer_workspace_at(call, patches->bands, worker);
  int64_t* offsets = fer_workspace_at(call, patches->row_offsets, worker);
  for (int64_t done = 0, count = 0, copied = 0; done < rows; done += count) {
    const int64_t image = (first_row + done) / down.output;
    const int64_t row = first_row + done - (image * down.output);
    const int64_t top = (row * down.stride) - down.pad_begin;
    const int64_t origin = in_place ? (image * down.input) + top : copied;
    count = fer_min(rows - done, down.output - row);
    if (!in_place) {
      const int64_t span = fer_axis_span(&down, count);
      copy_rows(patches, fer_float_at(call->inputs[0].data, image * image_size), top, top + span,
                band + (copied * row_step));
      copied += span;
    }
    for (int64_t y = 0; y < count; y++) {
      const int64_t first = (origin + (y * down.stride)) * row_step;
      for (int64_t x = 0; x < across.output; x++) {
        *offsets++ = first + (x * patch_step);
      }
    }
  }
}

void fer_use_patches(const fer_call* call, const fer_patches* patches, int64_t first_row,
                     int64_t rows, int worker, fer_panel_product* product) {
  product->a = reads_in_place(patches, first_row, rows)
                   ? call->inputs[0].data
                   : fer_workspace_at(call, patches->bands, worker);
  product->row_offsets = fer_workspace_at(call, patches->row_offsets, worker);
  product->segment_offsets = patches->segment_offsets;
  product->segments = patches->segments;
  product->depth = patches->segment_size;
}
