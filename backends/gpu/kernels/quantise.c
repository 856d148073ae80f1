/* QuantizeLinear and DequantizeLinear, between floats and integers of whole bytes. */
#include "shaders/quantise.h"

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "core/base/checked.h"
#include "core/ops/quantised/linear.h"

#define LEVELS \
  (FER_ONLY(FER_INT8) | FER_ONLY(FER_UINT8) | FER_ONLY(FER_INT16) | FER_ONLY(FER_UINT16))

static fer_dtype dtype_of_input(const fer_node* node, int index) {
  return fer_edge_dtype(fer_node_input(node, index));
}

/* The type that QuantizeLinear divides in. */
static fer_dtype precision_of(const fer_node* node) {
  const fer_dtype given = (fer_dtype)fer_node_integer(node, "precision", FER_NO_DTYPE);
  const bool agree = dtype_of_input(node, 0) == dtype_of_input(node, 1);
  const fer_dtype shared = agree ? dtype_of_input(node, 0) : FER_FLOAT32;
  return given != FER_NO_DTYPE ? given : shared;
}

static fer_status reshape_quantise(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  const fer_granularity sizes =
      fer_granularity_of(call->node, &output->shape, &call->inputs[1].shape);
  fer_quantise_job job = {.grid = fer_grid_of_items(call, output->count),
                          .x = fer_bind_input(0),
                          .scales = fer_bind_input(1),
                          .zeros = fer_bind_input(2),
                          .y = fer_bind_output(0),
                          .count = (uint32_t)output->count,
                          .extent = (uint32_t)sizes.length,
                          .inner = (uint32_t)sizes.inner,
                          .block = (uint32_t)fer_min(sizes.block, sizes.length),
                          .outer_stride = (uint32_t)sizes.outer_stride,
                          .block_stride = (uint32_t)sizes.block_stride,
                          .inner_stride = (uint32_t)sizes.inner_stride,
                          .precision_type = (uint32_t)precision_of(call->node)};
  if (fer_dtype_in(output->dtype, LEVELS)) {
    const float levels = (float)(1 << fer_dtype_bits(output->dtype));
    job.lowest = fer_dtype_in(output->dtype, FER_SIGNED_INTEGERS) ? -levels / 2 : 0;
    job.highest = job.lowest + levels - 1;
  }
  return fer_launch_quantise(call, &job);
}

static bool converts_to(const fer_node* node, fer_dtype_set dtypes) {
  const fer_edge* output = fer_node_output(node, 0);
  return output != NULL && fer_dtype_in(fer_edge_dtype(output), dtypes) &&
         fer_dtype_in(dtype_of_input(node, 1), FER_GPU_FLOATS) && fer_gpu_fits_bindings(node);
}

static bool accepts_quantise(const fer_node* node) {
  /* While narrow types are tried as wide ones, only this attribute tells what the output is. */
  const fer_dtype declared = (fer_dtype)fer_node_integer(node, "output_dtype", FER_NO_DTYPE);
  return converts_to(node, LEVELS) && fer_dtype_in(precision_of(node), FER_GPU_FLOATS) &&
         (declared == FER_NO_DTYPE || fer_dtype_in(declared, LEVELS));
}

static bool accepts_dequantise(const fer_node* node) { return converts_to(node, FER_GPU_FLOATS); }

const fer_kernel fer_gpu_quantise_kernels[] = {
    {.op = "QuantizeLinear",
     .dtypes = FER_GPU_FLOATS,
     .accepts = accepts_quantise,
     .reshape = reshape_quantise},
    {.op = "DequantizeLinear",
     .dtypes = LEVELS | FER_ONLY(FER_INT32),
     .accepts = accepts_dequantise,
     .reshape = reshape_quantise},
    {0},
};
