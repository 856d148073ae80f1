/* Convolution and deconvolution over up to three axes. All work is done channels-last. */
#include "core/ops/convolution.h"

#include <string.h>

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/linear/compact.h"
#include "core/base/checked.h"
#include "core/ops/chain.h"
#include "shaders/convolve_depthwise.h"
#include "shaders/gather_taps.h"

enum { AXES = 3, LARGEST_UNROLLED_SIDE = 5, SEPARABLE_SIDE = 3 };

enum { MOST_STEM_CHANNELS = 4, DEEPEST_STEM = 256, MOST_NARROW_WEIGHTS = 2560 };

typedef struct layer {
  fer_convolution convolution;
  int64_t group_inputs; /* channels */
  int64_t group_outputs;
  int64_t taps;
  int64_t input_positions; /* of one image */
  int64_t output_positions;
  uint32_t geometry[FER_GEOMETRY_WORDS];
  fer_gpu_epilogue epilogue;
} layer;

/* In the order of shaders/include/sliding.glsl. */
static fer_status describe_window(const fer_call* call, const fer_window* window,
                                  uint32_t* geometry) {
  const fer_window_axis absent = {1, 1, 1, 1, 1, 0, 0};
  for (int axis = 0; axis < AXES; axis++) {
    const int own = axis - (AXES - window->rank);
    const fer_window_axis* from = own >= 0 ? &window->axes[own] : &absent;
    const int64_t fields[] = {from->input,  from->output,   from->kernel,
                              from->stride, from->dilation, from->pad_begin};
    for (size_t field = 0; field < FER_COUNT_OF(fields); field++) {
      FER_TRY(fer_gpu_check_countable(call, fields[field], 2));
      geometry[(field * AXES) + axis] = (uint32_t)fields[field];
    }
    FER_TRY(fer_gpu_check_countable(call, from->kernel * 2, from->dilation));
    FER_TRY(fer_gpu_check_countable(call, fer_min(from->input, from->output), from->stride));
  }
  return FER_OK;
}

static bool is_pointwise(const fer_window* window) {
  for (int axis = 0; axis < window->rank; axis++) {
    const fer_window_axis* own = &window->axes[axis];
    if (own->kernel != 1 || own->stride != 1 || own->pad_begin != 0 || own->pad_end != 0) {
      return false;
    }
  }
  return true;
}

/* The input as [images, positions, groups, channels]. */
static fer_arrangement input_by_position(const layer* self, int64_t groups) {
  const int64_t channels = self->convolution.input_channels;
  const int64_t positions = self->input_positions;
  const bool channels_last = fer_reads_channels_last(&self->convolution);
  const int64_t step = channels_last ? 1 : positions;
  return (fer_arrangement){
      {self->convolution.batch, positions, groups, channels / groups},
      {positions * channels, channels_last ? channels : 1, channels / groups * step, step}};
}

static fer_gpu_product grouped_product(const layer* self) {
  const int64_t groups = self->convolution.groups;
  return (fer_gpu_product){.a = input_by_position(self, groups),
                           .b_input = 1,
                           .batches = groups,
                           .groups = groups,
                           .taps = 1};
}

/* A network's first layer and its narrow pointwise ones sum few terms that mostly cancel, so they
 * would magnify the rounding of their weights. They are a small part of the work. */
static bool keeps_floats(const layer* self) {
  const bool is_stem =
      self->group_inputs <= MOST_STEM_CHANNELS && self->taps * self->group_inputs <= DEEPEST_STEM;
  return is_stem || (self->taps == 1 && self->convolution.groups == 1 &&
                     self->group_inputs * self->group_outputs <= MOST_NARROW_WEIGHTS);
}

static fer_status convolve(fer_call* call, const layer* self) {
  const fer_window* window = &self->convolution.window;
  fer_gpu_product product = grouped_product(self);
  product.b =
      (fer_arrangement){{1, self->convolution.output_channels, self->taps, self->group_inputs},
                        {0, self->group_inputs * self->taps, 1, self->taps}};
  product.rows = self->convolution.batch * self->output_positions;
  product.columns = self->group_outputs;
  product.taps = self->taps;
  product.window_rank = is_pointwise(window) ? 0 : (uint32_t)fer_max(window->rank, 2);
  product.keeps_floats = keeps_floats(self);
  product.epilogue = self->epilogue;
  memcpy(product.geometry, self->geometry, sizeof product.geometry);
  FER_TRY(fer_gpu_take_levels(call, &product));
  return fer_gpu_multiply(call, &product);
}

static fer_status convolve_depthwise(fer_call* call, const layer* self) {
  const fer_window* window = &self->convolution.window;
  const int64_t channels = self->convolution.output_channels;
  const int64_t positions = self->convolution.batch * self->output_positions;
  const int64_t side = window->axes[0].kernel;
  const bool unrolls =
      window->rank == 2 && window->axes[1].kernel == side && side <= LARGEST_UNROLLED_SIDE;
  fer_convolve_depthwise_job job = {
      FER_EPILOGUE_MEMBERS(&self->epilogue, channels),
      .grid = fer_grid_of_items(call, positions * fer_divide_up(channels, 4)),
      .side = unrolls ? (uint32_t)side : 0,
      .positions = (uint32_t)positions,
      .channels = (uint32_t)channels,
  };
  memcpy(job.geometry, self->geometry, sizeof job.geometry);
  const fer_arranged_form quads = {.multiple = 4, .keeps_floats = true};
  const fer_arrangement x = input_by_position(self, 1);
  const fer_arrangement weights = {{1, 1, self->taps, channels}, {0, 0, 1, self->taps}};
  FER_TRY(fer_gpu_arrange_input(call, 0, &x, quads, &job.x));
  FER_TRY(fer_gpu_arrange_input(call, 1, &weights, quads, &job.weights));
  call->label = "depthwise";
  return fer_launch_convolve_depthwise(call, &job);
}

/* Each input position is multiplied by every tap, and each output then gathers its own. */
static fer_status deconvolve(fer_call* call, const layer* self) {
  const int64_t groups = self->convolution.groups;
  const int64_t channels = self->group_outputs;
  const int64_t positions = self->convolution.batch * self->output_positions;
  fer_gpu_product product = grouped_product(self);
  product.rows = self->convolution.batch * self->input_positions;
  FER_TRY(fer_gpu_check_countable(call, self->taps, groups * channels));
  product.columns = self->taps * channels;
  product.b =
      (fer_arrangement){{groups, self->taps, channels, self->group_inputs},
                        {self->group_inputs * product.columns, 1, self->taps, product.columns}};
  fer_gather_taps_job job = {
      FER_EPILOGUE_MEMBERS(&self->epilogue, channels),
      .grid = fer_grid_of_items(call, positions * groups * fer_divide_up(channels, 4)),
      .positions = (uint32_t)positions,
      .groups = (uint32_t)groups,
      .channels = (uint32_t)channels,
  };
  memcpy(job.geometry, self->geometry, sizeof job.geometry);
  FER_TRY(fer_gpu_reserve_floats(call, product.rows, groups * product.columns, &job.products));
  product.epilogue = fer_gpu_plain_epilogue(job.products);
  FER_TRY(fer_gpu_multiply(call, &product));
  return fer_launch_gather_taps(call, &job);
}

static fer_status launch_layer(fer_call* call, const layer* self) {
  if (self->convolution.transposed) {
    return deconvolve(call, self);
  }
  const bool is_depthwise = self->group_inputs == 1 && self->group_outputs == 1 &&
                            self->input_positions > 0 &&
                            fer_dtype_in(call->inputs[1].dtype, FER_GPU_FLOATS);
  return is_depthwise ? convolve_depthwise(call, self) : convolve(call, self);
}

static fer_status launch_channels_first(fer_call* call, layer* self) {
  const int64_t batch = self->convolution.batch;
  const int64_t channels = self->convolution.output_channels;
  const int64_t positions = self->output_positions;
  FER_TRY(fer_gpu_reserve_floats(call, batch * positions, channels, &self->epilogue.y));
  FER_TRY(launch_layer(call, self));
  const fer_arrangement by_channel = {{1, batch, channels, positions},
                                      {0, positions * channels, 1, channels}};
  return fer_gpu_arrange_output(call, self->epilogue.y, &by_channel);
}

static fer_status reshape(fer_call* call) {
  layer self = {0};
  const fer_convolution* convolution = &self.convolution;
  FER_TRY(fer_convolution_of(call->node, NULL, &call->inputs[0].shape, &call->inputs[1].shape,
                             &self.convolution));
  FER_TRY(describe_window(call, &convolution->window, self.geometry));
  FER_TRY(fer_gpu_epilogue_of(call, &self.epilogue));
  self.group_inputs = convolution->input_channels / convolution->groups;
  self.group_outputs = convolution->output_channels / convolution->groups;
  self.taps = fer_window_tap_count(&convolution->window);
  self.input_positions = fer_window_input_count(&convolution->window);
  self.output_positions = fer_window_output_count(&convolution->window);
  FER_TRY(fer_gpu_check_countable(call, self.taps, fer_max(self.group_inputs, 1)));
  call->operations = fer_convolution_operations(convolution);
  return convolution->channels_last ? launch_layer(call, &self)
                                    : launch_channels_first(call, &self);
}

static bool has_few_axes(const fer_node* node) {
  const int64_t rank = fer_max(fer_edge_shape(fer_node_input(node, 0))->rank,
                               fer_edge_shape(fer_node_input(node, 1))->rank);
  return rank != FER_RANK_UNKNOWN && rank <= 2 + AXES;
}

/* ---- A depthwise convolution, and then a pointwise one ---- */

static fer_status read_stages(const fer_node* node, fer_symbols* symbols, const fer_shape* x,
                              fer_stage* out_stages) {
  fer_shape shape = *x;
  for (int index = 0; index < 2; index++) {
    const fer_shape* weights = fer_edge_shape(fer_node_input(node, fer_stage_input(index)));
    FER_TRY(fer_chain_stage(node, index, symbols, &shape, weights, &out_stages[index]));
    shape = fer_convolution_output_shape(&out_stages[index].geometry);
  }
  return FER_OK;
}

static fer_status reshape_separable(fer_call* call) {
  fer_stage stages[2];
  FER_TRY(read_stages(call->node, NULL, &call->inputs[0].shape, stages));
  const fer_window* window = &stages[0].geometry.window;
  const layer first = {stages[0].geometry, .input_positions = fer_window_input_count(window)};
  const int64_t channels = stages[1].geometry.input_channels;
  const int64_t columns = stages[1].geometry.output_channels;
  fer_gpu_product product = {
      .a = input_by_position(&first, 1),
      .b = {{1, 1, columns, channels}, {0, 0, channels, 1}},
      .b_input = fer_stage_input(1),
      .keeps_floats = true,
      .batches = 1,
      .groups = 1,
      .rows = call->outputs[0].count / columns,
      .columns = columns,
      .taps = 1,
      .stage = {SEPARABLE_SIDE, fer_gpu_activation(stages[0].activation)},
  };
  FER_TRY(describe_window(call, window, product.geometry));
  FER_TRY(fer_gpu_epilogue_of(call, &product.epilogue));
  product.epilogue.bias = fer_bind_input(fer_stage_input(1) + 1);
  product.epilogue.activation = fer_gpu_activation(stages[1].activation);
  call->operations = fer_convolution_operations(&stages[0].geometry) +
                     fer_convolution_operations(&stages[1].geometry);
  return fer_gpu_multiply(call, &product);
}

static bool is_separable(const fer_node* node) {
  const fer_tensor* filters = fer_node_constant(node, fer_stage_input(0));
  if (fer_node_integer(node, "stages", 0) != 2 || filters == NULL ||
      fer_node_constant(node, fer_stage_input(1)) == NULL || filters->shape.rank != 4 ||
      filters->shape.dims[2] != SEPARABLE_SIDE || filters->shape.dims[3] != SEPARABLE_SIDE) {
    return false;
  }
  fer_stage stages[2];
  return read_stages(node, &node->graph->module->symbols, fer_edge_shape(fer_node_input(node, 0)),
                     stages) == FER_OK &&
         stages[0].kind == FER_STAGE_DEPTHWISE && stages[1].kind == FER_STAGE_POINTWISE;
}

#define ROW(type)                    \
  {type,                             \
   "convolution",                    \
   FER_GPU_FLOATS,                   \
   has_few_axes,                     \
   .unaligned_inputs = FER_INPUT(1), \
   .reshape = reshape}

const fer_kernel fer_gpu_convolution_kernels[] = {
    ROW("Conv"),
    ROW("ConvTranspose"),
    ROW("ferrule.Convolution"),
    ROW("ferrule.Deconvolution"),
    {"ferrule.CompactConvolution", "convolution", FER_GPU_FLOATS, fer_gpu_accepts_compact,
     .unaligned_inputs = FER_INPUT(1), .reshape = reshape},
    {"ferrule.ConvolutionChain", "convolution", FER_GPU_FLOATS, is_separable,
     .reshape = reshape_separable},
    {0},
};
