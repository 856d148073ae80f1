/* Attention and FlexAttention as matrix products around a Softmax, for any device and shape. */
#include <math.h>

#include "core/graph/copy.h"
#include "core/ops/attention/attention.h"
#include "core/ops/compose.h"

static fer_edge* build_cast_from(fer_builder* builder, fer_edge* input, fer_dtype from,
                                 fer_dtype to) {
  return from == to ? input : fer_build_cast(builder, input, to);
}

/* Multiplies [batch, heads, rows, inner] by [batch, shared heads, inner, columns]. The heads that
 * share a matrix become more rows, so that it is never repeated. */
static fer_edge* build_grouped_product(fer_builder* builder, fer_edge* left, fer_edge* right,
                                       bool grouped) {
  if (!grouped) {
    return fer_build(builder, "MatMul", left, right);
  }
  fer_edge* batch = fer_compose_size(builder, left, 0);
  fer_edge* heads = fer_compose_size(builder, left, 1);
  fer_edge* rows = fer_compose_size(builder, left, 2);
  fer_edge* shared = fer_compose_size(builder, right, 1);
  fer_edge* group_rows = fer_build(builder, "Mul", fer_build(builder, "Div", heads, shared), rows);
  fer_edge* stacked = fer_compose_reshape(builder, left, batch, shared, group_rows,
                                          fer_compose_size(builder, left, 3));
  return fer_compose_reshape(builder, fer_build(builder, "MatMul", stacked, right), batch, heads,
                             rows, fer_compose_size(builder, right, 3));
}

static bool may_share_heads(const fer_node* node) {
  const fer_shape* query = fer_edge_shape(fer_node_input(node, FER_ATTENTION_QUERY));
  const fer_shape* key = fer_edge_shape(fer_node_input(node, FER_ATTENTION_KEY));
  return query->rank != 4 || key->rank != 4 || !fer_dims_equal(query->dims[1], key->dims[1]);
}

/* The query is scaled before the product, which could overflow a narrow type otherwise. */
static fer_edge* build_scores(fer_builder* builder, fer_edge* query, fer_edge* key, fer_dtype dtype,
                              bool grouped) {
  fer_edge* scale = NULL;
  if (fer_node_attribute(builder->anchor, "scale") != NULL) {
    scale = fer_build_scalar(builder, dtype, fer_node_float(builder->anchor, "scale", 1));
  } else {
    fer_edge* width = fer_compose_pick(builder, fer_build(builder, "Shape", query), 0, 3);
    fer_edge* root = fer_build(builder, "Sqrt", fer_build_cast(builder, width, dtype));
    scale = fer_build(builder, "Reciprocal", root);
  }
  return build_grouped_product(builder, fer_build(builder, "Mul", query, scale),
                               fer_compose_permute(builder, key, 0, 1, 3, 2), grouped);
}

static fer_edge* build_softmax(fer_builder* builder, fer_edge* scores) {
  return fer_with_integer(builder, fer_build(builder, "Softmax", scores), "axis", -1);
}

/* What the steps of Attention's expansion share. */
typedef struct expansion {
  fer_builder builder;
  fer_attention settings;
  fer_dtype dtype; /* of the scores */
  fer_edge* query_length;
  fer_edge* key_length; /* the past included */
  fer_edge* zero;
  fer_edge* hidden; /* minus infinity */
} expansion;

/* The mask as a term to add to the scores; NULL if there is none. */
static fer_edge* build_mask_bias(expansion* self) {
  fer_builder* builder = &self->builder;
  fer_edge* mask = fer_node_input(builder->anchor, FER_ATTENTION_MASK);
  if (mask == NULL) {
    return NULL;
  }
  fer_edge* bias = fer_edge_dtype(mask) == FER_BOOL
                       ? fer_build(builder, "Where", mask, self->zero, self->hidden)
                       : build_cast_from(builder, mask, fer_edge_dtype(mask), self->dtype);
  if (fer_edge_shape(mask)->rank == 0) {
    return fer_build(builder, "Expand", bias, self->key_length);
  }
  fer_edge* missing =
      fer_build(builder, "Sub", self->key_length, fer_compose_size(builder, mask, -1));
  fer_edge* none = fer_build_list(builder, 0);
  fer_edge* pads = fer_compose_join(builder, 0, none, fer_build(builder, "Max", missing, none));
  return fer_build(builder, "Pad", bias, pads, self->hidden, fer_build_list(builder, -1));
}

static fer_edge* build_both(fer_builder* builder, fer_edge* so_far, fer_edge* condition) {
  return so_far != NULL ? fer_build(builder, "And", so_far, condition) : condition;
}

/* Which keys each query may see, by position alone; NULL if all of them. */
static fer_edge* build_visibility(expansion* self) {
  fer_builder* builder = &self->builder;
  const fer_attention* settings = &self->settings;
  fer_edge* lengths = fer_node_input(builder->anchor, FER_ATTENTION_KEY_LENGTHS);
  fer_edge* past = fer_node_input(builder->anchor, FER_ATTENTION_PAST_KEY);
  fer_edge* keys = fer_compose_positions(builder, self->key_length);
  fer_edge* offset = past != NULL ? fer_compose_size(builder, past, 2) : NULL;
  fer_edge* visible = NULL;
  if (lengths != NULL) {
    lengths = fer_build(builder, "Unsqueeze", lengths, fer_build_list(builder, 1, 2, 3));
    offset = fer_build(builder, "Sub", lengths, self->query_length);
    visible = fer_build(builder, "Less", keys, lengths);
  }
  fer_edge* rows =
      fer_build(builder, "Unsqueeze", fer_compose_positions(builder, self->query_length),
                fer_build_list(builder, 1));
  fer_edge* queries = fer_compose_add(builder, rows, offset);
  if (settings->left_window >= 0) {
    fer_edge* first =
        fer_build(builder, "Sub", queries, fer_build_list(builder, settings->left_window));
    visible = build_both(builder, visible, fer_build(builder, "GreaterOrEqual", keys, first));
  }
  if (settings->right_window >= 0) {
    fer_edge* last =
        fer_build(builder, "Add", queries, fer_build_list(builder, settings->right_window));
    visible = build_both(builder, visible, fer_build(builder, "LessOrEqual", keys, last));
  }
  return visible;
}

static fer_edge* build_bias(expansion* self) {
  fer_edge* mask = build_mask_bias(self);
  fer_edge* visible = build_visibility(self);
  if (visible == NULL) {
    return mask;
  }
  return fer_build(&self->builder, "Where", visible, mask != NULL ? mask : self->zero,
                   self->hidden);
}

/* A query that sees no key gets zeros, where Softmax alone would give NaN. */
static fer_edge* build_weights(expansion* self, fer_edge* scores, fer_edge* bias) {
  fer_builder* builder = &self->builder;
  const fer_dtype asked = self->settings.softmax_dtype;
  const bool rounds = fer_node_attribute(builder->anchor, "softmax_precision") != NULL;
  const fer_dtype dtype = rounds ? asked : self->dtype;
  fer_edge* weights = build_softmax(builder, build_cast_from(builder, scores, self->dtype, dtype));
  weights = build_cast_from(builder, weights, dtype, self->dtype);
  const bool may_see_nothing = fer_node_input(builder->anchor, FER_ATTENTION_MASK) != NULL ||
                               fer_node_input(builder->anchor, FER_ATTENTION_KEY_LENGTHS) != NULL ||
                               self->settings.left_window >= 0;
  if (!may_see_nothing) {
    return weights;
  }
  fer_edge* best = fer_build(builder, "ReduceMax", bias, fer_build_list(builder, -1));
  return fer_build(builder, "Where", fer_build(builder, "Equal", best, self->hidden), self->zero,
                   weights);
}

static void build_stages(expansion* self, fer_edge* scores, fer_edge** out_stages) {
  fer_builder* builder = &self->builder;
  out_stages[FER_SCORES_SCALED] = scores;
  if (self->settings.softcap > 0) {
    fer_edge* cap = fer_build_scalar(builder, self->dtype, self->settings.softcap);
    fer_edge* squashed = fer_build(builder, "Tanh", fer_build(builder, "Div", scores, cap));
    scores = fer_build(builder, "Mul", squashed, cap);
  }
  out_stages[FER_SCORES_CAPPED] = scores;
  fer_edge* bias = build_bias(self);
  out_stages[FER_SCORES_MASKED] = fer_compose_add(builder, scores, bias);
  out_stages[FER_SCORES_NORMALISED] = build_weights(self, out_stages[FER_SCORES_MASKED], bias);
}

/* An input as [batch, heads, length, width], after its past if it has one. */
static fer_edge* build_operand(fer_builder* builder, int index, int64_t heads, fer_edge* past) {
  fer_edge* input = fer_node_input(builder->anchor, index);
  if (heads > 0) {
    input = fer_compose_split_heads(builder, input, heads);
  }
  return past != NULL ? fer_compose_join(builder, 2, past, input) : input;
}

/* Scores of 16-bit inputs are computed in float32, where they neither overflow nor lose ranks. */
static fer_dtype working_dtype(fer_dtype dtype) {
  return dtype == FER_FLOAT64 ? FER_FLOAT64 : FER_FLOAT32;
}

fer_status fer_attention_expand(fer_node* node) {
  const fer_edge* first = fer_node_input(node, FER_ATTENTION_QUERY);
  const fer_dtype dtype = fer_edge_dtype(first);
  const fer_dtype value_dtype = fer_edge_dtype(fer_node_input(node, FER_ATTENTION_VALUE));
  expansion self = {.builder = fer_builder_before(node), .dtype = working_dtype(dtype)};
  FER_TRY(fer_attention_read(node, fer_edge_shape(first)->rank, &self.settings));
  fer_builder* builder = &self.builder;
  const int64_t query_heads = self.settings.query_heads;
  const int64_t key_heads = self.settings.key_heads;
  const bool grouped = query_heads > 0 ? query_heads != key_heads
                                       : self.settings.tokens_first || may_share_heads(node);

  fer_edge* query = build_operand(builder, FER_ATTENTION_QUERY, query_heads, NULL);
  fer_edge* key = build_operand(builder, FER_ATTENTION_KEY, key_heads,
                                fer_node_input(node, FER_ATTENTION_PAST_KEY));
  fer_edge* value = build_operand(builder, FER_ATTENTION_VALUE, key_heads,
                                  fer_node_input(node, FER_ATTENTION_PAST_VALUE));
  if (self.settings.tokens_first) {
    key = fer_compose_permute(builder, key, 1, 2, 0, 3);
    value = fer_compose_permute(builder, value, 1, 2, 0, 3);
  }
  self.query_length = fer_compose_size(builder, query, 2);
  self.key_length = fer_compose_size(builder, key, 2);
  self.zero = fer_build_scalar(builder, self.dtype, 0);
  self.hidden = fer_build_scalar(builder, self.dtype, -INFINITY);

  fer_edge* stages[FER_SCORE_STAGE_COUNT];
  fer_edge* scores =
      build_scores(builder, build_cast_from(builder, query, dtype, self.dtype),
                   build_cast_from(builder, key, dtype, self.dtype), self.dtype, grouped);
  build_stages(&self, scores, stages);
  fer_edge* output =
      build_grouped_product(builder, stages[FER_SCORES_NORMALISED],
                            build_cast_from(builder, value, value_dtype, self.dtype), grouped);
  if (query_heads > 0) {
    output = fer_compose_merge_heads(builder, output);
  }
  fer_edge* results[] = {build_cast_from(builder, output, self.dtype, dtype), key, value,
                         build_cast_from(builder, stages[self.settings.stage], self.dtype, dtype)};
  return fer_builder_replace_all(builder, results, FER_ATTENTION_OUTPUT_COUNT);
}

/* Adds a node that stands for a call of one of the anchor's subgraphs, until that is inlined. */
static fer_edge* build_call(fer_builder* builder, const fer_graph* body, fer_edge* argument) {
  if (body == NULL) {
    return argument;
  }
  const fer_node* anchor = builder->anchor;
  fer_edge* result = fer_build(builder, "Identity", argument);
  for (int index = 0; index < anchor->capture_count; index++) {
    fer_edge* capture = fer_node_input(anchor, anchor->input_count - anchor->capture_count + index);
    fer_set_input(builder, fer_built(result), 1 + index, capture);
  }
  return result;
}

static fer_status inline_call(fer_node* call, fer_graph* body) {
  return body != NULL ? fer_node_inline(call, body, call->inputs, call->input_count) : FER_OK;
}

fer_status fer_flex_attention_expand(fer_node* node) {
  const fer_dtype dtype = fer_edge_dtype(fer_node_input(node, FER_ATTENTION_QUERY));
  const fer_dtype working = working_dtype(dtype);
  fer_dtype modified = FER_NO_DTYPE;
  FER_TRY(fer_node_dtype(node, "softmax_precision", working, &modified));
  fer_graph* score_body = fer_node_subgraph(node, "score_mod");
  fer_graph* weight_body = fer_node_subgraph(node, "prob_mod");
  const bool grouped = may_share_heads(node);

  fer_builder builder = fer_builder_before(node);
  fer_edge* query = build_cast_from(&builder, fer_node_input(node, 0), dtype, working);
  fer_edge* key = build_cast_from(&builder, fer_node_input(node, 1), dtype, working);
  fer_edge* value = build_cast_from(&builder, fer_node_input(node, 2), dtype, modified);
  fer_edge* scores = build_scores(&builder, query, key, working, grouped);
  scores = build_call(&builder, score_body, build_cast_from(&builder, scores, working, modified));
  fer_edge* weights = build_call(&builder, weight_body, build_softmax(&builder, scores));
  fer_edge* output = build_grouped_product(&builder, weights, value, grouped);
  FER_TRY(fer_builder_replace(&builder, build_cast_from(&builder, output, modified, dtype)));
  FER_TRY(inline_call(fer_built(scores), score_body));
  return inline_call(fer_built(weights), weight_body);
}
