#include "backends/cpu/quantised/patches.h"

#include <string.h>

#include "core/base/checked.h"

static void describe_tap(fer_byte_patches* patches, int64_t tap) {
  const fer_window* window = &patches->window;
  uint64_t step = (uint64_t)patches->pixel_bytes;
  int64_t rest = tap;
  patches->offsets[tap] = 0;
  for (int axis = window->rank - 1; axis >= 0; axis--) {
    const fer_window_axis* sizes = &window->axes[axis];
    const int64_t displacement = rest % sizes->kernel * sizes->dilation;
    patches->displacements[(tap * window->rank) + axis] = displacement;
    patches->offsets[tap] += (uint64_t)displacement * step;
    step *= (uint64_t)sizes->input;
    rest /= sizes->kernel;
  }
}

fer_status fer_byte_patches_prepare(fer_call* call, const fer_convolution* geometry, int64_t groups,
                                    fer_byte_patches* out_patches) {
  const fer_window* window = &geometry->window;
  const fer_window_axis* last = &window->axes[window->rank - 1];
  const int64_t taps = geometry->input_channels > 0 ? fer_window_tap_count(window) : 0;
  *out_patches =
      (fer_byte_patches){.window = *window,
                         .groups = groups,
                         .channels = geometry->input_channels / groups,
                         .pixel_bytes = geometry->input_channels,
                         .taps = taps,
                         .run_taps = groups == 1 && last->dilation == 1 ? last->kernel : 1};
  FER_TRY(fer_arena_new(call->arena, (size_t)(taps * window->rank), &out_patches->displacements));
  FER_TRY(fer_arena_new(call->arena, (size_t)taps, &out_patches->offsets));
  for (int64_t tap = 0; tap < taps; tap++) {
    describe_tap(out_patches, tap);
  }
  return FER_OK;
}

bool fer_patches_are_pixels(const fer_byte_patches* patches) {
  bool are_pixels = patches->groups == 1;
  for (int axis = 0; axis < patches->window.rank; axis++) {
    const fer_window_axis* sizes = &patches->window.axes[axis];
    are_pixels = are_pixels && sizes->kernel == 1 && sizes->stride == 1 && sizes->pad_begin == 0 &&
                 sizes->output == sizes->input;
  }
  return are_pixels;
}

/* One window. */
typedef struct cursor {
  int64_t outputs[FER_MAX_SPATIAL];
  int64_t starts[FER_MAX_SPATIAL]; /* of its first tap */
  uint64_t image;                  /* the offset of its image and group */
  uint64_t origin;                 /* and that of its first tap, which wraps in the padding */
  bool is_inside;
} cursor;

static void settle(const fer_byte_patches* patches, cursor* at) {
  uint64_t pixel = 0;
  at->is_inside = true;
  for (int axis = 0; axis < patches->window.rank; axis++) {
    const fer_window_axis* sizes = &patches->window.axes[axis];
    const int64_t start = (at->outputs[axis] * sizes->stride) - sizes->pad_begin;
    at->starts[axis] = start;
    at->is_inside &= start >= 0 && start + ((sizes->kernel - 1) * sizes->dilation) < sizes->input;
    pixel = (pixel * (uint64_t)sizes->input) + (uint64_t)start;
  }
  at->origin = at->image + (pixel * (uint64_t)patches->pixel_bytes);
}

/* It must then be settled. */
static void place_cursor(const fer_byte_patches* patches, int64_t row, cursor* out_cursor) {
  for (int axis = patches->window.rank - 1; axis >= 0; axis--) {
    out_cursor->outputs[axis] = row % patches->window.axes[axis].output;
    row /= patches->window.axes[axis].output;
  }
  const int64_t image_bytes = fer_window_input_count(&patches->window) * patches->pixel_bytes;
  out_cursor->image = (uint64_t)((row / patches->groups * image_bytes) +
                                 (row % patches->groups * patches->channels));
}

/* `count` may not pass the end of the last axis. */
static void move_on(const fer_byte_patches* patches, cursor* at, int64_t count) {
  int axis = patches->window.rank - 1;
  at->outputs[axis] += count;
  for (; axis > 0 && at->outputs[axis] == patches->window.axes[axis].output; axis--) {
    at->outputs[axis] = 0;
    at->outputs[axis - 1]++;
  }
  settle(patches, at);
}

/* Windows that follow each other along the last axis, and meet no padding. */
typedef struct stretch {
  int64_t count;
  int64_t step;
  const uint8_t* origin;
} stretch;

/* For a window that is inside. */
static stretch stretch_from(const fer_byte_patches* patches, const cursor* at, int64_t most) {
  const int last = patches->window.rank - 1;
  const fer_window_axis* sizes = &patches->window.axes[last];
  const int64_t room =
      sizes->input - 1 - ((sizes->kernel - 1) * sizes->dilation) - at->starts[last];
  const int64_t left = fer_min(sizes->output - at->outputs[last], most);
  const int64_t count = fer_min((room / sizes->stride) + 1, left);
  return (stretch){count, count > 1 ? sizes->stride * patches->pixel_bytes : 0,
                   patches->images + at->origin};
}

static const uint8_t* pixel_of_tap(const fer_byte_patches* patches, const cursor* at, int64_t tap) {
  const int rank = patches->window.rank;
  for (int axis = 0; axis < rank; axis++) {
    const int64_t position = at->starts[axis] + patches->displacements[(tap * rank) + axis];
    if (position < 0 || position >= patches->window.axes[axis].input) {
      return patches->padding;
    }
  }
  return patches->images + (at->origin + patches->offsets[tap]);
}

/* This and the next write the cursor's row and perhaps more, and tell how many. */
static int64_t copy_some(const fer_byte_patches* patches, const cursor* at, int64_t most,
                         uint8_t* rows, int64_t row_bytes) {
  const int64_t channels = patches->channels;
  if (!at->is_inside) {
    for (int64_t tap = 0; tap < patches->taps; tap++) {
      memcpy(rows + (tap * channels), pixel_of_tap(patches, at, tap), (size_t)channels);
    }
    return 1;
  }
  const stretch inner = stretch_from(patches, at, most);
  const size_t size = (size_t)(patches->run_taps * channels);
  for (int64_t tap = 0; tap < patches->taps; tap += patches->run_taps) {
    const uint8_t* from = inner.origin + patches->offsets[tap];
    for (int64_t row = 0; row < inner.count; row++) {
      memcpy(rows + (row * row_bytes) + (tap * channels), from + (row * inner.step), size);
    }
  }
  return inner.count;
}

static int64_t locate_some(const fer_byte_patches* patches, const cursor* at, int64_t most,
                           const uint8_t** rows) {
  const int64_t taps = patches->taps;
  if (!at->is_inside) {
    for (int64_t tap = 0; tap < taps; tap++) {
      rows[tap] = pixel_of_tap(patches, at, tap);
    }
    return 1;
  }
  const stretch inner = stretch_from(patches, at, most);
  for (int64_t tap = 0; tap < taps; tap++) {
    const uint8_t* pixel = inner.origin + patches->offsets[tap];
    for (int64_t row = 0; row < inner.count; row++) {
      rows[(row * taps) + tap] = pixel + (row * inner.step);
    }
  }
  return inner.count;
}

void fer_copy_byte_patches(const fer_byte_patches* patches, int64_t first, int64_t count,
                           uint8_t* rows, int64_t row_bytes) {
  cursor at = {0};
  place_cursor(patches, first, &at);
  for (int64_t row = 0, done = 0; row < count && patches->taps > 0; row += done) {
    move_on(patches, &at, done);
    done = copy_some(patches, &at, count - row, rows + (row * row_bytes), row_bytes);
  }
}

void fer_locate_byte_patches(const fer_byte_patches* patches, int64_t first, int64_t count,
                             const uint8_t** rows) {
  cursor at = {0};
  place_cursor(patches, first, &at);
  for (int64_t row = 0, done = 0; row < count; row += done) {
    move_on(patches, &at, done);
    done = locate_some(patches, &at, count - row, rows + (row * patches->taps));
  }
}
