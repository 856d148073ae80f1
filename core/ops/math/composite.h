/* Pieces that the expansions of several operators share. */
#ifndef FERRULE_CORE_OPS_MATH_COMPOSITE_H_
#define FERRULE_CORE_OPS_MATH_COMPOSITE_H_

#include "core/ops/rules.h"

/* The type that a composite operator on `dtype` computes in. */
static inline fer_dtype fer_working_dtype(fer_dtype dtype) {
  return fer_dtype_in(dtype, FER_HALVES | FER_ONLY(FER_FLOAT32)) ? FER_FLOAT32 : FER_FLOAT64;
}

/* An input of the anchor as `dtype`; NULL for an omitted one. */
fer_edge* fer_build_input_as(fer_builder* builder, int index, fer_dtype dtype);

/* Replaces the anchor by `result`, converted from the working type to that of its input 0. */
FER_MUST_CHECK fer_status fer_builder_replace_narrowed(fer_builder* builder, fer_edge* result);

/* A Reduce operator that keeps its axes, with size 1. */
fer_edge* fer_build_reduction(fer_builder* builder, const char* type, fer_edge* input,
                              fer_edge* axes);

/* The axes from `first` up to the rank of the analysed `tensor` less `left_out`. Its rank need not
 * be known. */
fer_edge* fer_build_axes_from(fer_builder* builder, fer_edge* tensor, int64_t first, int left_out);

/* `input` in the shape of `model`. */
fer_edge* fer_build_reshape_like(fer_builder* builder, fer_edge* input, fer_edge* model);

/* `input` as a matrix, whose columns are its axes from `axis` on. */
fer_edge* fer_build_flatten(fer_builder* builder, fer_edge* input, int64_t axis);

#endif
