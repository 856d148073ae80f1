/* ferrule.MatMul in float32. A constant on the right is packed once, and another matrix on every
 * run if many rows meet it. The plain kernel packs the rest a panel at a time, as it uses them. */
#include "backends/cpu/matmul.h"

#include "backends/cpu/dense/paired.h"
#include "backends/cpu/families.h"
#include "core/base/checked.h"

enum { BLOCK_ROWS = 256 };

typedef struct matmul_plan {
  fer_plain_matmul plain;
  bool packed;
  fer_strips weights;
  fer_partition partition;
  fer_paired_plan paired;
} matmul_plan;

static fer_status reshape(fer_call* call) {
  matmul_plan* plan = call->prepared;
  FER_TRY(fer_plain_matmul_describe(call));
  const fer_product* product = &plan->plain.geometry;
  const bool constant = call->inputs[FER_WEIGHTS_INPUT].constant;
  plan->packed = !product->transpose_a && product->depth > 0 && product->batch.rank == 0 &&
                 (constant || product->rows > BLOCK_ROWS);
  if (!plan->packed) {
    return fer_plain_matmul_reshape(call);
  }
  call->label = "builtin:packed";
  FER_TRY(
      fer_pack_weights(call, FER_WEIGHTS_INPUT, fer_layout_of_weights(product), &plan->weights));
  if (fer_pairs_pay(call, &plan->weights, product->rows)) {
    call->label = "builtin:paired";
    plan->partition = fer_paired_partition(call, &plan->weights, product->rows, 1, BLOCK_ROWS);
    return fer_paired_reshape(call, &plan->weights,
                              fer_divide_up(product->rows, plan->partition.row_blocks),
                              &plan->paired);
  }
  plan->partition = fer_partition_of(&plan->weights.layout, product->rows, 1, BLOCK_ROWS,
                                     fer_useful_threads(call));
  return FER_OK;
}

static fer_panel_product product_of(const fer_call* call) {
  const matmul_plan* plan = call->prepared;
  const fer_product* geometry = &plan->plain.geometry;
  const fer_epilogue epilogue = fer_epilogue_of_call(call, &plan->plain.activation);
  fer_panel_product product = fer_product_into(&epilogue, geometry->columns, 0, 0);
  product.depth = geometry->depth;
  product.a = call->inputs[0].data;
  product.a_step = geometry->depth;
  product.alpha = geometry->alpha;
  return product;
}

static void multiply_block(void* context, int64_t index, int64_t end, int worker) {
  (void)end;
  const fer_call* call = context;
  const matmul_plan* plan = call->prepared;
  const fer_panel_product product = product_of(call);
  const fer_sector block = fer_partition_block(&plan->partition, index);
  if (plan->paired.survey != NULL) {
    fer_multiply_paired(call, &plan->paired, &product, &plan->weights, block, worker);
  } else {
    fer_multiply_block(&product, &plan->weights, 0, block);
  }
}

static fer_status run(fer_call* call) {
  matmul_plan* plan = call->prepared;
  if (!plan->packed) {
    return fer_plain_matmul_run(call);
  }
  fer_paired_start(call, &plan->paired);
  fer_strips_update(call, &plan->weights);
  fer_run_blocks(call, fer_partition_count(&plan->partition), multiply_block, call);
  return FER_OK;
}

const fer_kernel fer_cpu_dense_matmul_kernels[] = {
    {"ferrule.MatMul", .dtypes = FER_ONLY(FER_FLOAT32), .prepared_size = sizeof(matmul_plan),
     .in_place_inputs = FER_INPUT(FER_RESIDUAL_INPUT),
     .unaligned_inputs = FER_INPUT(0) | FER_INPUT(FER_WEIGHTS_INPUT), .reshape = reshape,
     .run = run},
    {0},
};
