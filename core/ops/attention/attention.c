/* The rules of Attention and FlexAttention. */
#include "core/ops/attention/attention.h"

#include <inttypes.h>

#include "core/base/checked.h"
#include "core/ops/append.h"
#include "core/ops/compose.h"
#include "core/ops/families.h"

static fer_status read_window(const fer_node* node, const char* name, int64_t* out_size) {
  *out_size = fer_min(fer_node_integer(node, name, -1), FER_MAX_ELEMENTS);
  if (*out_size < -1) {
    return fer_node_fail(node, FER_INVALID_MODEL, "%s must be at least -1, not %" PRId64, name,
                         *out_size);
  }
  return FER_OK;
}

static fer_status read_softmax_dtype(const fer_node* node, fer_dtype fallback,
                                     fer_dtype* out_dtype) {
  FER_TRY(fer_node_dtype(node, "softmax_precision", fallback, out_dtype));
  if (!fer_dtype_in(*out_dtype, FER_FLOATS)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "softmax_precision cannot be %s",
                         fer_dtype_name(*out_dtype));
  }
  return FER_OK;
}

static fer_status check_cache_inputs(const fer_node* node) {
  const bool has_past = fer_node_input(node, FER_ATTENTION_PAST_KEY) != NULL;
  if (has_past != (fer_node_input(node, FER_ATTENTION_PAST_VALUE) != NULL)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "past_key and past_value must be given together");
  }
  if (has_past && fer_node_input(node, FER_ATTENTION_KEY_LENGTHS) != NULL) {
    return fer_node_fail(node, FER_INVALID_MODEL, "nonpad_kv_seqlen cannot be given with past_key");
  }
  return FER_OK;
}

bool fer_attention_can_read_tokens_first(const fer_node* node) {
  return fer_edge_shape(fer_node_input(node, FER_ATTENTION_QUERY))->rank == 4 &&
         fer_node_input(node, FER_ATTENTION_PAST_KEY) == NULL &&
         fer_node_output(node, FER_ATTENTION_PRESENT_KEY) == NULL &&
         fer_node_output(node, FER_ATTENTION_PRESENT_VALUE) == NULL;
}

fer_status fer_attention_read(const fer_node* node, int query_rank, fer_attention* out_attention) {
  const float softcap = fer_node_float(node, "softcap", 0);
  *out_attention = (fer_attention){.softcap = softcap > 0 ? softcap : 0};
  FER_TRY(check_cache_inputs(node));
  out_attention->tokens_first =
      fer_node_integer(node, "tokens_first", 0) != 0 && fer_attention_can_read_tokens_first(node);
  const bool counts_heads = fer_node_attribute(node, "q_num_heads") != NULL;
  if (query_rank == 3 || (query_rank == FER_RANK_UNKNOWN && counts_heads)) {
    FER_TRY(fer_node_positive(node, "q_num_heads", &out_attention->query_heads));
    FER_TRY(fer_node_positive(node, "kv_num_heads", &out_attention->key_heads));
  }
  FER_TRY(read_window(node, "left_window_size", &out_attention->left_window));
  FER_TRY(read_window(node, "right_window_size", &out_attention->right_window));
  if (fer_node_integer(node, "is_causal", 0) != 0) {
    out_attention->right_window = 0;
  }
  const int64_t stage = fer_node_integer(node, "qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= FER_SCORE_STAGE_COUNT) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "qk_matmul_output_mode must be from 0 to 3, not %" PRId64, stage);
  }
  out_attention->stage = (fer_score_stage)stage;
  return read_softmax_dtype(node, fer_edge_dtype(fer_node_input(node, FER_ATTENTION_QUERY)),
                            &out_attention->softmax_dtype);
}

static fer_status attention_types(const fer_inference* inference) {
  const fer_dtype value = fer_input_dtype(inference, FER_ATTENTION_VALUE);
  if (!fer_dtype_in(value, FER_FLOATS)) {
    return fer_reject(inference, "V cannot be %s", fer_dtype_name(value));
  }
  const fer_fact* mask = fer_input(inference, FER_ATTENTION_MASK);
  if (mask != NULL && !fer_dtype_in(mask->type.dtype, FER_NUMBERS | FER_ONLY(FER_BOOL))) {
    return fer_reject(inference, "the mask cannot be %s", fer_dtype_name(mask->type.dtype));
  }
  return FER_OK;
}

/* An input as [batch, heads, length, width]. With `heads` above 0 it has them in its last axis. */
static fer_status shape_by_head(const fer_inference* inference, int index, const char* what,
                                int64_t heads, fer_shape* out_shape) {
  FER_TRY(fer_require_rank(inference, index, what, heads > 0 ? 3 : 4));
  const fer_shape* shape = fer_input_shape(inference, index);
  *out_shape = *shape;
  if (heads == 0) {
    return FER_OK;
  }
  if (fer_dim_is_known(shape->dims[2]) && shape->dims[2] % heads != 0) {
    return fer_reject(inference, "%s of shape %s cannot be split into %" PRId64 " heads", what,
                      fer_shape_text(shape).chars, heads);
  }
  const fer_dim width = fer_dim_divide(inference->symbols, shape->dims[2], heads);
  *out_shape = FER_SHAPE(shape->dims[0], heads, shape->dims[1], width);
  return FER_OK;
}

/* Gives Q, K and V by head, and checks that they fit each other. */
static fer_status shapes_by_head(const fer_inference* inference, const fer_attention* attention,
                                 fer_shape* out_shapes) {
  FER_TRY(shape_by_head(inference, 0, "Q", attention->query_heads, &out_shapes[0]));
  FER_TRY(shape_by_head(inference, 1, "K", attention->key_heads, &out_shapes[1]));
  FER_TRY(shape_by_head(inference, 2, "V", attention->key_heads, &out_shapes[2]));
  for (int index = FER_ATTENTION_KEY; attention->tokens_first && index <= FER_ATTENTION_VALUE;
       index++) {
    out_shapes[index] = fer_shape_with_axis_restored(&out_shapes[index], 2);
  }
  const fer_dim* query = out_shapes[0].dims;
  const fer_dim* key = out_shapes[1].dims;
  const fer_dim* value = out_shapes[2].dims;
  bool conflict = fer_dims_conflict(query[0], key[0]) || fer_dims_conflict(query[3], key[3]);
  for (int axis = 0; axis < 3; axis++) {
    conflict = conflict || fer_dims_conflict(key[axis], value[axis]);
  }
  if (fer_dim_is_known(query[1]) && fer_dim_is_known(key[1])) {
    conflict = conflict || key[1] == 0 || query[1] % key[1] != 0;
  }
  if (conflict) {
    return fer_reject(inference,
                      "as [batch,heads,length,width], Q %s, K %s and V %s do not fit each other",
                      fer_shape_text(&out_shapes[0]).chars, fer_shape_text(&out_shapes[1]).chars,
                      fer_shape_text(&out_shapes[2]).chars);
  }
  return FER_OK;
}

/* Lengthens `key` and `value` by their past. */
static fer_status add_past(const fer_inference* inference, fer_shape* key, fer_shape* value) {
  if (fer_input(inference, FER_ATTENTION_PAST_KEY) == NULL) {
    return FER_OK;
  }
  FER_TRY(fer_require_rank(inference, FER_ATTENTION_PAST_KEY, "past_key", 4));
  const fer_dim past = fer_input_shape(inference, FER_ATTENTION_PAST_KEY)->dims[2];
  const fer_dim total = fer_dim_add(inference->symbols, past, key->dims[2]);
  key->dims[2] = past;
  value->dims[2] = past;
  FER_TRY(fer_require_shape(inference, FER_ATTENTION_PAST_KEY, "past_key", key));
  FER_TRY(fer_require_shape(inference, FER_ATTENTION_PAST_VALUE, "past_value", value));
  key->dims[2] = total;
  value->dims[2] = total;
  return FER_OK;
}

/* The mask may stop short of the last keys, which it then hides. */
static fer_status check_mask(const fer_inference* inference, fer_shape scores) {
  if (fer_input(inference, FER_ATTENTION_MASK) == NULL) {
    return FER_OK;
  }
  const fer_shape* mask = fer_input_shape(inference, FER_ATTENTION_MASK);
  if (mask->rank > 0) {
    const fer_dim length = mask->dims[mask->rank - 1];
    if (!fer_dims_conflict(length, scores.dims[3]) || length < scores.dims[3]) {
      scores.dims[3] = length;
    }
  }
  return fer_require_broadcast_to(inference, FER_ATTENTION_MASK, "the mask", &scores);
}

static fer_status attention_shape(const fer_inference* inference) {
  fer_attention attention;
  FER_TRY(fer_attention_read(inference->node, fer_input_shape(inference, 0)->rank, &attention));
  fer_shape shapes[3];
  FER_TRY(shapes_by_head(inference, &attention, shapes));
  FER_TRY(add_past(inference, &shapes[1], &shapes[2]));
  const fer_dim* query = shapes[0].dims;
  const fer_shape scores = FER_SHAPE(query[0], query[1], query[2], shapes[1].dims[2]);
  FER_TRY(check_mask(inference, scores));
  FER_TRY(fer_require_shape(inference, FER_ATTENTION_KEY_LENGTHS, "nonpad_kv_seqlen",
                            &FER_SHAPE(query[0])));
  const fer_dim width = shapes[2].dims[3];
  const fer_shape output =
      attention.query_heads > 0
          ? FER_SHAPE(query[0], query[2], fer_dim_multiply(inference->symbols, query[1], width))
          : FER_SHAPE(query[0], query[1], query[2], width);
  fer_set_output_shape(inference, FER_ATTENTION_OUTPUT, &output);
  fer_set_output_shape(inference, FER_ATTENTION_PRESENT_KEY, &shapes[1]);
  fer_set_output_shape(inference, FER_ATTENTION_PRESENT_VALUE, &shapes[2]);
  fer_set_output_shape(inference, FER_ATTENTION_SCORES, &scores);
  return FER_OK;
}

/* Both subgraphs map the scores to a tensor like them. */
static fer_status flex_enter(const fer_inference* inference, fer_graph* subgraph) {
  if (subgraph->input_count != 1 + inference->node->capture_count || subgraph->output_count != 1) {
    return fer_reject(inference, "score_mod and prob_mod must have one input and one output");
  }
  fer_type scores = {.shape = fer_shape_of_rank(4)};
  const bool is_double = fer_input_dtype(inference, 0) == FER_FLOAT64;
  FER_TRY(
      read_softmax_dtype(inference->node, is_double ? FER_FLOAT64 : FER_FLOAT32, &scores.dtype));
  subgraph->inputs[0]->fact.type = scores;
  return FER_OK;
}

static fer_status flex_shape(const fer_inference* inference) {
  fer_shape shapes[3];
  FER_TRY(shapes_by_head(inference, &(fer_attention){0}, shapes));
  shapes[0].dims[3] = shapes[2].dims[3];
  fer_set_output_shape(inference, 0, &shapes[0]);
  return FER_OK;
}

const fer_op fer_attention_ops[] = {
    {.type = "Attention",
     .inputs = "T T U tensor? T? U? int64?",
     .outputs = "T T? U? T?",
     .dtypes = FER_FLOATS,
     .attributes = "is_causal:int kv_num_heads:int q_num_heads:int qk_matmul_output_mode:int "
                   "scale:float softcap:float softmax_precision:int left_window_size:int "
                   "right_window_size:int tokens_first:int",
     .types = attention_types,
     .shape = attention_shape,
     .expand = fer_attention_expand},
    {.type = "ai.onnx.preview.FlexAttention",
     .inputs = "T T T",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "scale:float softmax_precision:int score_mod:graph prob_mod:graph",
     .enter = flex_enter,
     .shape = flex_shape,
     .expand = fer_flex_attention_expand},
    {0},
};
