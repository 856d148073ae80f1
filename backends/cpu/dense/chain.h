/* Runs the stages of core/ops/chain.h together, a few rows at a time, so that what passes between
 * them stays in the cache. A lone depthwise convolution or maximum pool is a chain of one.
 *
 * The threads divide the rows, and so each computes some of its neighbours' again. Where that costs
 * too much, or the weights are larger than the image, the chain is cut into passes with a whole
 * tensor between them, and the threads may divide the channels of a pass instead. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_CHAIN_H_
#define FERRULE_BACKENDS_CPU_DENSE_CHAIN_H_

#include "backends/cpu/dense/patches.h"
#include "core/ops/chain.h"

typedef struct fer_stage_plan {
  fer_stage_kind kind;
  fer_plane plane;
  int64_t input_channels;
  int64_t channels;
  fer_activation activation;
  fer_strips weights;
  int64_t step_rows; /* the most that are computed at once */

  /* Row y of its results is row y % ring of a tensor, or of `workspace` within a pass. */
  int64_t ring;
  int64_t pixel_step;
  fer_workspace workspace;
} fer_stage_plan;

/* The stages from `first` to `last`. */
typedef struct fer_chain_pass {
  int first;
  int last;
  fer_partition partition; /* of the last stage's rows, through all images, and its channels */
  int64_t strip_width;
} fer_chain_pass;

/* Where a thread stopped, so that it can go on with the block below and compute nothing twice. */
typedef struct fer_chain_cursor {
  int64_t row; /* its mark, as in plane.h */
  int64_t strip;
  int64_t next_rows[FER_MAX_STAGES];
} fer_chain_cursor;

typedef struct fer_chain_plan {
  int64_t batch;
  int stage_count;
  int pass_count;
  fer_stage_plan* stages; /* these two are in the call's arena */
  fer_chain_pass* passes;
  fer_patches patches;      /* for a dense first stage */
  size_t tensor_offsets[2]; /* in the scratch; the passes write them in turn */
  fer_workspace cursors;
} fer_chain_plan;

static inline bool fer_stage_mixes_channels(const fer_stage_plan* stage) {
  return stage->kind == FER_STAGE_DENSE || stage->kind == FER_STAGE_POINTWISE;
}

/* The call has the inputs of a ferrule.ConvolutionChain. This sets its `operations`. */
fer_status fer_chain_reshape(fer_call* call, const fer_stage* stages, int count,
                             fer_chain_plan* plan);
void fer_chain_run(const fer_call* call, fer_chain_plan* plan);

/* Sets the passes' stages and partitions, for the least estimated time. */
void fer_choose_passes(fer_chain_plan* plan, int threads);

#endif
