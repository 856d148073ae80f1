/* Takes a layer through its checks and its lowering, and hands it its blobs. */
#include "core/ops/ncnn/layer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/graph/convert.h"

fer_edge* fer_layer_reject(fer_layer* layer, const char* format, ...) {
  if (!fer_layer_failed(layer)) {
    char message[FER_MESSAGE_CAPACITY / 4];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    layer->builder.status = fer_node_fail(layer->node, FER_INVALID_MODEL, "%s", message);
  }
  return NULL;
}

fer_edge* fer_layer_refuse(fer_layer* layer, const char* setting) {
  if (!fer_layer_failed(layer)) {
    layer->builder.status =
        fer_node_fail(layer->node, FER_UNSUPPORTED, "%s is not supported", setting);
  }
  return NULL;
}

fer_edge* fer_layer_misfit(fer_layer* layer, int input, const char* format, ...) {
  if (fer_layer_failed(layer)) {
    return NULL;
  }
  fer_text wanted;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(wanted.chars, sizeof wanted.chars, format, arguments);
  va_end(arguments);
  const fer_edge* blob = fer_node_input(layer->node, input);
  const fer_shape* shape = fer_edge_shape(blob);
  fer_text found = {""};
  for (int axis = 0; axis < shape->rank; axis++) {
    const char* separator = axis > 0 ? "x" : "";
    if (fer_dim_is_known(shape->dims[axis])) {
      fer_text_append(found.chars, sizeof found.chars, "%s%" PRId64, separator, shape->dims[axis]);
    } else {
      fer_text_append(found.chars, sizeof found.chars, "%s?", separator);
    }
  }
  if (shape->rank > 1 && fer_shape_is_known(shape)) {
    fer_text_append(found.chars, sizeof found.chars, " (%" PRId64 " values)",
                    fer_shape_count(shape));
  }
  fer_layer_reject(layer, "%s, but blob \"%.100s\" has the shape %s", wanted.chars, blob->name,
                   found.chars);
  fer_advise_on_batch_axes(layer->node, blob);
  return NULL;
}

const fer_layer_kind* fer_layer_kind_of(const fer_node* node) {
  const fer_op* op = fer_op_find(node->type);
  return op != NULL && op->expand == fer_layer_expand ? op->detail : NULL;
}

fer_status fer_layer_open(fer_node* node, fer_layer* out_layer) {
  *out_layer = (fer_layer){fer_builder_before(node), node, .kind = fer_layer_kind_of(node)};
  if (out_layer->kind->list_weights != NULL) {
    out_layer->kind->list_weights(out_layer);
  }
  return out_layer->builder.status;
}

static fer_status check_counts(const fer_layer* layer) {
  const fer_layer_kind* kind = layer->kind;
  const bool too_few = layer->input_count < kind->least_inputs;
  if (too_few || layer->input_count > kind->most_inputs) {
    return fer_node_fail(layer->node, FER_INVALID_MODEL, "has %d input blobs, but takes at %s %d",
                         layer->input_count, too_few ? "least" : "most",
                         too_few ? kind->least_inputs : kind->most_inputs);
  }
  if (layer->node->output_count < 1 || layer->node->output_count > kind->most_outputs) {
    return fer_node_fail(layer->node, FER_INVALID_MODEL, "has %d output blobs, but gives 1 to %d",
                         layer->node->output_count, kind->most_outputs);
  }
  return FER_OK;
}

static fer_status check_blobs(const fer_layer* layer) {
  for (int index = 0; index < layer->input_count; index++) {
    const fer_edge* blob = fer_node_input(layer->node, index);
    if (blob == NULL) {
      return fer_node_fail(layer->node, FER_INVALID_MODEL, "input %d is required", index);
    }
    int rank = 0;
    FER_TRY(fer_expansion_rank(layer->node, index, &rank));
    if (rank < 1 || rank > FER_NCNN_MAX_RANK) {
      return fer_node_fail(layer->node, FER_INVALID_MODEL,
                           "blob \"%.100s\" has %d axes, but ncnn's have 1 to 4", blob->name, rank);
    }
  }
  return FER_OK;
}

static fer_status check_weights(const fer_layer* layer) {
  for (int position = 0; position < layer->weight_count; position++) {
    const fer_tensor* weight = fer_node_constant(layer->node, layer->input_count + position);
    if (weight == NULL || !fer_shapes_equal(&weight->shape, &layer->weights[position].shape)) {
      return fer_node_fail(layer->node, FER_UNSUPPORTED,
                           "its weights cannot be found, as the .bin does not add up without those "
                           "of an unknown layer before it; give that layer its weights through "
                           "MemoryData layers");
    }
  }
  return FER_OK;
}

static void drop_batch_axes(fer_layer* layer) {
  fer_builder* builder = &layer->builder;
  for (int index = 0; index < layer->node->output_count; index++) {
    const fer_edge* blob = layer->node->outputs[index];
    if (blob == NULL || layer->results[index] == NULL) {
      continue;
    }
    fer_edge* result =
        fer_build(builder, "Squeeze", layer->results[index], fer_build_list(builder, 0));
    if (result != NULL) {
      result->name = blob->name;
    }
    layer->results[index] = result;
  }
}

static void hand_on_line(fer_layer* layer, const fer_node* last_old) {
  const fer_attribute* line = fer_node_attribute(layer->node, FER_LINE_ATTRIBUTE);
  for (fer_node* node = layer->node->previous;
       line != NULL && node != last_old && !fer_layer_failed(layer); node = node->previous) {
    layer->builder.status = fer_node_put_attribute(node->graph->module, node, line);
  }
}

fer_status fer_layer_expand(fer_node* node) {
  fer_layer layer;
  FER_TRY(fer_layer_open(node, &layer));
  layer.input_count = node->input_count - layer.weight_count;
  FER_TRY(check_counts(&layer));
  FER_TRY(check_blobs(&layer));
  FER_TRY(check_weights(&layer));
  FER_TRY(fer_arena_new(&node->graph->module->arena, node->output_count, &layer.results));
  const fer_node* last_old = node->previous;
  layer.results[0] = layer.kind->lower(&layer);
  if (!layer.kind->unbatched) {
    drop_batch_axes(&layer);
  }
  hand_on_line(&layer, last_old);
  while (fer_layer_failed(&layer) && node->previous != last_old) {
    fer_node_remove(node->previous);
  }
  return fer_builder_replace_all(&layer.builder, layer.results, node->output_count);
}

fer_edge* fer_layer_input(fer_layer* layer, int index) {
  fer_edge* blob = fer_node_input(layer->node, index);
  const fer_node* squeeze = fer_edge_producer_of_type(blob, "Squeeze");
  const fer_tensor* axes = squeeze != NULL ? fer_node_constant(squeeze, 1) : NULL;
  if (axes != NULL && axes->count == 1 && fer_load_integer(axes->dtype, axes->data, 0) == 0) {
    return fer_node_input(squeeze, 0);
  }
  return fer_layer_add_axes(layer, blob, 0, 1);
}

fer_edge* fer_layer_image(fer_layer* layer, int spatial_rank) {
  const int missing = spatial_rank + 1 - fer_layer_shape(layer, 0)->rank;
  if (missing < 0) {
    return fer_layer_misfit(layer, 0, "takes %d axes", spatial_rank + 1);
  }
  return fer_layer_add_axes(layer, fer_layer_input(layer, 0), 1, missing);
}

const fer_shape* fer_layer_shape(const fer_layer* layer, int index) {
  return fer_edge_shape(fer_node_input(layer->node, index));
}

fer_dim fer_layer_count(const fer_layer* layer, int index, int first_axis) {
  const fer_shape* shape = fer_layer_shape(layer, index);
  fer_dim count = 1;
  for (int axis = first_axis; axis < shape->rank; axis++) {
    count = fer_dim_multiply(&layer->node->graph->module->symbols, count, shape->dims[axis]);
  }
  return count;
}

int fer_layer_axis(fer_layer* layer, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fer_layer_misfit(layer, 0, "works along axis %" PRId64, axis);
    return 0;
  }
  return (int)(axis < 0 ? axis + rank : axis);
}

int fer_ncnn_axis_named(char letter, int rank) {
  static const char* const names[] = {"", "w", "hw", "chw", "cdhw"};
  const char* found = strchr(names[rank], letter);
  return found != NULL ? (int)(found - names[rank]) : -1;
}

fer_edge* fer_layer_size(fer_layer* layer, int index, int axis) {
  const fer_dim size = axis < 0 ? 1 : fer_layer_shape(layer, index)->dims[axis];
  return fer_dim_is_known(size)
             ? fer_build_list(&layer->builder, size)
             : fer_compose_size(&layer->builder, fer_layer_input(layer, index), axis + 1);
}

fer_edge* fer_layer_size_named(fer_layer* layer, int index, char letter) {
  return fer_layer_size(layer, index,
                        fer_ncnn_axis_named(letter, fer_layer_shape(layer, index)->rank));
}

fer_edge* fer_layer_scalar(fer_layer* layer, float value) {
  return fer_build_scalar(&layer->builder, FER_FLOAT32, value);
}

fer_edge* fer_layer_floats(fer_layer* layer, const float* values, int64_t count) {
  return fer_build_constant(&layer->builder, FER_FLOAT32, &FER_SHAPE(count), values);
}

fer_edge* fer_layer_join(fer_layer* layer, fer_edge* const* parts, int count, int64_t axis) {
  fer_builder* builder = &layer->builder;
  return fer_with_integer(builder, fer_build_single(builder, "Concat", parts, count), "axis", axis);
}

fer_edge* fer_layer_add_axes(fer_layer* layer, fer_edge* edge, int first, int count) {
  int64_t axes[FER_MAX_RANK];
  for (int index = 0; index < count; index++) {
    axes[index] = first + index;
  }
  fer_builder* builder = &layer->builder;
  return count <= 0 ? edge
                    : fer_build(builder, "Unsqueeze", edge,
                                fer_build_integers(builder, axes, (size_t)count));
}

void* fer_layer_allocate(fer_layer* layer, size_t count, size_t item_size) {
  void* items = NULL;
  if (!fer_layer_failed(layer)) {
    layer->builder.status =
        fer_arena_allocate(&layer->node->graph->module->arena, count, item_size, (void*)&items);
  }
  return items;
}
