/* RotaryEmbedding. */
#include <inttypes.h>

#include "core/ops/compose.h"
#include "core/ops/families.h"

static fer_status head_width(const fer_inference* inference, fer_dim* out_width) {
  const fer_shape* data = fer_input_shape(inference, 0);
  if (data->rank == 4) {
    *out_width = data->dims[3];
    return FER_OK;
  }
  if (data->rank != 3) {
    return fer_reject(inference, "X must have rank 3 or 4, not shape %s",
                      fer_shape_text(data).chars);
  }
  int64_t heads = 0;
  FER_TRY(fer_node_positive(inference->node, "num_heads", &heads));
  if (fer_dim_is_known(data->dims[2]) && data->dims[2] % heads != 0) {
    return fer_reject(inference, "X of shape %s cannot be split into %" PRId64 " heads",
                      fer_shape_text(data).chars, heads);
  }
  *out_width = fer_dim_divide(inference->symbols, data->dims[2], heads);
  return FER_OK;
}

/* Checks that an input has an entry of `tail` for each token, of each batch item or of all. */
static fer_status require_by_token(const fer_inference* inference, int index, const char* what,
                                   const fer_shape* expected) {
  FER_TRY(fer_require_rank(inference, index, what, expected->rank));
  fer_shape shape = *expected;
  if (fer_input_shape(inference, index)->dims[0] == 1) {
    shape.dims[0] = 1;
  }
  return fer_require_shape(inference, index, what, &shape);
}

static fer_status rotary_shape(const fer_inference* inference) {
  fer_dim width = 0;
  FER_TRY(head_width(inference, &width));
  const int64_t asked = fer_node_integer(inference->node, "rotary_embedding_dim", 0);
  const fer_dim rotated = asked != 0 ? asked : width;
  if (asked < 0 || (fer_dim_is_known(rotated) && rotated % 2 != 0) ||
      (fer_dim_is_known(width) && rotated > width)) {
    return fer_reject(inference,
                      "the rotated part must be even and within a head, but heads have shape %s "
                      "and rotary_embedding_dim is %" PRId64,
                      fer_shape_text(&FER_SHAPE(width)).chars, asked);
  }
  const fer_shape* data = fer_input_shape(inference, 0);
  const fer_dim half = fer_dim_divide(inference->symbols, rotated, 2);
  const fer_dim length = data->dims[data->rank - 2];
  if (fer_input(inference, 3) != NULL) {
    FER_TRY(fer_require_shape(inference, 1, "cos_cache", &FER_SHAPE(FER_DIM_UNKNOWN, half)));
    FER_TRY(require_by_token(inference, 3, "position_ids", &FER_SHAPE(data->dims[0], length)));
  } else {
    FER_TRY(require_by_token(inference, 1, "cos_cache", &FER_SHAPE(data->dims[0], length, half)));
  }
  FER_TRY(fer_require_shape(inference, 2, "sin_cache", fer_input_shape(inference, 1)));
  return fer_shape_like_input(inference);
}

/* A cache as [batch, 1, length, half]. */
static fer_edge* build_angles(fer_builder* builder, int index) {
  fer_edge* cache = fer_node_input(builder->anchor, index);
  fer_edge* positions = fer_node_input(builder->anchor, 3);
  if (positions != NULL) {
    cache = fer_build(builder, "Gather", cache, positions);
  }
  return fer_build(builder, "Unsqueeze", cache, fer_build_list(builder, 1));
}

/* Rotates the first `2 * half` elements of each head, and gives only those. */
static fer_edge* build_rotation(fer_builder* builder, fer_edge* data, fer_edge* half,
                                fer_edge* end) {
  const bool interleaved = fer_node_integer(builder->anchor, "interleaved", 0) != 0;
  fer_edge* axis = fer_build_list(builder, 3);
  fer_edge* step = fer_build_list(builder, interleaved ? 2 : 1);
  fer_edge* second_start = interleaved ? fer_build_list(builder, 1) : half;
  fer_edge* first = fer_build(builder, "Slice", data, fer_build_list(builder, 0),
                              interleaved ? end : half, axis, step);
  fer_edge* second = fer_build(builder, "Slice", data, second_start, end, axis, step);
  fer_edge* cosine = build_angles(builder, 1);
  fer_edge* sine = build_angles(builder, 2);
  fer_edge* real = fer_build(builder, "Sub", fer_build(builder, "Mul", first, cosine),
                             fer_build(builder, "Mul", second, sine));
  fer_edge* imaginary = fer_build(builder, "Add", fer_build(builder, "Mul", first, sine),
                                  fer_build(builder, "Mul", second, cosine));
  if (!interleaved) {
    return fer_compose_join(builder, 3, real, imaginary);
  }
  fer_edge* last = fer_build_list(builder, 4);
  fer_edge* pairs = fer_compose_join(builder, 4, fer_build(builder, "Unsqueeze", real, last),
                                     fer_build(builder, "Unsqueeze", imaginary, last));
  fer_edge* leading = fer_with_integer(builder, fer_build(builder, "Shape", data), "end", 3);
  return fer_compose_reshape(builder, pairs, leading, end);
}

static fer_status expand_rotary(fer_node* node) {
  int rank = 0;
  FER_TRY(fer_expansion_rank(node, 0, &rank));
  fer_builder builder = fer_builder_before(node);
  fer_edge* data = fer_node_input(node, 0);
  if (rank == 3) {
    data = fer_compose_split_heads(&builder, data, fer_node_integer(node, "num_heads", 1));
  }
  fer_edge* half = fer_compose_size(&builder, fer_node_input(node, 1), -1);
  fer_edge* end = fer_build(&builder, "Add", half, half);
  fer_edge* output = build_rotation(&builder, data, half, end);
  if (fer_node_integer(node, "rotary_embedding_dim", 0) != 0) {
    fer_edge* rest = fer_compose_slice(&builder, data, 3, end, fer_build_list(&builder, INT64_MAX));
    output = fer_compose_join(&builder, 3, output, rest);
  }
  return fer_builder_replace(&builder,
                             rank == 3 ? fer_compose_merge_heads(&builder, output) : output);
}

const fer_op fer_rotary_ops[] = {
    {.type = "RotaryEmbedding",
     .inputs = "T T T int64?",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "interleaved:int num_heads:int rotary_embedding_dim:int",
     .shape = rotary_shape,
     .expand = expand_rotary},
    {0},
};
