#include "backends/cpu/dense/depthwise.h"

#include "backends/cpu/simd/depthwise.h"
#include "core/base/checked.h"
#include "core/ops/separable.h"

enum {
  LINE_FLOATS = 16,
  STEP_PIXELS = 48,
  /* Weights past this many floats leave the cache between steps, which are longer then. */
  CACHED_WEIGHTS = 48 << 10,
  LONG_STEP_PIXELS = 256,
  ROWS_FOR_ANOTHER_BAND = 24,
};

typedef struct job {
  const fer_call* call;
  const fer_depthwise_plan* plan;
} job;

static bool is_present(const fer_pointwise_stage* stage) {
  return stage->weights.layout.columns > 0;
}

static fer_status pack_stage(fer_call* call, int input, fer_pointwise_stage* stage) {
  return fer_call_input(call, input) != NULL ? fer_pack_filters(call, input, 1, &stage->weights)
                                             : FER_OK;
}

static fer_status pack(fer_call* call, fer_depthwise_plan* plan) {
  const int64_t taps = plan->plane.down.kernel * plan->plane.across.kernel;
  const fer_strip_layout layout = {.matrices = 1,
                                   .depth = taps,
                                   .columns = plan->channels,
                                   .depth_stride = 1,
                                   .column_stride = taps,
                                   .width = plan->pixel_step};
  FER_TRY(fer_pack_weights(call, FER_WEIGHTS_INPUT, layout, &plan->weights));
  FER_TRY(pack_stage(call, FER_EXPANSION_INPUT, &plan->expansion));
  return pack_stage(call, FER_PROJECTION_INPUT, &plan->projection);
}

/* Bands of rows expand the rows between them twice, and each reads all the weights. So a small
 * image with many channels is divided by its channels. */
static void divide(const fer_call* call, int64_t rows, fer_depthwise_plan* plan) {
  const int threads = fer_useful_threads(call);
  const int64_t strips = fer_divide_up(plan->channels, plan->strip_width);
  const int64_t pixels = rows * plan->plane.across.output;
  const bool by_strips =
      strips >= threads && plan->channels * threads * 50 / 100 > pixels && threads > 1;
  const int64_t bands = threads * fer_clamp(rows / threads / ROWS_FOR_ANOTHER_BAND, 1, 4);
  plan->partition = (fer_partition){rows, strips, 1, 1, by_strips};
  if (by_strips) {
    plan->partition.strip_blocks = strips;
  } else if (threads > 1) {
    plan->partition.row_blocks = fer_min(bands, rows);
  }
  plan->projects_later = by_strips && is_present(&plan->projection);
  if (plan->projects_later) {
    plan->later_partition =
        fer_partition_of(&plan->projection.weights.layout, pixels, 1, LONG_STEP_PIXELS, threads);
  }
}

static fer_status reserve(fer_call* call, fer_depthwise_plan* plan) {
  const fer_plane* plane = &plan->plane;
  const int64_t weights = plan->channels * (plan->expansion.weights.layout.depth +
                                            plan->projection.weights.layout.columns);
  const bool long_steps = plan->partition.by_strips || weights > CACHED_WEIGHTS;
  const int64_t pixels = long_steps ? LONG_STEP_PIXELS : STEP_PIXELS;
  plan->step_rows = fer_min(fer_divide_up(pixels, plane->across.output), plane->down.output);
  plan->ring = fer_max(plane->down.input, 1);
  if (is_present(&plan->expansion)) {
    plan->ring = fer_min(plan->ring, fer_axis_span(&plane->down, plan->step_rows));
    FER_TRY(fer_reserve_workspace(call, plan->ring * plane->across.input, plan->pixel_step,
                                  &plan->expansion.workspace));
  }
  if (plan->projects_later) {
    return fer_call_reserve_scratch(call, plan->later_partition.rows,
                                    (size_t)plan->pixel_step * sizeof(float), &plan->later_offset);
  }
  const int64_t kept = is_present(&plan->projection) ? plan->step_rows * plane->across.output : 0;
  return fer_reserve_workspace(call, kept, plan->pixel_step, &plan->projection.workspace);
}

fer_status fer_depthwise_reshape(fer_call* call, const fer_convolution* geometry,
                                 fer_depthwise_plan* plan) {
  plan->plane = fer_plane_of(&geometry->window);
  plan->channels = geometry->output_channels;
  /* An odd number of lines, so that the pixels of a row spread over the cache's sets. */
  const int64_t lines = fer_divide_up(plan->channels, LINE_FLOATS);
  plan->pixel_step = (lines >= 8 ? lines | 1 : lines) * LINE_FLOATS;
  FER_TRY(pack(call, plan));
  plan->strip_width =
      is_present(&plan->expansion) ? plan->expansion.weights.layout.width : FER_MAX_PANEL_WIDTH;
  divide(call, geometry->batch * plan->plane.down.output, plan);
  return reserve(call, plan);
}

static const float* optional_data(const fer_call* call, int input) {
  const fer_operand* operand = fer_call_input(call, input);
  return operand != NULL ? operand->data : NULL;
}

/* Puts rows [begin, end) of an image into the ring. */
static void expand(const job* self, const fer_sector* block, int64_t image, int64_t begin,
                   int64_t end, float* ring) {
  const fer_depthwise_plan* plan = self->plan;
  const int64_t width = plan->plane.across.input;
  const int64_t depth = plan->expansion.weights.layout.depth;
  for (int64_t y = begin, rows = 0; y < end && width > 0; y += rows) {
    rows = fer_min(end - y, plan->ring - (y % plan->ring));
    const int64_t pixel = ((image * plan->plane.down.input) + y) * width;
    const fer_panel_product product = {.depth = depth,
                                       .a = fer_float_at(self->call->inputs[0].data, pixel * depth),
                                       .a_step = depth,
                                       .alpha = 1,
                                       .bias = optional_data(self->call, FER_EXPANSION_BIAS_INPUT),
                                       .activation = plan->expansion.activation,
                                       .c = ring + (y % plan->ring * width * plan->pixel_step),
                                       .c_step = plan->pixel_step};
    fer_multiply_block(&product, &plan->expansion.weights, 0,
                       (fer_sector){0, rows * width, block->first_strip, block->strips});
  }
}

/* `pixels` holds the depthwise stage's results from `first_pixel` of the output on. */
static void project(const job* self, const float* pixels, int64_t first_pixel, fer_sector block) {
  const fer_pointwise_stage* stage = &self->plan->projection;
  fer_epilogue epilogue = fer_epilogue_of_call(self->call, &stage->activation);
  epilogue.bias = optional_data(self->call, FER_PROJECTION_BIAS_INPUT);
  fer_panel_product product =
      fer_product_into(&epilogue, stage->weights.layout.columns, first_pixel, 0);
  product.depth = self->plan->channels;
  product.a = pixels;
  product.a_step = self->plan->pixel_step;
  fer_multiply_block(&product, &stage->weights, 0, block);
}

/* The depthwise stage for `count` rows from `row` on, which counts through all the images. */
static void convolve(const job* self, const fer_sector* block, int64_t row, int64_t count,
                     int worker) {
  const fer_depthwise_plan* plan = self->plan;
  const fer_plane* plane = &plan->plane;
  const int64_t channel = block->first_strip * plan->strip_width;
  const int64_t pixel = row * plane->across.output;
  const fer_epilogue epilogue = fer_epilogue_of_call(self->call, &plan->activation);
  const float* input = self->call->inputs[0].data;
  fer_depthwise_rows rows = {
      .down = plane->down,
      .across = plane->across,
      .channels = fer_min(block->strips * plan->strip_width, plan->channels - channel),
      .first_row = row % plane->down.output,
      .rows = count,
      .input_step = is_present(&plan->expansion) ? plan->pixel_step : plan->channels,
      .ring = plan->ring,
      .weights = (const float*)fer_strip_at(&plan->weights, 0, 0) + channel,
      .weight_step = plan->pixel_step,
      .bias = epilogue.bias != NULL ? (const float*)epilogue.bias + channel : NULL,
      .activation = plan->activation,
      .output_step = is_present(&plan->projection) ? plan->pixel_step : plan->channels,
  };
  if (is_present(&plan->expansion)) {
    input = fer_workspace_at(self->call, plan->expansion.workspace, worker);
  } else {
    input += row / plane->down.output * plane->down.input * plane->across.input * plan->channels;
  }
  rows.input = input + channel;
  if (plan->projects_later) {
    float* all = (float*)((char*)self->call->scratch + plan->later_offset);
    rows.output = all + (pixel * plan->pixel_step) + channel;
  } else if (is_present(&plan->projection)) {
    rows.output = fer_workspace_at(self->call, plan->projection.workspace, worker);
  } else {
    const fer_panel_product into = fer_product_into(&epilogue, plan->channels, pixel, channel);
    rows.residual = into.start;
    rows.output = into.c;
  }
  FER_SIMD_SELECT(fer_depthwise)->convolve(&rows);
}

static void convolve_block(void* context, int64_t index, int64_t end, int worker) {
  const job* self = context;
  const fer_depthwise_plan* plan = self->plan;
  const fer_window_axis* down = &plan->plane.down;
  const int64_t width = plan->plane.across.output;
  const fer_sector block = fer_partition_block(&plan->partition, index);
  int64_t expanded = 0; /* the rows of this image before it need no more work */
  end = block.first_row + block.rows;
  for (int64_t row = block.first_row, count = 0; row < end; row += count) {
    const int64_t y = row % down->output;
    count = fer_min(fer_min(end - row, down->output - y), plan->step_rows);
    if (is_present(&plan->expansion)) {
      const int64_t top = (y * down->stride) - down->pad_begin;
      const int64_t begin = fer_max(top, y > 0 ? expanded : 0);
      expanded = fer_clamp(top + fer_axis_span(down, count), 0, down->input);
      expand(self, &block, row / down->output, begin, expanded,
             fer_workspace_at(self->call, plan->expansion.workspace, worker));
    }
    convolve(self, &block, row, count, worker);
    if (is_present(&plan->projection) && !plan->projects_later) {
      project(self, fer_workspace_at(self->call, plan->projection.workspace, worker), row * width,
              (fer_sector){0, count * width, 0, plan->projection.weights.per_matrix});
    }
  }
}

static void project_block(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  (void)worker;
  const job* self = context;
  project(self, (const float*)((const char*)self->call->scratch + self->plan->later_offset), 0,
          fer_partition_block(&self->plan->later_partition, index));
}

void fer_depthwise_run(const fer_call* call, fer_depthwise_plan* plan) {
  job self = {call, plan};
  fer_strips_update(call, &plan->weights);
  if (is_present(&plan->expansion)) {
    fer_strips_update(call, &plan->expansion.weights);
  }
  if (is_present(&plan->projection)) {
    fer_strips_update(call, &plan->projection.weights);
  }
  fer_run_blocks(call, fer_partition_count(&plan->partition), convolve_block, &self);
  if (plan->projects_later) {
    fer_run_blocks(call, fer_partition_count(&plan->later_partition), project_block, &self);
  }
}
