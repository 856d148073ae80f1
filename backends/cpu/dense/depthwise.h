/* Depthwise convolution, alone or between pointwise ones. The stages run together a few rows at a
 * time, so what passes between them stays in the cache. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_DEPTHWISE_H_
#define FERRULE_BACKENDS_CPU_DENSE_DEPTHWISE_H_

#include "backends/cpu/dense/plane.h"

/* A pointwise stage, which is absent if its weights have no columns. */
typedef struct fer_pointwise_stage {
  fer_strips weights;
  fer_activation activation;
  fer_workspace workspace; /* for the rows that it passes to or takes from the depthwise stage */
} fer_pointwise_stage;

typedef struct fer_depthwise_plan {
  fer_plane plane;
  int64_t channels;
  int64_t pixel_step; /* in the workspaces */
  fer_strips weights;
  fer_activation activation;
  fer_pointwise_stage expansion;
  fer_pointwise_stage projection;
  fer_partition partition; /* of the output's rows and the depthwise stage's channels */
  int64_t strip_width;
  int64_t step_rows; /* of the output, computed at once */
  int64_t ring;      /* expanded rows that are kept */

  /* Where the threads divide the channels, the projection follows when all have finished. */
  bool projects_later;
  fer_partition later_partition;
  size_t later_offset;
} fer_depthwise_plan;

/* For ferrule.Convolution and ferrule.SeparableConvolution. `geometry` is the depthwise stage's,
 * and the plan's activations have been set. */
fer_status fer_depthwise_reshape(fer_call* call, const fer_convolution* geometry,
                                 fer_depthwise_plan* plan);
void fer_depthwise_run(const fer_call* call, fer_depthwise_plan* plan);

#endif
