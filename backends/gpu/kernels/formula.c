#include "core/ops/math/formula.h"

#include <string.h>

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/operands.h"
#include "backends/gpu/kernels/walk.h"
#include "core/base/checked.h"
#include "shaders/formula.h"

static fer_status launch(fer_call* call, const fer_walk_part* part, const void* context) {
  const fer_formula* formula = context;
  fer_formula_job job = {.grid = part->grid,
                         .y = part->bindings[0],
                         .a = part->bindings[1],
                         .b = part->bindings[2],
                         .c = part->bindings[3],
                         .quads = part->quads,
                         .step_count = (uint32_t)formula->step_count};
  memcpy(job.walk, part->words, sizeof job.walk);
  FER_TRY(fer_gpu_share_table(call, formula->steps, job.step_count * sizeof *formula->steps,
                              &job.steps));
  return fer_launch_formula(call, &job);
}

static fer_status reshape(fer_call* call) {
  fer_formula formula;
  FER_TRY(fer_formula_of(call->node, &formula));
  const fer_shape* result = &call->outputs[0].shape;
  fer_walk walk = {.bindings = {fer_bind_output(0)}, .quads = FER_QUADS_BROADCAST};
  fer_walk_axis axes[FER_MAX_RANK] = {0};
  for (int index = 0; index < FER_FORMULA_INPUTS; index++) {
    const fer_operand* input = fer_call_input(call, index);
    if (input != NULL) {
      walk.bindings[index + 1] = fer_bind_input(index);
      walk.starts[index + 1] = fer_max(formula.starts[index], 0);
      for (int axis = 0; axis < result->rank; axis++) {
        axes[axis].strides[index + 1] =
            fer_formula_stride(&formula, index, &input->shape, result->rank, axis);
      }
    }
  }
  for (int axis = 0; axis < result->rank; axis++) {
    axes[axis].size = result->dims[axis];
    axes[axis].strides[0] = fer_shape_product(result, axis + 1, result->rank);
    fer_walk_add_axis(&walk, &axes[axis]);
  }
  call->operations = (double)call->outputs[0].count * formula.step_count;
  return fer_gpu_walk(call, &walk, launch, &formula);
}

const fer_kernel fer_gpu_formula_kernels[] = {
    {.op = "ferrule.Formula",
     .accepts = fer_gpu_fits_buffers,
     .unaligned_inputs = FER_INPUT(0) | FER_INPUT(1) | FER_INPUT(2),
     .reshape = reshape},
    {0},
};
