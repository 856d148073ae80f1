/* The layers that carry a state of fixed size: LinearAttention and CausalConvWithState. */
#include <inttypes.h>

#include "core/ops/compose.h"
#include "core/ops/families.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA };

static fer_status linear_types(const fer_inference* inference) {
  static const char* const rules[] = {"gated_delta", "gated", "delta", "linear", NULL};
  int rule = 0;
  FER_TRY(fer_node_choice(inference->node, "update_rule", rules, &rule));
  const bool decays = rule == 0 || rule == 1;
  const bool corrects = rule == 0 || rule == 2;
  if (decays != (fer_input(inference, DECAY) != NULL) ||
      corrects != (fer_input(inference, BETA) != NULL)) {
    return fer_reject(inference, "update_rule \"%s\" takes %s decay and %s beta", rules[rule],
                      decays ? "a" : "no", corrects ? "a" : "no");
  }
  const bool has_past = fer_input(inference, PAST_STATE) != NULL;
  const fer_dtype state = fer_input_dtype(inference, has_past ? PAST_STATE : QUERY);
  if (!fer_dtype_in(state, inference->node->op->dtypes)) {
    return fer_reject(inference, "past_state cannot be %s", fer_dtype_name(state));
  }
  fer_set_output_dtype(inference, 1, state);
  fer_set_output_dtype(inference, 2, state);
  return FER_OK;
}

typedef struct head_counts {
  int64_t query;
  int64_t key;
  int64_t value;
} head_counts;

static fer_status read_head_counts(const fer_node* node, head_counts* out_heads) {
  FER_TRY(fer_node_positive(node, "q_num_heads", &out_heads->query));
  FER_TRY(fer_node_positive(node, "kv_num_heads", &out_heads->key));
  out_heads->value = out_heads->key;
  bool fit = out_heads->query % out_heads->key == 0;
  if (fer_node_integer(node, "v_num_heads", 0) != 0) {
    FER_TRY(fer_node_positive(node, "v_num_heads", &out_heads->value));
    fit = out_heads->query == out_heads->key && out_heads->value % out_heads->key == 0;
  }
  if (!fit) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "%" PRId64 " query, %" PRId64 " key and %" PRId64
                         " value heads: either query or value heads may be a multiple of key heads",
                         out_heads->query, out_heads->key, out_heads->value);
  }
  return FER_OK;
}

static fer_status width_of_heads(const fer_inference* inference, int index, const char* what,
                                 int64_t heads, fer_dim* out_width) {
  FER_TRY(fer_require_rank(inference, index, what, 3));
  const fer_shape* shape = fer_input_shape(inference, index);
  if (fer_dim_is_known(shape->dims[2]) && (shape->dims[2] == 0 || shape->dims[2] % heads != 0)) {
    return fer_reject(inference, "%s of shape %s cannot be split into %" PRId64 " heads", what,
                      fer_shape_text(shape).chars, heads);
  }
  *out_width = fer_dim_divide(inference->symbols, shape->dims[2], heads);
  return FER_OK;
}

/* Checks an input that has the query's tokens, and a last axis of either of two sizes. */
static fer_status require_by_token(const fer_inference* inference, int index, const char* what,
                                   fer_dim usual, fer_dim other) {
  if (fer_input(inference, index) == NULL) {
    return FER_OK;
  }
  FER_TRY(fer_require_rank(inference, index, what, 3));
  fer_shape expected = *fer_input_shape(inference, QUERY);
  const bool is_other = !fer_dims_conflict(fer_input_shape(inference, index)->dims[2], other);
  expected.dims[2] = is_other ? other : usual;
  return fer_require_shape(inference, index, what, &expected);
}

static fer_status linear_shape(const fer_inference* inference) {
  head_counts heads;
  FER_TRY(read_head_counts(inference->node, &heads));
  fer_dim key_width = 0;
  fer_dim value_width = 0;
  FER_TRY(width_of_heads(inference, QUERY, "query", heads.query, &key_width));
  FER_TRY(width_of_heads(inference, VALUE, "value", heads.value, &value_width));
  fer_symbols* symbols = inference->symbols;
  const fer_dim key_size = fer_dim_multiply(symbols, heads.key, key_width);
  FER_TRY(require_by_token(inference, KEY, "key", key_size, key_size));
  FER_TRY(require_by_token(inference, VALUE, "value", FER_DIM_UNKNOWN, FER_DIM_UNKNOWN));
  FER_TRY(require_by_token(inference, DECAY, "decay", heads.value,
                           fer_dim_multiply(symbols, heads.value, key_width)));
  FER_TRY(require_by_token(inference, BETA, "beta", heads.value, 1));
  const fer_dim batch = fer_input_shape(inference, QUERY)->dims[0];
  const fer_dim length = fer_input_shape(inference, QUERY)->dims[1];
  const fer_shape state = FER_SHAPE(batch, heads.value, key_width, value_width);
  FER_TRY(fer_require_shape(inference, PAST_STATE, "past_state", &state));
  const int64_t output_heads = heads.query > heads.value ? heads.query : heads.value;
  const fer_dim hidden = fer_dim_multiply(symbols, output_heads, value_width);
  fer_set_output_shape(inference, 0, &FER_SHAPE(batch, length, hidden));
  fer_set_output_shape(inference, 1, &state);
  if (fer_node_output(inference->node, 2) != NULL) {
    fer_set_output_shape(inference, 2,
                         &FER_SHAPE(batch, length, heads.value, key_width, value_width));
  }
  return FER_OK;
}

static fer_status causal_conv_shape(const fer_inference* inference) {
  static const char* const activations[] = {"none", "silu", "swish", NULL};
  const fer_node* node = inference->node;
  int activation = 0;
  FER_TRY(fer_node_choice(node, "activation", activations, &activation));
  int64_t dilation = 1;
  if (fer_node_attribute(node, "dilation") != NULL) {
    FER_TRY(fer_node_positive(node, "dilation", &dilation));
  }
  FER_TRY(fer_require_rank(inference, 0, "the input", 3));
  const fer_dim* input = fer_input_shape(inference, 0)->dims;
  FER_TRY(fer_require_shape(inference, 1, "the weight", &FER_SHAPE(input[1], 1, FER_DIM_UNKNOWN)));
  FER_TRY(fer_require_shape(inference, 2, "the bias", &FER_SHAPE(input[1])));
  const fer_dim taps = fer_input_shape(inference, 1)->dims[2];
  if (fer_dim_is_known(taps) && (taps < 1 || taps - 1 > FER_MAX_ELEMENTS / dilation)) {
    return fer_reject(inference, "cannot convolve with %" PRId64 " taps at a dilation of %" PRId64,
                      taps, dilation);
  }
  const fer_dim gaps = fer_dim_subtract(inference->symbols, taps, 1);
  const fer_shape state =
      FER_SHAPE(input[0], input[1], fer_dim_multiply(inference->symbols, gaps, dilation));
  FER_TRY(fer_require_shape(inference, 3, "past_state", &state));
  fer_set_output_shape(inference, 1, &state);
  return fer_shape_like_input(inference);
}

/* A depthwise convolution of the past state, or zeros, followed by the input. */
static fer_status causal_conv_expand(fer_node* node) {
  const fer_shape* filter = fer_edge_shape(fer_node_input(node, 1));
  if (!fer_shape_is_known(filter)) {
    return fer_node_fail(node, FER_UNSUPPORTED, "the shape of its weight must be known");
  }
  const int64_t dilation = fer_node_integer(node, "dilation", 1);
  const int64_t history = (filter->dims[2] - 1) * dilation;
  fer_builder builder = fer_builder_before(node);
  fer_edge* x = fer_node_input(node, 0);
  fer_edge* past = fer_node_input(node, 3);
  fer_edge* samples = past != NULL ? fer_compose_join(&builder, 2, past, x)
                                   : fer_build(&builder, "Pad", x,
                                               fer_build_list(&builder, 0, 0, history, 0, 0, 0));
  fer_edge* y =
      fer_build(&builder, "Conv", samples, fer_node_input(node, 1), fer_node_input(node, 2));
  fer_set_integer(&builder, fer_built(y), "group", filter->dims[0]);
  fer_set_integers(&builder, fer_built(y), "dilations", &dilation, 1);
  /* One result too many leaves a window even for an input of no length. */
  fer_set_integers(&builder, fer_built(y), "pads", (int64_t[]){0, 1}, 2);
  fer_edge* length = fer_compose_size(&builder, x, 2);
  y = fer_compose_slice(&builder, y, 2, fer_build_list(&builder, 0), length);
  if (!fer_text_equal(fer_node_string(node, "activation", "none"), "none")) {
    y = fer_build(&builder, "Swish", y);
  }
  fer_edge* present =
      fer_compose_slice(&builder, samples, 2, length, fer_build_list(&builder, INT64_MAX));
  return fer_builder_replace_all(&builder, (fer_edge*[]){y, present}, 2);
}

const fer_op fer_stateful_ops[] = {
    {.type = "LinearAttention",
     .inputs = "T T T tensor? T? T?",
     .outputs = "T tensor? tensor?",
     .dtypes = FER_ONLY(FER_FLOAT32) | FER_HALVES,
     .attributes = "chunk_size:int kv_num_heads:int! q_num_heads:int! v_num_heads:int scale:float "
                   "update_rule:string",
     .types = linear_types,
     .shape = linear_shape},
    {.type = "CausalConvWithState",
     .inputs = "T T T? T?",
     .outputs = "T T?",
     .dtypes = FER_ONLY(FER_FLOAT32) | FER_HALVES,
     .attributes = "activation:string dilation:int",
     .shape = causal_conv_shape,
     .expand = causal_conv_expand},
    {0},
};
