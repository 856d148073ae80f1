/* Activations: functions of one element that a convolution, a GEMM or a norm can apply to its
 * results before it stores them. */
#ifndef FERRULE_CORE_OPS_ACTIVATION_H_
#define FERRULE_CORE_OPS_ACTIVATION_H_

#include "core/graph/builder.h"

/* With the meaning of alpha and beta, where that is not the operator's attribute of that name. */
typedef enum fer_activation_kind {
  FER_ACTIVATION_NONE,
  FER_ACTIVATION_RELU,
  FER_ACTIVATION_CLIP, /* to [alpha, beta], which may be infinite */
  FER_ACTIVATION_LEAKY_RELU,
  FER_ACTIVATION_HARD_SIGMOID,
  FER_ACTIVATION_HARD_SWISH, /* x * HardSigmoid(x), with alpha 1/6 and beta 1/2 */
  FER_ACTIVATION_SIGMOID,
  FER_ACTIVATION_TANH,
  FER_ACTIVATION_SWISH,
  FER_ACTIVATION_GELU,
  FER_ACTIVATION_GELU_TANH,
  FER_ACTIVATION_ELU,
  FER_ACTIVATION_CELU,
  FER_ACTIVATION_SELU, /* beta is gamma */
  FER_ACTIVATION_MISH,
  FER_ACTIVATION_SOFTPLUS,
  FER_ACTIVATION_SOFTSIGN,
  FER_ACTIVATION_THRESHOLDED_RELU,
  FER_ACTIVATION_COUNT,
} fer_activation_kind;

/* All zeros is none. */
typedef struct fer_activation {
  fer_activation_kind kind;
  float alpha;
  float beta;
} fer_activation;

static inline bool fer_is_clamp(const fer_activation* activation) {
  return activation->kind == FER_ACTIVATION_RELU || activation->kind == FER_ACTIVATION_CLIP;
}

/* The activation of an operator type ("Relu") with its default parameters; false if it is none. */
bool fer_activation_named(const char* type, fer_activation* out_activation);

/* Whether an analysed node, which may be NULL, is an activation of its input 0. A Clip is one only
 * if its bounds are constants that a float holds exactly. */
bool fer_activation_of_node(const fer_node* node, fer_activation* out_activation);

/* Adds the node that applies `activation` to `input`; for none, returns `input`. */
fer_edge* fer_build_activation(fer_builder* builder, const fer_activation* activation,
                               fer_edge* input, fer_dtype dtype);

/* A fused operator keeps its activation in these attributes. Add them to its row. */
#define FER_ACTIVATION_ATTRIBUTES "activation:string activation_alpha:float activation_beta:float"

void fer_set_fused_activation(fer_builder* builder, fer_node* node,
                              const fer_activation* activation);

/* Gives none if the attributes are absent, and fails on an unknown name. */
FER_MUST_CHECK fer_status fer_node_fused_activation(const fer_node* node,
                                                    fer_activation* out_activation);

/* The plain definition, which every fast one is tested against. */
double fer_activation_apply(const fer_activation* activation, double x);

#endif
