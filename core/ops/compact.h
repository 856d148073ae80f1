/* ferrule.MatMul and ferrule.Convolution with operands of other types.
 *
 *   ferrule.CompactMatMul(a, weights, bias?, residual?, scale?, zero?)
 *   ferrule.CompactConvolution(x, weights, bias?, residual?, scale?, zero?)
 *
 * These compute in float32. Their weights are float16, or integers with the inputs and the
 * attributes of DequantizeLinear, and stay that small in memory.
 *
 *   ferrule.Bfloat16MatMul(a, weights, bias?, residual?)
 *   ferrule.Bfloat16Convolution(x, weights, bias?, residual?)
 *
 * These take bfloat16 data, may round their float32 weights likewise, and add up in float32. The
 * residual and the result are bfloat16 with `narrow_result`, and else float32. */
#ifndef FERRULE_CORE_OPS_COMPACT_H_
#define FERRULE_CORE_OPS_COMPACT_H_

#include "core/ops/op.h"

enum { FER_COMPACT_WEIGHTS = 1, FER_COMPACT_SCALE = 4, FER_COMPACT_ZERO, FER_COMPACT_INPUT_COUNT };

#define FER_COMPACT_INTEGERS \
  (FER_ONLY(FER_INT8) | FER_ONLY(FER_UINT8) | FER_ONLY(FER_INT4) | FER_ONLY(FER_UINT4))

/* Of the weights' first two axes, one counts the result's columns and the other is summed over. */
typedef struct fer_compact_form {
  int column_axis;
  bool by_column; /* whether each column has scales of its own */
  int64_t
      block; /* positions of the summed axis that share a scale: a multiple of 16, or 0 for all */
} fer_compact_form;

/* Whether a compact node has a form that kernels take: constant weights, which are one matrix or
 * the filters of one group, and constant scales of the right shape. Other nodes are expanded. */
bool fer_compact_form_of(const fer_node* node, fer_compact_form* out_form);

#endif
