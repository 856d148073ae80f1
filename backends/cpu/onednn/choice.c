#include "backends/cpu/onednn/choice.h"

#include "core/runtime/backend.h"

enum { MOST_NARROW_OUTPUTS = 8, MOST_NARROW_TAPS = 25 };

static bool is_dilated(const fer_node* node) {
  const fer_integers dilations = fer_node_integers(node, "dilations");
  bool dilated = false;
  for (size_t axis = 0; axis < dilations.count; axis++) {
    dilated = dilated || dilations.items[axis] > 1;
  }
  return dilated;
}

/* Groups over an image that would leave half of a wide vector empty, and are not depthwise. */
static bool has_narrow_groups(const fer_node* node) {
  const fer_tensor* weights = fer_node_constant(node, 1);
  const int64_t groups = fer_node_integer(node, "group", 1);
  if (weights == NULL || weights->count == 0 || weights->shape.rank != 4 || groups <= 1) {
    return false;
  }
  const fer_dim* sizes = weights->shape.dims;
  const bool is_depthwise = sizes[0] == groups && sizes[1] == 1;
  return !is_depthwise && sizes[0] / groups <= MOST_NARROW_OUTPUTS &&
         sizes[2] * sizes[3] <= MOST_NARROW_TAPS && !is_dilated(node);
}

/* As benchmarks/classes.py shows. */
static bool is_faster_on_onednn(const fer_node* node) {
  const bool transposed = fer_node_is(node, "ferrule.Deconvolution");
  if (!transposed && !fer_node_is(node, "ferrule.Convolution")) {
    return false;
  }
  const bool is_volume = fer_edge_shape(fer_node_input(node, 1))->rank > 4;
  return is_volume || (transposed ? fer_node_integer(node, "group", 1) > 1 || is_dilated(node)
                                  : has_narrow_groups(node));
}

bool fer_onednn_is_chosen(const fer_node* node) {
  const fer_kernel_choice choice = fer_kernel_choice_of(node);
  if (choice != FER_CHOOSE_FASTEST) {
    return choice == FER_CHOOSE_ONEDNN;
  }
  return is_faster_on_onednn(node);
}
