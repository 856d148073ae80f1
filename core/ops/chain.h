/* Convolutions of one or two axes that follow each other, with no tensor between them:
 *
 *   ferrule.ConvolutionChain(x, weights?, bias?, residual?, weights_1?, bias_1?, weights_2?, ...)
 *
 * `x` passes through `stages` stages. Stage 0 has the first weights and bias, and the attributes
 * whose names start with "0."; and so on. A stage with weights is a ferrule.Convolution, and one
 * without is a ferrule.Pooling of maxima. The last stage adds `residual`. Only the first may have
 * a window that mixes both pixels and channels. */
#ifndef FERRULE_CORE_OPS_CHAIN_H_
#define FERRULE_CORE_OPS_CHAIN_H_

#include "core/ops/activation.h"
#include "core/ops/convolution.h"

enum { FER_MAX_STAGES = 12, FER_MAX_CHAIN_INPUTS = (2 * FER_MAX_STAGES) + 2 };

typedef enum fer_stage_kind {
  FER_STAGE_DENSE,
  FER_STAGE_POINTWISE,
  FER_STAGE_DEPTHWISE,
  FER_STAGE_MAXIMUM,
} fer_stage_kind;

typedef struct fer_stage {
  fer_stage_kind kind;
  fer_convolution geometry; /* for maxima, that of a depthwise convolution */
  fer_activation activation;
} fer_stage;

/* The input that holds a stage's weights. Its bias is the next. */
static inline int fer_stage_input(int index) { return index == 0 ? 1 : (2 * index) + 2; }

/* Reads a ferrule.Convolution as a stage, or a ferrule.Pooling if `weights` is NULL. Fails if it
 * can be none, or if it does not fit the shapes, whose ranks must be known. */
FER_MUST_CHECK fer_status fer_stage_of(const fer_node* node, fer_symbols* symbols,
                                       const fer_shape* x, const fer_shape* weights,
                                       fer_stage* out_stage);

/* The same for stage `index` of a chain. `x` is what enters that stage. */
FER_MUST_CHECK fer_status fer_chain_stage(const fer_node* chain, int index, fer_symbols* symbols,
                                          const fer_shape* x, const fer_shape* weights,
                                          fer_stage* out_stage);

/* Gives a chain the weights, the bias and the attributes of `node`, as its next stage. */
void fer_append_stage(fer_builder* builder, fer_node* chain, const fer_node* node);

#endif
