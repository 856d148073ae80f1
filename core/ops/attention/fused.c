#include "core/ops/attention/fused.h"

#include "core/ops/compose.h"
#include "core/ops/families.h"

enum { OUTPUT_ORDER = 3 };

const char* const fer_attention_orders[4] = {"query_order", "key_order", "value_order",
                                             "output_order"};

static const int64_t* order_of(const fer_node* node, int index) {
  static const int64_t unchanged[FER_ATTENTION_RANK] = {0, 1, 2, 3};
  const fer_integers order = fer_node_integers(node, fer_attention_orders[index]);
  return order.count > 0 ? order.items : unchanged;
}

static int64_t group_of(const fer_node* node) { return fer_node_integer(node, "group", 1); }

static fer_status check_attributes(const fer_node* node) {
  if (group_of(node) < 1 || group_of(node) > INT32_MAX) {
    return fer_node_fail(node, FER_INVALID_MODEL, "group must be a number of heads");
  }
  for (int index = 0; index <= OUTPUT_ORDER; index++) {
    const fer_integers order = fer_node_integers(node, fer_attention_orders[index]);
    unsigned seen = 0;
    for (size_t axis = 0; axis < order.count; axis++) {
      seen |= order.items[axis] >= 0 && order.items[axis] < 3 ? 1U << order.items[axis] : 0;
    }
    if (order.count > 0 &&
        (order.count != FER_ATTENTION_RANK || seen != 7 || order.items[3] != 3)) {
      return fer_node_fail(node, FER_INVALID_MODEL, "%s must be an order of 0, 1 and 2, and then 3",
                           fer_attention_orders[index]);
    }
  }
  return FER_OK;
}

static fer_shape reordered(const fer_node* node, int index, const fer_shape* shape) {
  const int64_t* order = order_of(node, index);
  return FER_SHAPE(shape->dims[order[0]], shape->dims[order[1]], shape->dims[order[2]],
                   shape->dims[3]);
}

/* The shape of the product of `left` with a matrix of `rows` and `columns` for each head. */
static fer_status product_shape(const fer_inference* inference, const fer_shape* left,
                                const fer_shape* right, fer_shape* out_shape) {
  if (fer_dims_conflict(left->dims[3], right->dims[2])) {
    return fer_reject(inference, "cannot multiply %s by %s", fer_shape_text(left).chars,
                      fer_shape_text(right).chars);
  }
  return fer_broadcast(inference, &FER_SHAPE(left->dims[0], left->dims[1], left->dims[2], 1),
                       &FER_SHAPE(right->dims[0], right->dims[1], 1, right->dims[3]), out_shape);
}

static fer_status broadcast_masks(const fer_inference* inference, fer_shape* scores) {
  for (int index = FER_FUSED_ATTENTION_CONDITION; index >= FER_FUSED_ATTENTION_BIAS; index--) {
    if (fer_input(inference, index) == NULL) {
      continue;
    }
    const fer_shape* mask = fer_input_shape(inference, index);
    if (mask->rank > FER_ATTENTION_RANK) {
      return fer_reject(inference, "a mask of shape %s has more than 4 axes",
                        fer_shape_text(mask).chars);
    }
    FER_TRY(fer_broadcast(inference, scores, mask, scores));
  }
  return FER_OK;
}

static fer_status shape(const fer_inference* inference) {
  static const char* const names[] = {"the query", "the key", "the value"};
  const fer_node* node = inference->node;
  FER_TRY(check_attributes(node));
  fer_shape shapes[3];
  for (int index = 0; index < 3; index++) {
    FER_TRY(fer_require_rank(inference, index, names[index], FER_ATTENTION_RANK));
    shapes[index] = reordered(node, index, fer_input_shape(inference, index));
    if (index != FER_ATTENTION_QUERY) {
      shapes[index].dims[1] =
          fer_dim_multiply(inference->symbols, shapes[index].dims[1], group_of(node));
    }
  }
  const fer_dim* key = shapes[1].dims;
  fer_shape scores;
  FER_TRY(
      product_shape(inference, &shapes[0], &FER_SHAPE(key[0], key[1], key[3], key[2]), &scores));
  FER_TRY(broadcast_masks(inference, &scores));
  fer_shape output;
  FER_TRY(product_shape(inference, &scores, &shapes[2], &output));
  inference->outputs[0].shape = reordered(node, OUTPUT_ORDER, &output);
  return FER_OK;
}

fer_head_strides fer_head_strides_of(const fer_shape* shape) {
  int64_t strides[FER_ATTENTION_RANK] = {0};
  int64_t stride = 1;
  for (int back = 1; back <= shape->rank; back++) {
    const int64_t size = shape->dims[shape->rank - back];
    strides[FER_ATTENTION_RANK - back] = size != 1 ? stride : 0;
    stride *= size;
  }
  return (fer_head_strides){strides[0], strides[1], strides[2], strides[3]};
}

/* The strides of a tensor that is [batch, heads, tokens, size] when transposed by `order`. */
static fer_head_strides strides_in_order(const fer_shape* shape, const int64_t* order) {
  const fer_head_strides dense = fer_head_strides_of(shape);
  const int64_t strides[] = {dense.batch, dense.head, dense.token};
  return (fer_head_strides){strides[order[0]], strides[order[1]], strides[order[2]], 1};
}

/* Broadcasts the first `count` of the `sizes` with a shape that is aligned with the last axes. */
static void enlarge(int64_t* sizes, int count, const fer_shape* shape) {
  const int missing = FER_ATTENTION_RANK - shape->rank;
  for (int axis = missing; axis < count; axis++) {
    sizes[axis] = sizes[axis] == 1 ? shape->dims[axis - missing] : sizes[axis];
  }
}

fer_attention_geometry fer_fused_attention_geometry(const fer_node* node,
                                                    const fer_shape* const* shapes) {
  fer_shape result = reordered(node, 0, shapes[0]);
  fer_shape key = reordered(node, 1, shapes[1]);
  fer_shape value = reordered(node, 2, shapes[2]);
  key.dims[1] *= group_of(node);
  value.dims[1] *= group_of(node);
  enlarge(result.dims, 2, &key);
  enlarge(result.dims, 2, &value);
  fer_head_strides masks[2] = {0};
  for (int index = 0; index < 2; index++) {
    const fer_shape* mask = shapes[FER_FUSED_ATTENTION_BIAS + index];
    if (mask != NULL) {
      enlarge(result.dims, 3, mask);
      masks[index] = fer_head_strides_of(mask);
    }
  }
  result.dims[3] = value.dims[3];
  const fer_shape output = reordered(node, OUTPUT_ORDER, &result);
  int64_t back[FER_ATTENTION_RANK];
  for (int axis = 0; axis < FER_ATTENTION_RANK; axis++) {
    back[order_of(node, OUTPUT_ORDER)[axis]] = axis;
  }
  return (fer_attention_geometry){
      .batch = result.dims[0],
      .heads = result.dims[1],
      .group = group_of(node),
      .queries = result.dims[2],
      .keys = value.dims[2],
      .size = key.dims[3],
      .value_size = value.dims[3],
      .query = strides_in_order(shapes[0], order_of(node, 0)),
      .key = strides_in_order(shapes[1], order_of(node, 1)),
      .value = strides_in_order(shapes[2], order_of(node, 2)),
      .output = strides_in_order(&output, back),
      .bias = masks[0],
      .condition = masks[1],
  };
}

static fer_edge* build_reordered(fer_builder* builder, int index, fer_edge* edge) {
  const fer_integers order = fer_node_integers(builder->anchor, fer_attention_orders[index]);
  return order.count > 0 ? fer_build_transpose(builder, edge, order.items, order.count) : edge;
}

static fer_edge* build_repeated_heads(fer_builder* builder, fer_edge* edge) {
  fer_edge* group = fer_build_list(builder, group_of(builder->anchor));
  fer_edge* heads = fer_build(builder, "Mul", fer_compose_size(builder, edge, 1), group);
  fer_edge* sources = fer_build(builder, "Div", fer_compose_positions(builder, heads), group);
  return fer_with_integer(builder, fer_build(builder, "Gather", edge, sources), "axis", 1);
}

static fer_status expand(fer_node* node) {
  FER_TRY(check_attributes(node));
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_edge_dtype(fer_node_input(node, 0));
  fer_edge* operands[3];
  for (int index = 0; index < 3; index++) {
    operands[index] = build_reordered(&builder, index, fer_node_input(node, index));
    if (index != FER_ATTENTION_QUERY && group_of(node) > 1) {
      operands[index] = build_repeated_heads(&builder, operands[index]);
    }
  }
  fer_edge* scale = fer_build_scalar(&builder, dtype, fer_node_float(node, "scale", 1));
  fer_edge* scores = fer_build(&builder, "MatMul", fer_build(&builder, "Mul", operands[0], scale),
                               fer_compose_permute(&builder, operands[1], 0, 1, 3, 2));
  fer_edge* condition = fer_node_input(node, FER_FUSED_ATTENTION_CONDITION);
  if (condition != NULL) {
    fer_edge* fill = fer_build_scalar(&builder, dtype, fer_node_float(node, "fill", 0));
    scores = fer_node_integer(node, "inverted", 0) != 0
                 ? fer_build(&builder, "Where", condition, fill, scores)
                 : fer_build(&builder, "Where", condition, scores, fill);
  }
  scores = fer_compose_add(&builder, scores, fer_node_input(node, FER_FUSED_ATTENTION_BIAS));
  fer_edge* weights =
      fer_with_integer(&builder, fer_build(&builder, "Softmax", scores), "axis", -1);
  if (fer_node_integer(node, "guarded", 0) != 0) {
    weights = fer_build(&builder, "Where", fer_build(&builder, "IsNaN", weights),
                        fer_build_scalar(&builder, dtype, 0), weights);
  }
  fer_edge* output = fer_build(&builder, "MatMul", weights, operands[2]);
  return fer_builder_replace(&builder, build_reordered(&builder, OUTPUT_ORDER, output));
}

const fer_op fer_fused_attention_ops[] = {
    {.type = "ferrule.Attention",
     .inputs = "T T T T? bool?",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "query_order:ints key_order:ints value_order:ints output_order:ints scale:float "
                   "fill:float inverted:int guarded:int group:int",
     .shape = shape,
     .expand = expand},
    {0},
};
