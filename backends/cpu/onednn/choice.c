#include "backends/cpu/onednn/choice.h"

#include "core/runtime/backend.h"

static bool is_dilated(const fer_node* node) {
  const fer_integers dilations = fer_node_integers(node, "dilations");
  bool dilated = false;
  for (size_t axis = 0; axis < dilations.count; axis++) {
    dilated = dilated || dilations.items[axis] > 1;
  }
  return dilated;
}

/* As benchmarks/classes.py shows. */
static bool is_faster_on_onednn(const fer_node* node) {
  const bool transposed = fer_node_is(node, "ferrule.Deconvolution");
  if (!transposed && !fer_node_is(node, "ferrule.Convolution")) {
    return false;
  }
  const bool is_volume = fer_edge_shape(fer_node_input(node, 1))->rank > 4;
  return is_volume || (transposed && (fer_node_integer(node, "group", 1) > 1 || is_dilated(node)));
}

bool fer_onednn_is_chosen(const fer_node* node) {
  const fer_kernel_choice choice = fer_kernel_choice_of(node);
  if (choice != FER_CHOOSE_FASTEST) {
    return choice == FER_CHOOSE_ONEDNN;
  }
  return is_faster_on_onednn(node);
}
