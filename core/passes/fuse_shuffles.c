/* Makes one ferrule.Regroup of a Concat or a Gather along the last axis, and of all the Slices,
 * Splits and Gathers that go on to pick from that axis alone. Its size and their choices must be
 * constants. A Concat that nothing picks from stays, and so do Slices without one. */
#include "core/graph/builder.h"
#include "core/graph/convert.h"
#include "core/passes/linear.h"

enum { MOST_CHANNELS = 2048, MOST_INPUTS = 16, MOST_EDGES = 16 };

/* The edges that the fused nodes make, each after the one that it picks from. */
typedef struct family {
  int count;
  fer_edge* edges[MOST_EDGES];
  int64_t* sources[MOST_EDGES];
  size_t fused_readers[MOST_EDGES];
} family;

/* The size of the last axis, or 0 if the edge does not suit. */
static int64_t width_of(const fer_edge* edge) {
  if (edge == NULL || edge->constant != NULL || fer_edge_dtype(edge) != FER_FLOAT32) {
    return 0;
  }
  const fer_shape* shape = fer_edge_shape(edge);
  const fer_dim width = shape->rank >= 3 ? shape->dims[shape->rank - 1] : 0;
  return width > 0 && width <= MOST_CHANNELS ? width : 0;
}

static bool is_last_axis(const fer_node* node, int64_t axis) {
  return axis == -1 || axis == fer_edge_shape(fer_node_input(node, 0))->rank - 1;
}

/* An input that is a constant of one element, or omitted. */
static bool read_single(const fer_node* node, int index, int64_t absent, int64_t* out_value) {
  const fer_tensor* tensor = fer_node_constant(node, index);
  const bool single = tensor != NULL && tensor->count == 1;
  *out_value = single ? fer_load_integer(tensor->dtype, tensor->data, 0) : absent;
  return single || fer_node_input(node, index) == NULL;
}

/* Gives the position in input 0 of element `position` of the outputs, laid side by side; or -1 if
 * the node does not just pick along the last axis. */
static int64_t picked(const fer_node* node, int64_t position) {
  const int64_t width = width_of(fer_node_input(node, 0));
  const bool on_last_axis = is_last_axis(node, fer_node_integer(node, "axis", 0));
  const fer_tensor* indices = fer_node_constant(node, 1);
  int64_t index = 0;
  int64_t axis = 0;
  int64_t step = 0;
  if (fer_node_is(node, "Split") && on_last_axis) {
    return position;
  }
  if (fer_node_is(node, "Gather") && on_last_axis && indices != NULL && indices->shape.rank == 1) {
    index = fer_load_integer(indices->dtype, indices->data, position);
    return index < -width || index >= width ? -1 : index + (index < 0 ? width : 0);
  }
  if (fer_node_is(node, "Slice") && read_single(node, 1, 0, &index) &&
      read_single(node, 3, 0, &axis) && read_single(node, 4, 1, &step) &&
      is_last_axis(node, axis) && index >= -width && index < width && step > 0 && step <= width) {
    return index + (index < 0 ? width : 0) + (position * step);
  }
  return -1;
}

static bool only_picks(const fer_node* node) {
  int64_t position = 0;
  bool picks = width_of(fer_node_input(node, 0)) > 0;
  for (int index = 0; picks && index < node->output_count; index++) {
    const int64_t end = position + width_of(node->outputs[index]);
    picks = end > position;
    for (; picks && position < end; position++) {
      picks = picked(node, position) >= 0;
    }
  }
  return picks;
}

static bool only_joins(const fer_node* node) {
  bool joins = fer_node_is(node, "Concat") && node->input_count <= MOST_INPUTS &&
               width_of(node->outputs[0]) > 0 &&
               is_last_axis(node, fer_node_integer(node, "axis", 0));
  for (int index = 0; joins && index < node->input_count; index++) {
    joins = width_of(fer_node_input(node, index)) > 0;
  }
  return joins;
}

/* `sources` are those of the node's input, or NULL for the first node. */
static fer_status add_outputs(family* self, fer_arena* arena, const fer_node* node,
                              const int64_t* sources) {
  int64_t position = 0;
  for (int index = 0; index < node->output_count; index++) {
    const int64_t width = width_of(node->outputs[index]);
    int64_t* own = NULL;
    FER_TRY(fer_arena_new(arena, width, &own));
    for (int64_t i = 0; i < width; i++, position++) {
      own[i] = fer_node_is(node, "Concat") ? i : picked(node, position);
      own[i] = sources != NULL ? sources[own[i]] : own[i];
    }
    self->edges[self->count] = node->outputs[index];
    self->sources[self->count++] = own;
  }
  return FER_OK;
}

static fer_status find_family(fer_arena* arena, const fer_node* first, family* self) {
  FER_TRY(add_outputs(self, arena, first, NULL));
  for (int member = 0; member < self->count; member++) {
    for (const fer_use* use = self->edges[member]->uses; use != NULL; use = use->next) {
      const fer_node* reader = use->node;
      if (reader != NULL && reader->place == first->place && use == &reader->inputs[0] &&
          self->count + reader->output_count <= MOST_EDGES && only_picks(reader)) {
        self->fused_readers[member]++;
        FER_TRY(add_outputs(self, arena, reader, self->sources[member]));
      }
    }
  }
  return FER_OK;
}

/* The edges that other nodes read become its outputs. The fused nodes are left unread. */
static fer_status build_regroup(fer_arena* arena, fer_node* first, const family* self) {
  fer_edge* outputs[MOST_EDGES];
  int64_t widths[MOST_EDGES];
  int64_t* sources = NULL;
  FER_TRY(fer_arena_new(arena, MOST_EDGES * MOST_CHANNELS, &sources));
  int count = 0;
  size_t total = 0;
  for (int member = 0; member < self->count; member++) {
    if (self->edges[member]->use_count > self->fused_readers[member]) {
      outputs[count] = self->edges[member];
      widths[count] = width_of(outputs[count]);
      for (int64_t i = 0; i < widths[count]; i++) {
        sources[total++] = self->sources[member][i];
      }
      count++;
    }
  }
  if (count == 0) {
    return FER_OK;
  }
  fer_edge* inputs[MOST_INPUTS];
  const int input_count = fer_node_is(first, "Concat") ? first->input_count : 1;
  for (int index = 0; index < input_count; index++) {
    inputs[index] = fer_node_input(first, index);
  }
  fer_builder builder = fer_builder_before(first);
  fer_node* regroup = fer_build_node(&builder, "ferrule.Regroup", inputs, input_count, count);
  fer_set_integers(&builder, regroup, "sources", sources, total);
  fer_set_integers(&builder, regroup, "widths", widths, (size_t)count);
  FER_TRY(builder.status);
  for (int index = 0; index < count; index++) {
    regroup->outputs[index]->fact.type = outputs[index]->fact.type;
    fer_edge_replace(outputs[index], regroup->outputs[index]);
  }
  return FER_OK;
}

static fer_status fuse(fer_arena* arena, fer_node* first) {
  family members = {0};
  FER_TRY(find_family(arena, first, &members));
  if (members.count == 1 && fer_node_is(first, "Concat")) {
    return FER_OK;
  }
  FER_TRY(build_regroup(arena, first, &members));
  for (int member = members.count - 1; member >= 0; member--) {
    fer_node_remove(members.edges[member]->producer);
  }
  return FER_OK;
}

fer_status fer_fuse_shuffles(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (node->graph != NULL &&
        (only_joins(node) || (fer_node_is(node, "Gather") && only_picks(node)))) {
      fer_arena arena = fer_arena_make(graph->module->pool, FER_FOR_GRAPH);
      const fer_status status = fuse(&arena, node);
      fer_arena_clear(&arena);
      FER_TRY(status);
    }
  }
  return FER_OK;
}
