/* Turns a Pad before a Conv or an AveragePool into that node's own padding.
 *
 * The Pad must add zeros, by constant amounts that are not negative, on spatial axes only. The
 * reader's padding must not be automatic. An AveragePool must round down, and either count its
 * padding or have none. MaxPool is left alone: a Pad's zeros can win a maximum. */
#include "core/graph/builder.h"
#include "core/graph/convert.h"
#include "core/ops/window.h"
#include "core/passes/linear.h"

enum { PADS_INPUT = 1, VALUE_INPUT, AXES_INPUT, MAX_FOLDED_PAD = 1 << 16 };

static bool adds_zeros(const fer_node* pad) {
  const fer_tensor* value = fer_node_constant(pad, VALUE_INPUT);
  const bool zero =
      value != NULL && value->count == 1 && fer_load_double(value->dtype, value->data, 0) == 0;
  return fer_text_equal(fer_node_string(pad, "mode", "constant"), "constant") &&
         (zero || fer_node_input(pad, VALUE_INPUT) == NULL);
}

/* Adds the Pad's amounts to `pads`, which has the beginnings and then the ends of spatial axes. */
static bool add_amounts(const fer_node* pad, int rank, int64_t* pads) {
  int64_t axes[FER_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    axes[axis] = axis;
  }
  const int count = fer_node_input(pad, AXES_INPUT) != NULL
                        ? fer_constant_axes(pad, AXES_INPUT, rank, axes)
                        : rank;
  const fer_tensor* amounts = fer_node_constant(pad, PADS_INPUT);
  if (amounts == NULL || amounts->count != 2 * count) {
    return false;
  }
  for (int i = 0; i < 2 * count; i++) {
    const int64_t amount = fer_load_integer(amounts->dtype, amounts->data, i);
    const int64_t axis = axes[i % count];
    if (amount < 0 || amount > (axis < 2 ? 0 : MAX_FOLDED_PAD)) {
      return false;
    }
    if (axis >= 2) {
      pads[((i / count) * (rank - 2)) + axis - 2] += amount;
    }
  }
  return true;
}

static bool read_own_pads(const fer_node* node, int rank, int64_t* out_pads) {
  const char* mode = fer_node_string(node, "auto_pad", "NOTSET");
  if (!fer_text_equal(mode, "NOTSET")) {
    return fer_text_equal(mode, "VALID");
  }
  const fer_integers own = fer_node_integers(node, "pads");
  const bool ignored =
      fer_node_is(node, "AveragePool") && fer_node_integer(node, "count_include_pad", 0) == 0;
  if (own.count != 0 && own.count != 2 * (size_t)(rank - 2)) {
    return false;
  }
  for (size_t i = 0; i < own.count; i++) {
    out_pads[i] = own.items[i];
    if (own.items[i] < 0 || own.items[i] > (ignored ? 0 : MAX_FOLDED_PAD)) {
      return false;
    }
  }
  return true;
}

/* ONNX Runtime refuses a pool whose padding is as wide as its window. */
static bool suits_a_file(const fer_node* node, int rank, const int64_t* pads) {
  const fer_integers kernel = fer_node_integers(node, "kernel_shape");
  for (int i = 0; i < 2 * (rank - 2) && fer_node_is(node, "AveragePool"); i++) {
    if (kernel.count != (size_t)(rank - 2) || pads[i] >= kernel.items[i % (rank - 2)]) {
      return false;
    }
  }
  return true;
}

static fer_status fold(const fer_compiler* compiler, fer_node* node) {
  const fer_node* pad = fer_joinable_producer(node, fer_node_input(node, 0), "Pad");
  const int rank = fer_edge_shape(fer_node_input(node, 0))->rank;
  int64_t pads[2 * FER_MAX_SPATIAL] = {0};
  if (pad == NULL || rank < 3 || fer_node_integer(node, "ceil_mode", 0) != 0 || !adds_zeros(pad) ||
      !read_own_pads(node, rank, pads) || !add_amounts(pad, rank, pads) ||
      (compiler->file_opset != 0 && !suits_a_file(node, rank, pads))) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_node_remove_attribute(node, "auto_pad");
  fer_set_integers(&builder, node, "pads", pads, 2 * (size_t)(rank - 2));
  if (fer_node_is(node, "AveragePool")) {
    fer_set_integer(&builder, node, "count_include_pad", 1);
  }
  fer_set_input(&builder, node, 0, fer_node_input(pad, 0));
  return builder.status;
}

fer_status fer_fold_padding(const fer_compiler* compiler, fer_graph* graph) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (fer_node_is(node, "Conv") || fer_node_is(node, "AveragePool")) {
      FER_TRY(fold(compiler, node));
    }
  }
  return FER_OK;
}
