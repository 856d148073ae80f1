/* ferrule.Attention takes in the repetition of its keys' and values' heads, which exporters write
 * as
 *
 *   Reshape(Expand(Unsqueeze(x))): [b, h, t, d] -> [b, h, 1, t, d] -> [b, h, g, t, d] -> [b, hg, t,
 * d]
 *
 * and then a Transpose before that. Attention takes in the Transposes of two caches of a state. */
#include "core/ops/attention/fused.h"
#include "core/passes/caches.h"
#include "core/passes/linear.h"

static const int64_t from_tokens_first[FER_ATTENTION_RANK] = {1, 2, 0, 3};

static bool has_shape(const fer_edge* edge, const fer_shape* shape) {
  return fer_shapes_equal(fer_edge_shape(edge), shape);
}

static bool is_in_order(const fer_node* node, int index) {
  const fer_integers order = fer_node_integers(node, fer_attention_orders[index]);
  return order.count == 0 || (order.items[0] == 0 && order.items[1] == 1);
}

/* The tensor whose heads are each repeated `out_group` times to make an operand; else NULL. */
static fer_edge* before_repeats(const fer_node* node, int index, fer_dim* out_group) {
  const fer_edge* operand = fer_node_input(node, index);
  const fer_node* merge = fer_joinable_producer(node, operand, "Reshape");
  const fer_node* repeat =
      merge != NULL ? fer_joinable_producer(node, fer_node_input(merge, 0), "Expand") : NULL;
  const fer_node* split = repeat != NULL ? fer_node_input(repeat, 0)->producer : NULL;
  if (!is_in_order(node, index) ||
      (!fer_node_is(split, "Unsqueeze") && !fer_node_is(split, "Reshape"))) {
    return NULL;
  }
  fer_edge* source = fer_node_input(split, 0);
  const fer_dim* dims = fer_edge_shape(source)->dims;
  const fer_dim group = fer_edge_shape(repeat->outputs[0])->dims[2];
  *out_group = group;
  const bool repeats =
      fer_edge_shape(source)->rank == FER_ATTENTION_RANK && fer_dim_is_known(dims[1]) &&
      has_shape(split->outputs[0], &FER_SHAPE(dims[0], dims[1], 1, dims[2], dims[3])) &&
      has_shape(repeat->outputs[0], &FER_SHAPE(dims[0], dims[1], group, dims[2], dims[3])) &&
      fer_dim_is_known(group) && group > 0 &&
      has_shape(operand,
                &FER_SHAPE(dims[0], fer_dim_multiply(NULL, dims[1], group), dims[2], dims[3]));
  return repeats ? source : NULL;
}

/* The cache that `edge` is in the model's order; else NULL. */
static fer_edge* cache_behind(const fer_node* node, const fer_edge* edge) {
  const fer_node* transpose = fer_joinable_producer(node, edge, "Transpose");
  const bool is_cache =
      transpose != NULL && fer_transposes_as(transpose, from_tokens_first, FER_ATTENTION_RANK);
  return is_cache ? fer_node_input(transpose, 0) : NULL;
}

static fer_status share_heads(fer_node* node) {
  fer_dim groups[2] = {0};
  fer_edge* sources[] = {before_repeats(node, FER_ATTENTION_KEY, &groups[0]),
                         before_repeats(node, FER_ATTENTION_VALUE, &groups[1])};
  if (sources[0] == NULL || sources[1] == NULL || groups[0] != groups[1] ||
      fer_node_attribute(node, "group") != NULL) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_set_integer(&builder, node, "group", groups[0]);
  for (int side = 0; side < 2; side++) {
    fer_edge* cache = cache_behind(node, sources[side]);
    fer_set_input(&builder, node, FER_ATTENTION_KEY + side, cache != NULL ? cache : sources[side]);
    if (cache != NULL) {
      fer_set_integers(&builder, node, fer_attention_orders[FER_ATTENTION_KEY + side],
                       from_tokens_first, FER_ATTENTION_RANK);
    }
  }
  return builder.status;
}

static fer_status read_tokens_first(fer_node* node) {
  fer_edge* keys = cache_behind(node, fer_node_input(node, FER_ATTENTION_KEY));
  fer_edge* values = cache_behind(node, fer_node_input(node, FER_ATTENTION_VALUE));
  if (keys == NULL || values == NULL || fer_node_attribute(node, "tokens_first") != NULL ||
      !fer_attention_can_read_tokens_first(node)) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_set_input(&builder, node, FER_ATTENTION_KEY, keys);
  fer_set_input(&builder, node, FER_ATTENTION_VALUE, values);
  fer_set_integer(&builder, node, "tokens_first", 1);
  return builder.status;
}

fer_status fer_read_caches_in_place(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (fer_node_is(node, "ferrule.Attention")) {
      FER_TRY(share_heads(node));
    } else if (fer_node_is(node, "Attention")) {
      FER_TRY(read_tokens_first(node));
    }
  }
  return FER_OK;
}
