#include "backends/gpu/kernels/linear/compact.h"

#include "core/base/checked.h"
#include "core/ops/compact.h"

bool fer_gpu_accepts_compact(const fer_node* node) {
  fer_compact_form form;
  return fer_compact_form_of(node, &form);
}

/* The scales or the zero points, in the order of fer_gpu_levels. */
static fer_arrangement by_column(const fer_gpu_product* product, const fer_compact_form* form) {
  if (form->block == 0) {
    return (fer_arrangement){{1, 1, 1, product->columns}, {0, 0, 0, form->by_column}};
  }
  const int64_t taps = product->taps;
  const int64_t blocks = fer_divide_up(product->b.sizes[FER_ARRANGED_RANK - 1], form->block);
  if (form->column_axis == 1) {
    return (fer_arrangement){{1, 1, product->columns, blocks}, {0, 0, 1, product->columns}};
  }
  return (fer_arrangement){{1, product->columns, taps, blocks}, {0, blocks * taps, 1, taps}};
}

static fer_status pack_input(fer_call* call, int index, fer_dtype dtype,
                             const fer_arrangement* arrangement, fer_binding* out_binding) {
  const fer_operand* input = fer_call_input(call, index);
  if (input == NULL) {
    return FER_OK;
  }
  const fer_packing packing = {input->data, input->dtype, .dtype = dtype};
  return fer_gpu_pack(call, &packing, arrangement, 1, out_binding);
}

fer_status fer_gpu_take_levels(fer_call* call, fer_gpu_product* product) {
  const fer_operand* scale = fer_call_input(call, FER_COMPACT_SCALE);
  fer_compact_form form;
  if (scale == NULL || !fer_compact_form_of(call->node, &form)) {
    return FER_OK;
  }
  const fer_operand* weights = &call->inputs[FER_COMPACT_WEIGHTS];
  const int64_t depth = product->b.sizes[FER_ARRANGED_RANK - 1];
  fer_gpu_levels* levels = &product->levels;
  levels->packing = (fer_packing){weights->data, weights->dtype, .dtype = weights->dtype};
  levels->block = fer_min(form.block, fer_divide_up(depth, 8) * 8);
  const fer_arrangement arrangement = by_column(product, &form);
  const fer_dtype scale_dtype = scale->dtype == FER_FLOAT16 ? FER_FLOAT16 : FER_FLOAT32;
  FER_TRY(pack_input(call, FER_COMPACT_SCALE, scale_dtype, &arrangement, &levels->scales));
  return pack_input(call, FER_COMPACT_ZERO, FER_FLOAT16, &arrangement, &levels->zeros);
}
