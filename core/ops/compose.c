#include "core/ops/compose.h"

#include <inttypes.h>

fer_edge* fer_with_integer(fer_builder* builder, fer_edge* edge, const char* name, int64_t value) {
  fer_set_integer(builder, fer_built(edge), name, value);
  return edge;
}

fer_edge* fer_with_float(fer_builder* builder, fer_edge* edge, const char* name, float value) {
  fer_set_float(builder, fer_built(edge), name, value);
  return edge;
}

fer_edge* fer_with_attributes(fer_builder* builder, fer_edge* edge, const char* const* names) {
  for (; *names != NULL && builder->status == FER_OK; names++) {
    const fer_attribute* attribute = fer_node_attribute(builder->anchor, *names);
    if (attribute != NULL) {
      fer_node* node = fer_built(edge);
      builder->status = fer_node_put_attribute(node->graph->module, node, attribute);
    }
  }
  return edge;
}

fer_edge* fer_compose_size(fer_builder* builder, fer_edge* input, int64_t axis) {
  return fer_build(builder, "Gather", fer_build(builder, "Shape", input),
                   fer_build_list(builder, axis));
}

fer_edge* fer_compose_positions(fer_builder* builder, fer_edge* size) {
  return fer_build(builder, "Range", fer_build_scalar(builder, FER_INT64, 0),
                   fer_compose_pick(builder, size, 0, 0), fer_build_scalar(builder, FER_INT64, 1));
}

fer_edge* fer_compose_slice(fer_builder* builder, fer_edge* input, int64_t axis, fer_edge* begin,
                            fer_edge* end) {
  return fer_build(builder, "Slice", input, begin, end, fer_build_list(builder, axis));
}

fer_edge* fer_compose_pick(fer_builder* builder, fer_edge* input, int64_t axis, int64_t position) {
  fer_edge* index = fer_build_scalar(builder, FER_INT64, (double)position);
  return fer_with_integer(builder, fer_build(builder, "Gather", input, index), "axis", axis);
}

fer_edge* fer_compose_add(fer_builder* builder, fer_edge* input, fer_edge* term) {
  return term != NULL ? fer_build(builder, "Add", input, term) : input;
}

fer_edge* fer_compose_float_input(fer_builder* builder, int index) {
  fer_edge* input = fer_node_input(builder->anchor, index);
  const bool is_ready = input == NULL || fer_edge_dtype(input) == FER_FLOAT32;
  return is_ready ? input : fer_build_cast(builder, input, FER_FLOAT32);
}

fer_edge* fer_compose_split_heads(fer_builder* builder, fer_edge* input, int64_t heads) {
  fer_edge* batch = fer_compose_size(builder, input, 0);
  fer_edge* length = fer_compose_size(builder, input, 1);
  fer_edge* count = fer_build_list(builder, heads);
  fer_edge* width = fer_build(builder, "Div", fer_compose_size(builder, input, 2), count);
  fer_edge* split = fer_compose_reshape(builder, input, batch, length, count, width);
  return fer_compose_permute(builder, split, 0, 2, 1, 3);
}

fer_edge* fer_compose_merge_heads(fer_builder* builder, fer_edge* input) {
  fer_edge* batch = fer_compose_size(builder, input, 0);
  fer_edge* heads = fer_compose_size(builder, input, 1);
  fer_edge* length = fer_compose_size(builder, input, 2);
  fer_edge* hidden = fer_build(builder, "Mul", heads, fer_compose_size(builder, input, 3));
  fer_edge* by_token = fer_compose_permute(builder, input, 0, 2, 1, 3);
  return fer_compose_reshape(builder, by_token, batch, length, hidden);
}

fer_status fer_expansion_rank(const fer_node* node, int index, int* out_rank) {
  *out_rank = fer_edge_shape(fer_node_input(node, index))->rank;
  if (*out_rank == FER_RANK_UNKNOWN) {
    return fer_node_fail(node, FER_UNSUPPORTED,
                         "the rank of input %d must be known; declare the ranks of the model's "
                         "inputs",
                         index);
  }
  return FER_OK;
}

fer_status fer_node_positive(const fer_node* node, const char* name, int64_t* out_value) {
  *out_value = fer_node_integer(node, name, 0);
  if (*out_value < 1 || *out_value > INT32_MAX) {
    return fer_node_fail(node, FER_INVALID_MODEL, "%s must be from 1 to %d, not %" PRId64, name,
                         INT32_MAX, *out_value);
  }
  return FER_OK;
}
