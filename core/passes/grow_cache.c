/* A cache grows in one of three ways:
 *
 *   Concat(past, fresh)
 *   Attention(..., past) with its present, which is first taken apart into such a Concat
 *   TensorScatter(Pad(past, [0, growth], axis 2), fresh, starts), which GroupQueryAttention becomes
 *
 * Whatever else reads the past or the present gets a Transpose of it, which attention takes in. */
#include "core/ops/append.h"
#include "core/ops/attention/attention.h"
#include "core/ops/compose.h"
#include "core/passes/analysis.h"
#include "core/passes/caches.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"

enum { TOKEN_AXIS = 2 };

typedef struct growth {
  fer_node* node; /* makes the present */
  int axis;
  fer_edge* fresh;
  fer_edge* amount; /* these two are NULL for a Concat */
  fer_edge* starts;
} growth;

static fer_edge* skip_identities(fer_edge* edge) {
  while (fer_node_is(edge->producer, "Identity")) {
    edge = fer_node_input(edge->producer, 0);
  }
  return edge;
}

static bool reads(const fer_node* node, int index, const fer_edge* past) {
  return fer_node_input(node, index) != NULL &&
         skip_identities(fer_node_input(node, index)) == past;
}

/* Without a past, only the number of keys can say where the queries stand among them. */
static bool can_drop_past(const fer_node* node, const fer_attention* settings) {
  const fer_shape* query = fer_edge_shape(fer_node_input(node, FER_ATTENTION_QUERY));
  const fer_shape* key = fer_edge_shape(fer_node_input(node, FER_ATTENTION_KEY));
  return query->rank >= 3 && key->rank == query->rank &&
         (settings->right_window == 0 ||
          (settings->right_window < 0 && settings->left_window < 0) ||
          fer_dims_equal(query->dims[query->rank - 2], key->dims[key->rank - 2]));
}

static fer_edge* build_key_lengths(fer_builder* builder, fer_edge* query) {
  fer_edge* past = fer_node_input(builder->anchor, FER_ATTENTION_PAST_KEY);
  fer_edge* length = fer_build(builder, "Add", fer_compose_size(builder, past, TOKEN_AXIS),
                               fer_compose_size(builder, query, TOKEN_AXIS));
  return fer_build(builder, "Expand", length, fer_compose_size(builder, query, 0));
}

static fer_status take_past_out_of_attention(fer_node* node) {
  fer_attention settings;
  FER_TRY(fer_attention_read(node, fer_edge_shape(fer_node_input(node, 0))->rank, &settings));
  if (!can_drop_past(node, &settings)) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_edge* inputs[FER_ATTENTION_INPUT_COUNT] = {[FER_ATTENTION_MASK] =
                                                     fer_node_input(node, FER_ATTENTION_MASK)};
  for (int index = FER_ATTENTION_QUERY; index <= FER_ATTENTION_VALUE; index++) {
    const bool is_query = index == FER_ATTENTION_QUERY;
    const int64_t heads = is_query ? settings.query_heads : settings.key_heads;
    fer_edge* past = fer_node_input(node, FER_ATTENTION_PAST_KEY + index - FER_ATTENTION_KEY);
    fer_edge* operand = fer_node_input(node, index);
    operand = heads > 0 ? fer_compose_split_heads(&builder, operand, heads) : operand;
    inputs[index] = is_query ? operand : fer_compose_join(&builder, TOKEN_AXIS, past, operand);
  }
  if (settings.left_window >= 0 || settings.right_window >= 0) {
    inputs[FER_ATTENTION_KEY_LENGTHS] = build_key_lengths(&builder, inputs[FER_ATTENTION_QUERY]);
  }
  const bool shows_scores = fer_node_output(node, FER_ATTENTION_SCORES) != NULL;
  fer_node* attention = fer_build_node(&builder, "Attention", inputs, FER_ATTENTION_INPUT_COUNT,
                                       shows_scores ? FER_ATTENTION_OUTPUT_COUNT : 1);
  fer_copy_attributes(&builder, attention, node);
  FER_TRY(builder.status);
  fer_edge* output = attention->outputs[0];
  fer_edge* results[] = {
      settings.query_heads > 0 ? fer_compose_merge_heads(&builder, output) : output,
      inputs[FER_ATTENTION_KEY], inputs[FER_ATTENTION_VALUE],
      fer_node_output(attention, FER_ATTENTION_SCORES)};
  return fer_builder_replace_all(&builder, results, FER_ATTENTION_OUTPUT_COUNT);
}

static bool matches_concat(growth* self, const fer_edge* past) {
  const int rank = fer_edge_shape(past)->rank;
  const int64_t axis = fer_node_integer(self->node, "axis", 0);
  self->axis = (int)(axis < 0 ? axis + rank : axis);
  self->fresh = fer_node_input(self->node, 1);
  return fer_node_is(self->node, "Concat") && self->node->input_count == 2 &&
         reads(self->node, 0, past) && axis >= -rank && axis < rank;
}

static bool matches_scatter(growth* self, const fer_edge* past) {
  const fer_node* scatter = self->node;
  const fer_node* pad = fer_edge_producer_of_type(fer_node_input(scatter, 0), "Pad");
  if (!fer_node_is(scatter, "TensorScatter") || pad == NULL || !reads(pad, 0, past) ||
      fer_edge_shape(past)->rank != 4) {
    return false;
  }
  const fer_node* pads = fer_edge_producer_of_type(fer_node_input(pad, 1), "Concat");
  const fer_tensor* before = pads != NULL ? fer_node_constant(pads, 0) : NULL;
  int64_t axes[FER_MAX_RANK];
  self->axis = TOKEN_AXIS;
  self->fresh = fer_node_input(scatter, 1);
  self->amount = pads != NULL ? fer_node_input(pads, 1) : NULL;
  self->starts = fer_node_input(scatter, 2);
  return before != NULL && before->count == 1 && *(const int64_t*)before->data == 0 &&
         pads->input_count == 2 && fer_constant_axes(pad, 3, 4, axes) == 1 &&
         axes[0] == TOKEN_AXIS && fer_node_input(pad, 2) == NULL &&
         fer_text_equal(fer_node_string(pad, "mode", "constant"), "constant") &&
         self->starts != NULL && fer_node_attribute(scatter, "axis") == NULL &&
         fer_node_attribute(scatter, "mode") == NULL;
}

static fer_edge* build_in_model_order(fer_builder* builder, fer_edge* cache, int axis, int rank) {
  fer_shape order = fer_shape_of_rank(rank);
  for (int index = 0; index < rank; index++) {
    order.dims[index] = index;
  }
  order = fer_shape_with_axis_restored(&order, axis);
  return fer_build_transpose(builder, cache, order.dims, (size_t)rank);
}

/* Gives the input its new order, and its readers the old one. */
static fer_status turn_input(fer_edge* past, const growth* found) {
  fer_builder builder = fer_builder_before(found->node->graph->first);
  fer_fact fact = past->fact;
  fer_edge* restored = build_in_model_order(&builder, past, found->axis, fact.type.shape.rank);
  FER_TRY(builder.status);
  restored->fact = fact;
  restored->producer->name = found->node->name;
  restored->producer->place = found->node->place;
  fer_edge_replace(past, restored);
  fer_use_set(&restored->producer->inputs[0], past);
  fact.type.shape = fer_shape_with_axis_first(&fact.type.shape, found->axis);
  fer_edge_learn(past, &fact);
  return FER_OK;
}

static fer_status append(fer_edge* past, fer_use* present, const growth* found) {
  FER_TRY(turn_input(past, found));
  fer_builder builder = fer_builder_before(found->node);
  fer_edge* fresh = fer_node_input(found->node, 1);
  fer_edge* cache =
      fer_build(&builder, "ferrule.Append", past, fresh, found->amount, found->starts);
  fer_with_integer(&builder, cache, "axis", found->axis);
  fer_edge* restored =
      build_in_model_order(&builder, cache, found->axis, fer_edge_shape(past)->rank);
  FER_TRY(fer_builder_replace_typed(&builder, restored));
  fer_use_set(present, cache);
  return FER_OK;
}

fer_status fer_grow_cache_in_place(const fer_compiler* compiler, fer_graph* graph, int input,
                                   int output, int* out_axis) {
  fer_edge* past = graph->inputs[input];
  fer_use* present = &graph->outputs[output];
  fer_node* maker = skip_identities(present->edge)->producer;
  *out_axis = FER_NO_GROWTH;
  if (maker == NULL || !fer_dtype_in(fer_edge_dtype(past), FER_FLOATS)) {
    return FER_OK;
  }
  if (fer_node_is(maker, "Attention") && (reads(maker, FER_ATTENTION_PAST_KEY, past) ||
                                          reads(maker, FER_ATTENTION_PAST_VALUE, past))) {
    FER_TRY(take_past_out_of_attention(maker));
    FER_TRY(fer_analyse(compiler, graph));
  }
  growth found = {.node = skip_identities(present->edge)->producer};
  if (!matches_concat(&found, past) && !matches_scatter(&found, past)) {
    return FER_OK;
  }
  *out_axis = found.axis;
  return append(past, present, &found);
}
