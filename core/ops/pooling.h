/* ONNX's pooling operators, and their channels-last form:
 *
 *   ferrule.Pooling(x)
 *
 * `x` and the result are [batch, spatial..., channels]. `mode` is "max", "average" or "lp", and the
 * other attributes are ONNX's. Without kernel_shape, the window is the whole input. */
#ifndef FERRULE_CORE_OPS_POOLING_H_
#define FERRULE_CORE_OPS_POOLING_H_

#include "core/ops/window.h"

typedef enum fer_pooling_mode {
  FER_POOLING_MAX,
  FER_POOLING_AVERAGE,
  FER_POOLING_LP,
} fer_pooling_mode;

/* The values of `mode`, by fer_pooling_mode, and then NULL. */
extern const char* const fer_pooling_mode_names[];

typedef struct fer_pooling {
  fer_pooling_mode mode;
  bool channels_last;
  bool counts_padding;
  bool column_major; /* of MaxPool's indices */
  double exponent;
  fer_dim batch;
  fer_dim channels;
  fer_window window;
} fer_pooling;

/* Whether `node` is one of ONNX's Max, Average and Lp pools, global or not. */
bool fer_node_is_onnx_pooling(const fer_node* node);

/* For those and ferrule.Pooling: checks the attributes against an input of known rank. */
FER_MUST_CHECK fer_status fer_pooling_of(const fer_node* node, fer_symbols* symbols,
                                         const fer_shape* x, fer_pooling* out_pooling);

#endif
