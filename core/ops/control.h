/* How the inputs and outputs of Loop and Scan divide up. */
#ifndef FERRULE_CORE_OPS_CONTROL_H_
#define FERRULE_CORE_OPS_CONTROL_H_

#include "core/ops/op.h"

enum { FER_LOOP_FIXED_INPUTS = 2 }; /* the trip count and the condition */

static inline int fer_own_input_count(const fer_node* node) {
  return node->input_count - node->capture_count;
}

static inline int fer_loop_carried_count(const fer_node* node) {
  const int count = fer_own_input_count(node) - FER_LOOP_FIXED_INPUTS;
  return count > 0 ? count : 0;
}

/* The type that analysis found for one of a subgraph's outputs. */
static inline const fer_type* fer_result_type(const fer_graph* graph, int index) {
  return &graph->outputs[index].edge->fact.type;
}

/* The lists are empty, which means all zeros, or have one item for each scanned value. */
typedef struct fer_scan {
  fer_graph* body;
  bool batched;    /* opset 8: input 0 holds lengths, and every value has a batch axis in front */
  int first_state; /* among the node's inputs */
  int state_count;
  int input_count;  /* scanned inputs, which follow the states */
  int output_count; /* stacked outputs of the body, which follow the states */
  fer_integers input_axes;
  fer_integers input_directions;
  fer_integers output_axes;
  fer_integers output_directions;
} fer_scan;

FER_MUST_CHECK fer_status fer_scan_read(const fer_node* node, fer_scan* out_scan);

static inline int64_t fer_scan_setting(fer_integers list, int index) {
  return list.count > 0 ? list.items[index] : 0;
}

/* The axis of the `index`th scanned input, which has `rank` dimensions, that is stepped along. */
FER_MUST_CHECK fer_status fer_scan_input_axis(const fer_node* node, const fer_scan* scan, int index,
                                              int rank, int* out_axis);

fer_shape fer_shape_without_axis(const fer_shape* shape, int axis);

/* Inserts `dim` so that it becomes dimension `axis`, which may be negative, of the result. */
FER_MUST_CHECK fer_status fer_shape_insert_axis(const fer_node* node, fer_shape* shape,
                                                int64_t axis, fer_dim dim);

#endif
