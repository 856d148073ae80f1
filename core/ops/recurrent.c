#include "core/ops/recurrent.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "core/ops/compose.h"
#include "core/ops/families.h"

typedef struct gate_description {
  const char* name;
  int parameter_count;
  float alpha; /* the defaults are those of the operator of the same name */
  float beta;
} gate_description;

static const gate_description gates[] = {
    [FER_GATE_SIGMOID] = {"Sigmoid", 0, 0, 0},
    [FER_GATE_TANH] = {"Tanh", 0, 0, 0},
    [FER_GATE_RELU] = {"Relu", 0, 0, 0},
    [FER_GATE_AFFINE] = {"Affine", 2, 1, 0},
    [FER_GATE_LEAKY_RELU] = {"LeakyRelu", 1, 0.01F, 0},
    [FER_GATE_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1, 0},
    [FER_GATE_SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [FER_GATE_HARD_SIGMOID] = {"HardSigmoid", 2, 0.2F, 0.5F},
    [FER_GATE_ELU] = {"Elu", 1, 1, 0},
    [FER_GATE_SOFTSIGN] = {"Softsign", 0, 0, 0},
    [FER_GATE_SOFTPLUS] = {"Softplus", 0, 0, 0},
};

double fer_gate_apply(const fer_gate* gate, double value) {
  switch (gate->kind) {
    case FER_GATE_SIGMOID:
      return 1 / (1 + exp(-value));
    case FER_GATE_TANH:
      return tanh(value);
    case FER_GATE_RELU:
      return value < 0 ? 0 : value;
    case FER_GATE_AFFINE:
      return (gate->alpha * value) + gate->beta;
    case FER_GATE_LEAKY_RELU:
      return value < 0 ? gate->alpha * value : value;
    case FER_GATE_THRESHOLDED_RELU:
      return value > gate->alpha ? value : 0;
    case FER_GATE_SCALED_TANH:
      return gate->alpha * tanh(gate->beta * value);
    case FER_GATE_HARD_SIGMOID:
      return fmin(fmax((gate->alpha * value) + gate->beta, 0), 1);
    case FER_GATE_ELU:
      return value < 0 ? gate->alpha * expm1(value) : value;
    case FER_GATE_SOFTSIGN:
      return value / (1 + fabs(value));
    case FER_GATE_SOFTPLUS:
      return fmax(value, 0) + log1p(exp(-fabs(value)));
  }
  return value;
}

static float take_next(fer_floats* values, float fallback) {
  if (values->count == 0) {
    return fallback;
  }
  values->count--;
  return *values->items++;
}

/* Each function takes from the two lists only the parameters that it has. */
static fer_status read_gate(const fer_node* node, const char* name, fer_floats* alphas,
                            fer_floats* betas, fer_gate* out_gate) {
  for (size_t kind = 0; kind < FER_COUNT_OF(gates); kind++) {
    const gate_description* gate = &gates[kind];
    if (strcasecmp(name, gate->name) == 0) {
      out_gate->kind = (fer_gate_kind)kind;
      out_gate->alpha = gate->parameter_count > 0 ? take_next(alphas, gate->alpha) : 0;
      out_gate->beta = gate->parameter_count > 1 ? take_next(betas, gate->beta) : 0;
      return FER_OK;
    }
  }
  return fer_node_fail(node, FER_INVALID_MODEL,
                       "\"%s\" is not an activation of recurrent layers, such as Sigmoid, Tanh or "
                       "Relu",
                       name);
}

static fer_status read_functions(const fer_node* node, fer_recurrent* settings) {
  const int count = (int)settings->cell + 1;
  const fer_strings names = fer_node_strings(node, "activations");
  const size_t needed = (size_t)count * (size_t)settings->directions;
  /* The schema's own default for RNN names two, whatever the direction. */
  const bool is_rnn_default = settings->cell == FER_CELL_RNN && names.count == 2;
  if (names.count != 0 && names.count != needed && !is_rnn_default) {
    return fer_node_fail(node, FER_INVALID_MODEL, "expected %zu activations, got %zu", needed,
                         names.count);
  }
  fer_floats alphas = fer_node_floats(node, "activation_alpha");
  fer_floats betas = fer_node_floats(node, "activation_beta");
  for (int index = 0; index < (int)needed; index++) {
    const char* usual = count > 1 && index % count == 0 ? "Sigmoid" : "Tanh";
    FER_TRY(read_gate(node, names.count != 0 ? names.items[index].bytes : usual, &alphas, &betas,
                      &settings->functions[index / count][index % count]));
  }
  return FER_OK;
}

fer_status fer_recurrent_read(const fer_node* node, fer_recurrent* out_settings) {
  static const char* const directions[] = {"forward", "reverse", "bidirectional", NULL};
  int direction = 0;
  FER_TRY(fer_node_choice(node, "direction", directions, &direction));
  const int64_t layout = fer_node_integer(node, "layout", 0);
  if (layout != 0 && layout != 1) {
    return fer_node_fail(node, FER_INVALID_MODEL, "layout must be 0 or 1, not %" PRId64, layout);
  }
  *out_settings = *(const fer_recurrent*)node->op->detail;
  out_settings->directions = direction == 2 ? 2 : 1;
  out_settings->reverse = direction == 1;
  out_settings->batch_first = layout == 1;
  out_settings->couples_gates = fer_node_integer(node, "input_forget", 0) != 0;
  out_settings->linear_before_reset = fer_node_integer(node, "linear_before_reset", 0) != 0;
  out_settings->clip = fer_node_float(node, "clip", INFINITY);
  if (!(out_settings->clip > 0)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "clip must be positive, not %g",
                         (double)out_settings->clip);
  }
  return read_functions(node, out_settings);
}

fer_recurrent_sizes fer_recurrent_sizes_of(const fer_recurrent* settings, const fer_shape* input,
                                           const fer_shape* recurrence) {
  return (fer_recurrent_sizes){
      .steps = input->dims[settings->batch_first ? 1 : 0],
      .batch = input->dims[settings->batch_first ? 0 : 1],
      .input = input->dims[2],
      .hidden = recurrence->dims[settings->quantised ? 1 : 2],
  };
}

static fer_status require_matrix(const fer_inference* inference, const fer_recurrent* settings,
                                 int index, const char* what, fer_dim rows, fer_dim depth) {
  const fer_dim directions = settings->directions;
  if (!settings->quantised) {
    return fer_require_shape(inference, index, what, &FER_SHAPE(directions, rows, depth));
  }
  FER_TRY(fer_require_shape(inference, index, what, &FER_SHAPE(directions, depth, rows)));
  const int scale =
      index == FER_RECURRENT_WEIGHTS ? FER_RECURRENT_WEIGHT_SCALE : FER_RECURRENT_RECURRENCE_SCALE;
  for (int parameter = scale; parameter < scale + 2; parameter++) {
    fer_shape expected = FER_SHAPE(directions, rows);
    expected.rank = fer_input_shape(inference, parameter)->rank == 1 ? 1 : 2;
    FER_TRY(fer_require_shape(inference, parameter, "a scale or zero point", &expected));
  }
  return FER_OK;
}

static fer_status require_parameters(const fer_inference* inference, const fer_recurrent* settings,
                                     const fer_recurrent_sizes* sizes) {
  fer_symbols* symbols = inference->symbols;
  const fer_dim rows = fer_dim_multiply(symbols, sizes->hidden, settings->gate_count);
  FER_TRY(require_matrix(inference, settings, FER_RECURRENT_WEIGHTS, "W", rows, sizes->input));
  FER_TRY(require_matrix(inference, settings, FER_RECURRENT_RECURRENCE, "R", rows, sizes->hidden));
  const fer_shape bias = FER_SHAPE(settings->directions, fer_dim_multiply(symbols, rows, 2));
  FER_TRY(fer_require_shape(inference, FER_RECURRENT_BIAS, "B", &bias));
  const fer_shape peepholes =
      FER_SHAPE(settings->directions, fer_dim_multiply(symbols, sizes->hidden, 3));
  FER_TRY(fer_require_shape(inference, FER_RECURRENT_PEEPHOLES, "P", &peepholes));
  return fer_require_shape(inference, FER_RECURRENT_LENGTHS, "sequence_lens",
                           &FER_SHAPE(sizes->batch));
}

static fer_status recurrent_shape(const fer_inference* inference) {
  fer_recurrent settings;
  FER_TRY(fer_recurrent_read(inference->node, &settings));
  FER_TRY(fer_require_rank(inference, FER_RECURRENT_INPUT, "X", 3));
  FER_TRY(fer_require_rank(inference, FER_RECURRENT_RECURRENCE, "R", 3));
  fer_recurrent_sizes sizes =
      fer_recurrent_sizes_of(&settings, fer_input_shape(inference, FER_RECURRENT_INPUT),
                             fer_input_shape(inference, FER_RECURRENT_RECURRENCE));
  if (fer_node_attribute(inference->node, "hidden_size") != NULL) {
    FER_TRY(fer_node_positive(inference->node, "hidden_size", &sizes.hidden));
  }
  FER_TRY(require_parameters(inference, &settings, &sizes));
  const fer_dim directions = settings.directions;
  fer_shape state = FER_SHAPE(directions, sizes.batch, sizes.hidden);
  fer_shape output = FER_SHAPE(sizes.steps, directions, sizes.batch, sizes.hidden);
  if (settings.batch_first) {
    state = FER_SHAPE(sizes.batch, directions, sizes.hidden);
    output = FER_SHAPE(sizes.batch, sizes.steps, directions, sizes.hidden);
  }
  FER_TRY(fer_require_shape(inference, FER_RECURRENT_HIDDEN, "initial_h", &state));
  FER_TRY(fer_require_shape(inference, FER_RECURRENT_CELL, "initial_c", &state));
  fer_set_output_shape(inference, 0, &output);
  fer_set_output_shape(inference, 1, &state);
  fer_set_output_shape(inference, 2, &state);
  return FER_OK;
}

/* Before opset 7 this attribute said whether Y might be left out, which its name now says. */
static fer_status upgrade_recurrent(fer_node* node) {
  fer_node_remove_attribute(node, "output_sequence");
  return FER_OK;
}

#define SHARED_ATTRIBUTES                                                          \
  "activation_alpha:floats activation_beta:floats activations:strings clip:float " \
  "direction:string hidden_size:int layout:int"

static const fer_recurrent rnn = {.cell = FER_CELL_RNN, .gate_count = 1};
static const fer_recurrent gru = {.cell = FER_CELL_GRU, .gate_count = 3};
static const fer_recurrent lstm = {.cell = FER_CELL_LSTM, .gate_count = 4};
static const fer_recurrent quantised_lstm = {
    .cell = FER_CELL_LSTM, .gate_count = 4, .quantised = true};

const fer_op fer_recurrent_ops[] = {
    {.type = "RNN",
     .inputs = "T T T T? int32? T?",
     .outputs = "T? T?",
     .dtypes = FER_FLOATS,
     .attributes = SHARED_ATTRIBUTES,
     .upgrade = upgrade_recurrent,
     .shape = recurrent_shape,
     .detail = &rnn},
    {.type = "GRU",
     .inputs = "T T T T? int32? T?",
     .outputs = "T? T?",
     .dtypes = FER_FLOATS,
     .attributes = SHARED_ATTRIBUTES " linear_before_reset:int",
     .upgrade = upgrade_recurrent,
     .shape = recurrent_shape,
     .detail = &gru},
    {.type = "LSTM",
     .inputs = "T T T T? int32? T? T? T?",
     .outputs = "T? T? T?",
     .dtypes = FER_FLOATS,
     .attributes = SHARED_ATTRIBUTES " input_forget:int",
     .upgrade = upgrade_recurrent,
     .shape = recurrent_shape,
     .detail = &lstm},
    {.type = "com.microsoft.DynamicQuantizeLSTM",
     .inputs = "float32 T T float32? int32? float32? float32? float32? float32 T float32 T",
     .outputs = "float32? float32? float32?",
     .dtypes = FER_ONLY(FER_INT8) | FER_ONLY(FER_UINT8),
     .attributes = SHARED_ATTRIBUTES " input_forget:int",
     .shape = recurrent_shape,
     .detail = &quantised_lstm},
    {0},
};
