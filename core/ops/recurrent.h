/* The settings and sizes of RNN, GRU, LSTM and com.microsoft.DynamicQuantizeLSTM. */
#ifndef FERRULE_CORE_OPS_RECURRENT_H_
#define FERRULE_CORE_OPS_RECURRENT_H_

#include "core/ops/rules.h"

enum {
  FER_RECURRENT_INPUT,
  FER_RECURRENT_WEIGHTS,
  FER_RECURRENT_RECURRENCE,
  FER_RECURRENT_BIAS,
  FER_RECURRENT_LENGTHS,
  FER_RECURRENT_HIDDEN,
  FER_RECURRENT_CELL,
  FER_RECURRENT_PEEPHOLES,
  /* Of the quantised LSTM, whose two matrices are transposed. Each is followed by a zero point. */
  FER_RECURRENT_WEIGHT_SCALE,
  FER_RECURRENT_RECURRENCE_SCALE = FER_RECURRENT_WEIGHT_SCALE + 2,
};

typedef enum fer_cell_kind { FER_CELL_RNN, FER_CELL_GRU, FER_CELL_LSTM } fer_cell_kind;

typedef enum fer_gate_kind {
  FER_GATE_SIGMOID,
  FER_GATE_TANH,
  FER_GATE_RELU,
  FER_GATE_AFFINE,
  FER_GATE_LEAKY_RELU,
  FER_GATE_THRESHOLDED_RELU,
  FER_GATE_SCALED_TANH,
  FER_GATE_HARD_SIGMOID,
  FER_GATE_ELU,
  FER_GATE_SOFTSIGN,
  FER_GATE_SOFTPLUS,
} fer_gate_kind;

/* One of the activations that ONNX calls f, g and h. */
typedef struct fer_gate {
  fer_gate_kind kind;
  float alpha;
  float beta;
} fer_gate;

double fer_gate_apply(const fer_gate* gate, double value);

typedef struct fer_recurrent {
  fer_cell_kind cell;
  int gate_count;
  int directions;
  bool reverse; /* of the only direction */
  bool batch_first;
  bool quantised;
  bool couples_gates;       /* LSTM's input_forget */
  bool linear_before_reset; /* of a GRU */
  float clip;               /* infinite for none */
  fer_gate functions[2][3]; /* by direction */
} fer_recurrent;

FER_MUST_CHECK fer_status fer_recurrent_read(const fer_node* node, fer_recurrent* out_settings);

typedef struct fer_recurrent_sizes {
  fer_dim steps;
  fer_dim batch;
  fer_dim input;
  fer_dim hidden;
} fer_recurrent_sizes;

/* From the shapes of X and R, each of rank 3. */
fer_recurrent_sizes fer_recurrent_sizes_of(const fer_recurrent* settings, const fer_shape* input,
                                           const fer_shape* recurrence);

#endif
