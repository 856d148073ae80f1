/* MatMul, Gemm, ferrule.MatMul and ferrule.CompactMatMul. */
#include "core/ops/matmul.h"

#include "backends/gpu/families.h"
#include "backends/gpu/kernels/linear/compact.h"

enum { BATCH_RANK = 6, GEMM_TERM = 2 };

/* `depth_first` is whether the depth is the outer axis of each matrix. */
static fer_arrangement by_depth(const fer_shape* batch, int64_t lines, int64_t depth,
                                bool depth_first) {
  return (fer_arrangement){{1, fer_shape_count(batch), lines, depth},
                           {0, lines * depth, depth_first ? 1 : depth, depth_first ? lines : 1}};
}

/* Neighbouring axes that the same operands have become one. */
static fer_status describe_batch(const fer_call* call, const fer_product* shapes,
                                 uint32_t* geometry) {
  for (int inner = 0; inner < BATCH_RANK; inner++) {
    geometry[inner] = 1;
  }
  int inner = -1;
  uint32_t previous = 0;
  for (int axis = shapes->batch.rank - 1; axis >= 0; axis--) {
    const uint32_t in_a = shapes->a_batch.dims[axis] > 1;
    const uint32_t in_b = shapes->b_batch.dims[axis] > 1;
    const uint32_t owners = in_a + (2 * in_b);
    if (owners == 0) {
      continue;
    }
    inner += owners != previous;
    previous = owners;
    if (inner == BATCH_RANK) {
      return fer_node_fail(call->node, FER_UNSUPPORTED,
                           "batches %s and %s broadcast in more than %d turns; give the node to "
                           "the CPU in the device map",
                           fer_shape_text(&shapes->a_batch).chars,
                           fer_shape_text(&shapes->b_batch).chars, BATCH_RANK);
    }
    geometry[inner] *= (uint32_t)shapes->batch.dims[axis];
    geometry[BATCH_RANK] |= in_a << inner;
    geometry[BATCH_RANK + 1] |= in_b << inner;
  }
  return FER_OK;
}

/* Gemm's C becomes a residual. */
static fer_status take_gemm_term(fer_call* call, fer_gpu_product* product) {
  const fer_operand* term = fer_call_input(call, GEMM_TERM);
  fer_gpu_epilogue* epilogue = &product->epilogue;
  epilogue->bias = (fer_binding){0};
  epilogue->residual_scale = fer_node_float(call->node, "beta", 1);
  if (term == NULL || epilogue->residual_scale == 0) {
    return FER_OK;
  }
  const int64_t columns = term->shape.rank > 0 ? term->shape.dims[term->shape.rank - 1] : 1;
  const fer_arrangement spread = {{1, 1, product->rows, product->columns},
                                  {0, 0, term->count > columns ? columns : 0, columns > 1}};
  return fer_gpu_arrange_input(call, GEMM_TERM, &spread, (fer_arranged_form){.multiple = 1},
                               &epilogue->residual);
}

static fer_status reshape(fer_call* call) {
  fer_product shapes;
  FER_TRY(
      fer_product_of(call->node, NULL, &call->inputs[0].shape, &call->inputs[1].shape, &shapes));
  call->operations = fer_product_operations(&shapes);
  fer_gpu_product product = {
      .a = by_depth(&shapes.a_batch, shapes.rows, shapes.depth, shapes.transpose_a),
      .b = by_depth(&shapes.b_batch, shapes.columns, shapes.depth, !shapes.transpose_b),
      .b_input = 1,
      .batches = fer_shape_count(&shapes.batch),
      .groups = 1,
      .rows = shapes.rows,
      .columns = shapes.columns,
      .taps = 1,
  };
  if (fer_shape_count(&shapes.b_batch) == 1) {
    product.rows *= product.batches;
    product.batches = 1;
  }
  FER_TRY(describe_batch(call, &shapes, product.geometry));
  FER_TRY(fer_gpu_epilogue_of(call, &product.epilogue));
  product.epilogue.scale = shapes.alpha;
  if (fer_node_is(call->node, "Gemm")) {
    FER_TRY(take_gemm_term(call, &product));
  }
  FER_TRY(fer_gpu_take_levels(call, &product));
  return fer_gpu_multiply(call, &product);
}

#define ROW(type) \
  {type, "product", FER_GPU_FLOATS, .unaligned_inputs = FER_INPUT(1), .reshape = reshape}

const fer_kernel fer_gpu_matmul_kernels[] = {
    ROW("MatMul"),
    ROW("Gemm"),
    ROW("ferrule.MatMul"),
    {"ferrule.CompactMatMul", "product", FER_GPU_FLOATS, fer_gpu_accepts_compact,
     .unaligned_inputs = FER_INPUT(1), .reshape = reshape},
    {0},
};
