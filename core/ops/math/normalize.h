/* The normalisations. Two fused operators join the standard ones:
 *
 * ferrule.AddLayerNorm (X, skip, scale, bias?) -> (Y, sum?) normalises the last axis of X + skip;
 * with `rms` set, as RMSNormalization does.
 *
 * ferrule.GroupNorm (X, scale, bias) -> Y is GroupNormalization followed by an activation. With
 * `channels_last` set, X is [batch, ..., channels]. */
#ifndef FERRULE_CORE_OPS_MATH_NORMALIZE_H_
#define FERRULE_CORE_OPS_MATH_NORMALIZE_H_

#include "core/ops/activation.h"

static inline float fer_norm_epsilon(const fer_node* node) {
  return fer_node_float(node, "epsilon", 1e-5f);
}

/* LayerNormalization, RMSNormalization or ferrule.AddLayerNorm. */
typedef struct fer_layer_norm {
  int64_t axis; /* the first that is normalised; may be negative */
  float epsilon;
  bool centred;    /* whether the mean is taken away */
  bool has_skip;   /* whether input 1 is added first */
  int scale_input; /* the bias follows it */
} fer_layer_norm;

fer_layer_norm fer_layer_norm_of(const fer_node* node);

/* InstanceNormalization, GroupNormalization or ferrule.GroupNorm. */
typedef struct fer_group_norm {
  int64_t groups; /* 0 for one to each channel */
  float epsilon;
  bool channels_last;
  fer_activation activation;
} fer_group_norm;

FER_MUST_CHECK fer_status fer_group_norm_of(const fer_node* node, fer_group_norm* out_norm);

/* The steps that the expansions share. */
typedef struct fer_standardized {
  fer_edge* mean; /* NULL unless centred */
  fer_edge* variance;
  fer_edge* deviation; /* sqrt(variance + epsilon) */
  fer_edge* result;
} fer_standardized;

fer_standardized fer_build_standardized(fer_builder* builder, fer_edge* x, fer_dtype dtype,
                                        fer_edge* axes, bool centred);

#endif
