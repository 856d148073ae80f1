#include "core/passes/linear.h"

#include <math.h>
#include <string.h>

#include "core/graph/convert.h"

fer_node* fer_joinable_producer(const fer_node* reader, const fer_edge* edge, const char* type) {
  fer_node* producer = edge != NULL ? edge->producer : NULL;
  return fer_node_is(producer, type) && producer->place == reader->place ? producer : NULL;
}

fer_node* fer_joinable_reader(const fer_node* node) {
  fer_node* reader = fer_edge_only_reader(fer_node_output(node, 0));
  return reader != NULL && reader->place == node->place ? reader : NULL;
}

bool fer_transposes_as(const fer_node* transpose, const int64_t* order, int rank) {
  const fer_integers perm = fer_node_integers(transpose, "perm");
  if (perm.count == 0) {
    return rank == 2 && order[0] == 1 && fer_edge_shape(transpose->inputs[0].edge)->rank == 2;
  }
  return perm.count == (size_t)rank && memcmp(perm.items, order, perm.count * sizeof *order) == 0;
}

int fer_constant_axes(const fer_node* node, int index, int rank, int64_t* out_axes) {
  const fer_tensor* axes = fer_node_constant(node, index);
  if (axes == NULL || axes->count > rank) {
    return -1;
  }
  bool seen[FER_MAX_RANK] = {false};
  for (int i = 0; i < axes->count; i++) {
    const int64_t axis = fer_load_integer(axes->dtype, axes->data, i);
    out_axes[i] = axis < 0 ? axis + rank : axis;
    if (axis < -rank || axis >= rank || seen[out_axes[i]]) {
      return -1;
    }
    seen[out_axes[i]] = true;
  }
  return (int)axes->count;
}

enum { SCALE_INPUT = 1, BIAS_INPUT, MEAN_INPUT, VARIANCE_INPUT };

bool fer_is_constant_batch_norm(const fer_node* node, fer_dim channels) {
  if (!fer_node_is(node, "BatchNormalization") || fer_node_integer(node, "training_mode", 0) != 0 ||
      fer_node_output(node, 1) != NULL || fer_node_output(node, 2) != NULL) {
    return false;
  }
  for (int index = SCALE_INPUT; index <= VARIANCE_INPUT; index++) {
    const fer_tensor* values = fer_node_constant(node, index);
    if (values == NULL || values->shape.rank != 1 || values->count != channels) {
      return false;
    }
  }
  return true;
}

static double parameter(const fer_node* node, int index, int64_t channel) {
  const fer_tensor* values = fer_node_constant(node, index);
  return fer_load_double(values->dtype, values->data, channel);
}

fer_affine fer_batch_norm_affine(const fer_node* node, int64_t channel) {
  const double variance =
      parameter(node, VARIANCE_INPUT, channel) + fer_node_float(node, "epsilon", 1e-5f);
  const double scale = parameter(node, SCALE_INPUT, channel) / sqrt(variance);
  const double mean = parameter(node, MEAN_INPUT, channel);
  return (fer_affine){scale, parameter(node, BIAS_INPUT, channel) - (mean * scale)};
}
