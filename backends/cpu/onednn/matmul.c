/* ferrule.MatMul on oneDNN. A constant matrix on the right is packed once, for every height. */
#include "backends/cpu/matmul.h"

#include "backends/cpu/families.h"
#include "backends/cpu/onednn/choice.h"
#include "backends/cpu/onednn/execution.h"
#include "backends/cpu/stand_ins.h"

typedef struct matmul_plan {
  fer_plain_matmul plain;
  fer_onednn_execution execution;
  fer_stand_ins stand_ins;
} matmul_plan;

static fer_onednn_tensor matrices(const fer_shape* batch, int64_t rows, int64_t columns,
                                  bool transposed) {
  const int rank = batch->rank + 2;
  fer_onednn_tensor tensor = {.rank = rank};
  tensor.dims[rank - 2] = rows;
  tensor.dims[rank - 1] = columns;
  tensor.strides[rank - 2] = transposed ? 1 : columns;
  tensor.strides[rank - 1] = transposed ? rows : 1;
  int64_t stride = rows * columns;
  for (int axis = batch->rank - 1; axis >= 0; axis--) {
    tensor.dims[axis] = batch->dims[axis];
    tensor.strides[axis] = stride;
    stride *= batch->dims[axis];
  }
  return tensor;
}

static fer_status try_onednn(fer_call* call, matmul_plan* plan) {
  const fer_product* product = &plan->plain.geometry;
  const fer_operand* weights = &call->inputs[FER_WEIGHTS_INPUT];
  const bool packs = weights->constant && product->batch.rank == 0;
  const bool misaligned = weights->constant && (uintptr_t)weights->data % sizeof(float) != 0;
  if (product->batch.rank + 2 > FER_ONEDNN_MAX_RANK || !fer_onednn_takes_sizes(call) ||
      (misaligned && !packs)) {
    return FER_OK;
  }
  fer_onednn_problem problem = {
      .kind = FER_ONEDNN_MATMUL,
      .source = matrices(&product->a_batch, product->rows, product->depth, product->transpose_a),
      .weights =
          matrices(&product->b_batch, product->depth, product->columns, product->transpose_b),
      .result = matrices(&product->batch, product->rows, product->columns, false),
      .activation = plan->plain.activation,
      .packs_weights = packs,
  };
  if (fer_call_input(call, FER_BIAS_INPUT) != NULL) {
    const fer_shape ones = {product->batch.rank, {1, 1, 1, 1}};
    problem.bias = matrices(&ones, 1, product->columns, false);
  }
  return fer_onednn_prepare(call, &problem, product->alpha, &plan->execution);
}

static fer_status reshape(fer_call* call) {
  matmul_plan* plan = call->prepared;
  FER_TRY(fer_plain_matmul_describe(call));
  FER_TRY(try_onednn(call, plan));
  if (plan->execution.primitive != NULL) {
    return FER_OK;
  }
  return fer_stand_ins_reshape(call, &plan->stand_ins, fer_plain_matmul_reshape);
}

static fer_status run(fer_call* call) {
  matmul_plan* plan = call->prepared;
  return plan->execution.primitive != NULL
             ? fer_onednn_execute(call, &plan->execution)
             : fer_stand_ins_run(call, &plan->stand_ins, fer_plain_matmul_run);
}

const fer_kernel fer_cpu_onednn_matmul_kernels[] = {
    {"ferrule.MatMul", "onednn:matmul", FER_ONLY(FER_FLOAT32), fer_onednn_is_chosen,
     .prepared_size = sizeof(matmul_plan), .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT), .reshape = reshape, .run = run},
    {"ferrule.Bfloat16MatMul", "onednn:matmul-bf16", .prepared_size = sizeof(matmul_plan),
     .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(FER_WEIGHTS_INPUT), .reshape = reshape, .run = run},
    {0},
};
