/* What the files of the layout pass share.
 *
 * The pass walks the graph once. An edge has a "twin" if a Transpose makes it from a channels-last
 * tensor: that tensor. A node that can work on twins is rewritten to, and gets such Transposes
 * after it, so its own results have twins. Transposes that nothing then reads are pruned. */
#ifndef FERRULE_CORE_PASSES_LAYOUT_H_
#define FERRULE_CORE_PASSES_LAYOUT_H_

#include "core/graph/builder.h"
#include "core/passes/linear.h"

/* The state for rewriting one node. */
typedef struct fer_layout {
  fer_builder builder; /* anchored at the node */
  fer_node* node;
  fer_edge* twin; /* of its first input, or NULL */
  int rank;       /* of its first input */
  /* By edge id: the channels-last copies made so far of the edges that the pass began with. */
  fer_edge** copies;
  size_t copy_count;
} fer_layout;

/* Where an axis in [-rank, rank) of a channels-first tensor is in its twin. */
int64_t fer_layout_axis(int64_t axis, int rank);

/* The `perm` that makes a twin. */
void fer_layout_order(int rank, int64_t* out_order);

/* NULL unless `edge` has a twin in the node's place. */
fer_edge* fer_layout_twin(const fer_layout* layout, const fer_edge* edge);

/* The twin of `edge`, or else a transposed copy, after broadcasting has raised it to `rank`. */
fer_edge* fer_layout_channels_last(fer_layout* layout, fer_edge* edge, int rank);

/* Replaces the node by one of `type`, with the same inputs, attributes and outputs. */
void fer_layout_retype(fer_layout* layout, const char* type);

/* Replaces the node by the producer of `result`, a new node with one output. */
void fer_layout_replace(fer_layout* layout, fer_edge* result);

/* Declares that the node's outputs, which are scalars or have a known rank of at least 3, are now
 * channels-last, and puts the Transposes after it. */
void fer_layout_wrap_outputs(fer_layout* layout);

/* Points the node's first input at its twin, and wraps the outputs. */
void fer_layout_move_to_twin(fer_layout* layout);

/* For a backend's own pass: has a ferrule.Convolution of a few channels read them channels-first,
 * in place of a Transpose that it alone reads. */
FER_MUST_CHECK fer_status fer_read_planes(fer_node* node);

/* Each rewrites the node if it is one that it knows. Failures stay in the builder. */
void fer_layout_sink(fer_layout* layout);
bool fer_layout_shuffle(fer_layout* layout);

#endif
