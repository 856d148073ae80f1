/* Channel shuffles, which exporters write as Reshape, Transpose, Reshape, become one step along the
 * last axis of the twin. The batch and spatial sizes must be provably kept. */
#include "core/graph/convert.h"
#include "core/passes/layout.h"

typedef struct shuffle {
  fer_edge* twin;
  const fer_shape* source;  /* channels-first */
  const fer_shape* divided; /* after the first Reshape */
} shuffle;

/* Matches the nodes before `reshape`, whose Transpose must swap `axis` with the next one. */
static bool match_shuffle(const fer_layout* layout, const fer_node* reshape, int axis,
                          shuffle* out_shuffle) {
  const fer_node* transpose =
      fer_joinable_producer(layout->node, fer_node_input(reshape, 0), "Transpose");
  const fer_node* first =
      transpose != NULL ? fer_joinable_producer(transpose, fer_node_input(transpose, 0), "Reshape")
                        : NULL;
  if (first == NULL) {
    return false;
  }
  const fer_edge* source = fer_node_input(first, 0);
  *out_shuffle = (shuffle){fer_layout_twin(layout, source), fer_edge_shape(source),
                           fer_edge_shape(first->outputs[0])};
  const int rank = out_shuffle->divided->rank;
  int64_t order[FER_MAX_RANK];
  for (int i = 0; i < rank; i++) {
    order[i] = i + (i == axis) - (i == axis + 1);
  }
  return out_shuffle->twin != NULL && out_shuffle->source->dims[1] > 0 && rank >= 3 &&
         fer_transposes_as(transpose, order, rank);
}

/* [batch, groups, members, ...] has its groups and members swapped, and gets its shape back. */
static bool interleave_groups(fer_layout* layout) {
  shuffle shuffle;
  if (!match_shuffle(layout, layout->node, 1, &shuffle) ||
      !fer_shapes_equal(shuffle.source, fer_edge_shape(layout->node->outputs[0])) ||
      !fer_dims_equal(shuffle.source->dims[0], shuffle.divided->dims[0])) {
    return false;
  }
  const int64_t channels = shuffle.source->dims[1];
  const int64_t groups = shuffle.divided->dims[1];
  if (groups <= 0 || channels % groups != 0 || shuffle.divided->dims[2] != channels / groups) {
    return false;
  }
  fer_builder* builder = &layout->builder;
  fer_edge* indices = fer_build_blank(builder, FER_INT64, &FER_SHAPE(channels));
  for (int64_t i = 0; indices != NULL && i < channels; i++) {
    ((int64_t*)indices->constant->data)[i] = ((i % groups) * (channels / groups)) + (i / groups);
  }
  fer_edge* result = fer_build(builder, "Gather", shuffle.twin, indices);
  fer_set_integer(builder, fer_built(result), "axis", -1);
  fer_layout_replace(layout, result);
  return true;
}

/* Whether [batch * members, groups, positions] became [groups, batch, members, spatial...]. */
static bool deals_channels(const shuffle* shuffle, const fer_shape* dealt, fer_symbols* symbols) {
  const fer_shape* source = shuffle->source;
  const int64_t groups = shuffle->divided->dims[1];
  if (shuffle->divided->rank != 3 || groups <= 0 || source->dims[1] % groups != 0 ||
      dealt->rank != source->rank + 1) {
    return false;
  }
  fer_shape expected = {dealt->rank, {groups, source->dims[0], source->dims[1] / groups}};
  fer_dim positions = 1;
  for (int axis = 2; axis < source->rank; axis++) {
    expected.dims[axis + 1] = source->dims[axis];
    positions = fer_dim_multiply(symbols, positions, source->dims[axis]);
  }
  return fer_shapes_equal(dealt, &expected) && fer_dims_equal(shuffle->divided->dims[2], positions);
}

/* The channels are dealt out in turn, and a Gather takes one hand. */
static bool take_every_nth(fer_layout* layout) {
  const fer_node* gather = layout->node;
  const fer_node* reshape = fer_joinable_producer(gather, fer_node_input(gather, 0), "Reshape");
  const fer_tensor* index = fer_node_constant(gather, 1);
  shuffle shuffle;
  if (reshape == NULL || index == NULL || index->shape.rank != 0 ||
      fer_node_integer(gather, "axis", 0) != 0 || !match_shuffle(layout, reshape, 0, &shuffle) ||
      !deals_channels(&shuffle, fer_edge_shape(reshape->outputs[0]),
                      &gather->graph->module->symbols)) {
    return false;
  }
  const int64_t groups = shuffle.divided->dims[1];
  const int64_t first = fer_load_integer(index->dtype, index->data, 0);
  if (first < 0 || first >= groups) {
    return false;
  }
  fer_builder* builder = &layout->builder;
  fer_edge* starts = fer_build_list(builder, first);
  fer_edge* ends = fer_build_list(builder, shuffle.source->dims[1]);
  fer_edge* axes = fer_build_list(builder, -1);
  fer_edge* steps = fer_build_list(builder, groups);
  fer_layout_replace(layout, fer_build(builder, "Slice", shuffle.twin, starts, ends, axes, steps));
  return true;
}

bool fer_layout_shuffle(fer_layout* layout) {
  const bool matched = (fer_node_is(layout->node, "Reshape") && interleave_groups(layout)) ||
                       (fer_node_is(layout->node, "Gather") && take_every_nth(layout));
  if (matched) {
    fer_layout_wrap_outputs(layout);
  }
  return matched;
}
