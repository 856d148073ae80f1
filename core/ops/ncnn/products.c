/* Matrix products and attention. */
#include <inttypes.h>
#include <math.h>

#include "core/ops/ncnn/layer.h"

/* Parameter 18 of Gemm and MultiHeadAttention: from here on, it asks for weights in blocks. */
enum { QUANTISATION = 18, FIRST_BLOCK_FORMAT = 4 };

static bool has_int8_weights(fer_layer* layer) {
  const int64_t format = fer_layer_integer(layer, QUANTISATION, 0);
  if (format >= FIRST_BLOCK_FORMAT) {
    fer_layer_refuse(layer, "quantisation in blocks (parameter 18)");
  }
  return format != 0;
}

/* Rows times weights of the shape [outputs, inputs]. `bias` may be NULL. */
static fer_edge* project(fer_layer* layer, fer_edge* rows, fer_edge* weights, fer_edge* bias) {
  fer_builder* builder = &layer->builder;
  fer_edge* inputs[] = {rows, weights, bias};
  fer_edge* product = fer_build_single(builder, "Gemm", inputs, bias != NULL ? 3 : 2);
  return fer_with_integer(builder, product, "transB", 1);
}

/* ---- InnerProduct ---- */

enum { INNER_OUTPUTS = 0, INNER_HAS_BIAS = 1, INNER_WEIGHT_COUNT = 2, INNER_INT8_SCALES = 8 };

static void list_inner_product_weights(fer_layer* layer) {
  const int64_t outputs = fer_layer_positive(layer, INNER_OUTPUTS, 0);
  const int64_t inputs = fer_layer_weight_share(layer, INNER_WEIGHT_COUNT, outputs, 1, 1);
  fer_layer_list_tagged(layer, FER_SHAPE(outputs, inputs));
  if (fer_layer_flag(layer, INNER_HAS_BIAS)) {
    fer_layer_list_plain(layer, outputs);
  }
  if (fer_layer_flag(layer, INNER_INT8_SCALES)) {
    fer_layer_list_plain(layer, outputs);
    fer_layer_list_plain(layer, 1);
  }
}

/* A matrix whose rows fit is multiplied row by row. Any other blob is one vector. */
static fer_edge* lower_inner_product(fer_layer* layer) {
  const fer_shape* shape = fer_layer_shape(layer, 0);
  const int64_t inputs = layer->weights[0].shape.dims[1];
  const bool by_row = shape->rank == 2 && !fer_dims_conflict(shape->dims[1], inputs);
  if (!by_row && fer_dims_conflict(fer_layer_count(layer, 0, 0), inputs)) {
    return fer_layer_misfit(layer, 0, "takes %" PRId64 " inputs", inputs);
  }
  fer_edge* rows = by_row ? fer_node_input(layer->node, 0) : fer_layer_input(layer, 0);
  if (!by_row && shape->rank > 1) {
    rows = fer_build(&layer->builder, "Flatten", rows);
  }
  const bool has_bias = fer_layer_flag(layer, INNER_HAS_BIAS);
  fer_edge* weights = NULL;
  if (fer_layer_flag(layer, INNER_INT8_SCALES)) {
    weights = fer_layer_quantised_weight(layer, 0, fer_layer_weight(layer, 1 + has_bias));
    rows = fer_layer_round_to_int8(layer, rows, fer_layer_weight(layer, 2 + has_bias));
  } else {
    weights = fer_layer_weight(layer, 0);
  }
  fer_edge* product = project(layer, rows, weights, has_bias ? fer_layer_weight(layer, 1) : NULL);
  return fer_layer_add_axes(layer, fer_layer_activate(layer, product), 0, by_row);
}

/* ---- Gemm ---- */

enum {
  GEMM_ALPHA = 0,
  GEMM_BETA = 1,
  GEMM_TRANSPOSES = 2, /* A, and then B */
  GEMM_CONSTANT = 4,   /* A, B, and then C */
  GEMM_M = 7,
  GEMM_N = 8,
  GEMM_K = 9,
  GEMM_C_SHAPE = 10,
  GEMM_ADDS_AXIS = 11,
  GEMM_TRANSPOSES_RESULT = 14,
};

enum { SIDE_A, SIDE_B, SIDE_C };

static bool is_constant(fer_layer* layer, int side) {
  return fer_layer_flag(layer, GEMM_CONSTANT + side);
}

static bool stores_term(fer_layer* layer) {
  return is_constant(layer, SIDE_C) && fer_layer_within(layer, GEMM_C_SHAPE, 0, -1, 4) >= 0;
}

static void list_gemm_weights(fer_layer* layer) {
  const bool int8 = has_int8_weights(layer);
  for (int side = SIDE_A; side <= SIDE_B; side++) {
    if (is_constant(layer, side)) {
      const int64_t outer = fer_layer_positive(layer, GEMM_M + side, 0);
      const int64_t inner = fer_layer_positive(layer, GEMM_K, 0);
      const bool outer_first = fer_layer_flag(layer, GEMM_TRANSPOSES + side) == (side == SIDE_B);
      fer_layer_list_tagged(layer, outer_first ? FER_SHAPE(outer, inner) : FER_SHAPE(inner, outer));
    }
  }
  if (stores_term(layer)) {
    const int64_t form = fer_layer_integer(layer, GEMM_C_SHAPE, 0);
    const int64_t rows = form >= 1 && form <= 3 ? fer_layer_positive(layer, GEMM_M, 0) : 1;
    const int64_t columns = form >= 3 ? fer_layer_positive(layer, GEMM_N, 0) : 1;
    fer_layer_list_tagged(layer, rows == 1 ? FER_SHAPE(columns) : FER_SHAPE(rows, columns));
  }
  if (int8 && is_constant(layer, SIDE_A)) {
    fer_layer_list_plain(layer, fer_layer_positive(layer, GEMM_M, 0));
  }
  if (int8 && is_constant(layer, SIDE_B)) {
    fer_layer_list_plain(layer, 1);
  }
}

static fer_edge* blob_as_matrix(fer_layer* layer, int index) {
  if (index >= layer->input_count) {
    return fer_layer_reject(layer,
                            "has too few input blobs for its operands that are not constant");
  }
  const int rank = fer_layer_shape(layer, index)->rank;
  fer_edge* blob = fer_node_input(layer->node, index);
  if (rank > 2 && fer_dims_conflict(fer_layer_shape(layer, index)->dims[1], 1)) {
    return fer_layer_misfit(layer, index, "takes matrices");
  }
  return rank > 2 ? fer_build(&layer->builder, "Flatten", blob)
                  : fer_layer_add_axes(layer, blob, 0, 2 - rank);
}

static fer_edge* gemm_operand(fer_layer* layer, int side) {
  const int earlier = side == SIDE_B && is_constant(layer, SIDE_A);
  if (!is_constant(layer, side)) {
    return blob_as_matrix(layer, side - earlier);
  }
  if (!has_int8_weights(layer)) {
    return fer_layer_weight(layer, earlier);
  }
  if (side == SIDE_A && fer_layer_flag(layer, GEMM_TRANSPOSES)) {
    return fer_layer_refuse(layer, "a transposed int8 constant A");
  }
  const int later = side == SIDE_A && is_constant(layer, SIDE_B);
  fer_edge* scales = fer_layer_weight(layer, layer->weight_count - 1 - later);
  return fer_layer_quantised_weight(layer, earlier, scales);
}

/* A vector is a row if it is as long as those of the result, and else a column. */
static fer_edge* gemm_term(fer_layer* layer, fer_edge* b) {
  fer_builder* builder = &layer->builder;
  const int constants = is_constant(layer, SIDE_A) + is_constant(layer, SIDE_B);
  if (is_constant(layer, SIDE_C)) {
    return stores_term(layer) ? fer_layer_weight(layer, constants) : NULL;
  }
  const int index = 2 - constants;
  if (index >= layer->input_count) {
    return NULL;
  }
  fer_edge* term = fer_node_input(layer->node, index);
  if (fer_layer_shape(layer, index)->rank != 1) {
    return term;
  }
  fer_edge* columns =
      fer_compose_size(builder, b, !fer_layer_flag(layer, GEMM_TRANSPOSES + SIDE_B));
  fer_edge* is_row = fer_build(builder, "Equal", fer_layer_size(layer, index, 0), columns);
  fer_edge* shape = fer_build(builder, "Where", is_row, fer_build_list(builder, 1, -1),
                              fer_build_list(builder, -1, 1));
  return fer_build(builder, "Reshape", term, shape);
}

static fer_edge* lower_gemm(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  fer_edge* inputs[3] = {gemm_operand(layer, SIDE_A)};
  inputs[SIDE_B] = gemm_operand(layer, SIDE_B);
  inputs[SIDE_C] = gemm_term(layer, inputs[SIDE_B]);
  fer_edge* result = fer_build_single(builder, "Gemm", inputs, inputs[SIDE_C] != NULL ? 3 : 2);
  const float alpha = fer_layer_real(layer, GEMM_ALPHA, 1);
  fer_with_float(builder, result, "alpha", alpha);
  /* ncnn's alpha scales the term too. */
  fer_with_float(builder, result, "beta", alpha * fer_layer_real(layer, GEMM_BETA, 1));
  fer_with_integer(builder, result, "transA", fer_layer_flag(layer, GEMM_TRANSPOSES + SIDE_A));
  fer_with_integer(builder, result, "transB", fer_layer_flag(layer, GEMM_TRANSPOSES + SIDE_B));
  if (fer_layer_flag(layer, GEMM_TRANSPOSES_RESULT)) {
    result = fer_compose_permute(builder, result, 1, 0);
  }
  result = fer_layer_add_axes(layer, result, 1, fer_layer_flag(layer, GEMM_ADDS_AXIS));
  return fer_layer_add_axes(layer, result, 0, 1);
}

/* ---- MatMul ---- */

static fer_edge* lower_matmul(fer_layer* layer) {
  enum { TRANSPOSES_B = 0 };
  fer_builder* builder = &layer->builder;
  const int a_rank = fer_layer_shape(layer, 0)->rank;
  const int b_rank = fer_layer_shape(layer, 1)->rank;
  const bool transposes = fer_layer_flag(layer, TRANSPOSES_B) && b_rank > 1;
  const fer_dim inner = fer_layer_shape(layer, 1)->dims[b_rank - 2 + (transposes || b_rank == 1)];
  if (fer_dims_conflict(fer_layer_shape(layer, 0)->dims[a_rank - 1], inner)) {
    return fer_layer_misfit(layer, 0, "its second blob takes rows of %" PRId64, inner);
  }
  fer_edge* b = fer_node_input(layer->node, 1);
  if (transposes) {
    int64_t order[FER_NCNN_MAX_RANK] = {0, 1, 2, 3};
    order[b_rank - 2] = b_rank - 1;
    order[b_rank - 1] = b_rank - 2;
    b = fer_build_transpose(builder, b, order, (size_t)b_rank);
  }
  fer_edge* product = fer_build(builder, "MatMul", fer_node_input(layer->node, 0), b);
  return fer_layer_add_axes(layer, product, 0, a_rank == 1 && b_rank == 1 ? 2 : 1);
}

/* ---- MultiHeadAttention ---- */

enum {
  ATTENTION_WIDTH = 0,
  ATTENTION_HEADS = 1,
  ATTENTION_WEIGHT_COUNT = 2,
  ATTENTION_KEY_WIDTH = 3,
  ATTENTION_VALUE_WIDTH = 4,
  ATTENTION_HAS_MASK = 5,
  ATTENTION_SCALE = 6,
  ATTENTION_CACHES = 7,
};

/* Each has weights and a bias. Any int8 scales follow all those. */
enum { QUERY, KEY, VALUE, RESULT, PROJECTION_COUNT };

static void list_attention_weights(fer_layer* layer) {
  const int64_t width = fer_layer_positive(layer, ATTENTION_WIDTH, 0);
  const int64_t query = fer_layer_weight_share(layer, ATTENTION_WEIGHT_COUNT, width, 1, 1);
  const fer_shape shapes[PROJECTION_COUNT] = {
      FER_SHAPE(width, query),
      FER_SHAPE(width, fer_layer_positive(layer, ATTENTION_KEY_WIDTH, width)),
      FER_SHAPE(width, fer_layer_positive(layer, ATTENTION_VALUE_WIDTH, width)),
      FER_SHAPE(query, width),
  };
  for (int role = QUERY; role <= RESULT; role++) {
    fer_layer_list_tagged(layer, shapes[role]);
    fer_layer_list_plain(layer, shapes[role].dims[0]);
  }
  for (int role = QUERY; role <= RESULT && has_int8_weights(layer); role++) {
    fer_layer_list_plain(layer, role == RESULT ? 1 : width);
  }
}

static fer_edge* project_tokens(fer_layer* layer, fer_edge* tokens, int role) {
  fer_builder* builder = &layer->builder;
  fer_edge* weights =
      has_int8_weights(layer)
          ? fer_layer_quantised_weight(layer, 2 * role,
                                       fer_layer_weight(layer, (2 * PROJECTION_COUNT) + role))
          : fer_layer_weight(layer, 2 * role);
  fer_edge* product =
      fer_build(builder, "MatMul", tokens, fer_compose_permute(builder, weights, 1, 0));
  return fer_build(builder, "Add", product, fer_layer_weight(layer, (2 * role) + 1));
}

/* A role that has no blob of its own takes that of the one before. */
static fer_edge* heads_of(fer_layer* layer, int role, int blob_count, int64_t heads) {
  const int index = role < blob_count ? role : blob_count - 1;
  const fer_shape* shape = fer_layer_shape(layer, index);
  const int64_t width = layer->weights[2 * (size_t)role].shape.dims[1];
  if (shape->rank != 2 || fer_dims_conflict(shape->dims[1], width)) {
    return fer_layer_misfit(layer, index, "takes rows of %" PRId64, width);
  }
  fer_edge* tokens = project_tokens(layer, fer_layer_input(layer, index), role);
  return fer_compose_split_heads(&layer->builder, tokens, heads);
}

static fer_edge* lower_attention(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  const int64_t width = layer->weights[0].shape.dims[0];
  const int64_t heads = fer_layer_positive(layer, ATTENTION_HEADS, 1);
  const int blob_count = layer->input_count - fer_layer_flag(layer, ATTENTION_HAS_MASK);
  if (fer_layer_flag(layer, ATTENTION_CACHES)) {
    return fer_layer_refuse(layer, "a cache of keys and values (parameter 7)");
  }
  if (blob_count < 1 || blob_count > RESULT) {
    return fer_layer_reject(layer, "takes 1 to 3 blobs besides its mask, not %d", blob_count);
  }
  if (width % heads != 0) {
    return fer_layer_reject(
        layer, "its width of %" PRId64 " does not divide into %" PRId64 " heads", width, heads);
  }
  const int64_t head_width = width / heads;
  const float scale = fer_layer_real(layer, ATTENTION_SCALE, 1 / sqrtf((float)head_width));
  fer_edge* queries = heads_of(layer, QUERY, blob_count, heads);
  fer_edge* keys = heads_of(layer, KEY, blob_count, heads);
  fer_edge* values = heads_of(layer, VALUE, blob_count, heads);
  fer_edge* scores =
      fer_build(builder, "MatMul", queries, fer_compose_permute(builder, keys, 0, 1, 3, 2));
  scores = fer_build(builder, "Mul", scores, fer_layer_scalar(layer, scale));
  if (blob_count < layer->input_count) {
    scores = fer_build(builder, "Add", scores, fer_layer_input(layer, blob_count));
  }
  fer_edge* mixed = fer_build(builder, "MatMul", fer_build(builder, "Softmax", scores), values);
  return project_tokens(layer, fer_compose_merge_heads(builder, mixed), RESULT);
}

const fer_op fer_ncnn_product_ops[] = {
    FER_UNARY_LAYER("InnerProduct", .lower = lower_inner_product,
                    .list_weights = list_inner_product_weights, .usual_rank = 1),
    FER_LAYER("Gemm", 0, 3, 1, .lower = lower_gemm, .list_weights = list_gemm_weights,
              .usual_rank = 2),
    FER_LAYER("MatMul", 2, 2, 1, .lower = lower_matmul),
    FER_LAYER("MultiHeadAttention", 1, 6, 3, .lower = lower_attention,
              .list_weights = list_attention_weights, .usual_rank = 2),
    {0},
};
