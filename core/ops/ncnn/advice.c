/* People who come from other frameworks declare an Input with a batch axis. The extra axis shows
 * only later, as a blob of the wrong size, so the error there points back to the declaration. */
#include <inttypes.h>

#include "core/ops/ncnn/layer.h"

enum { MOST_NAMED = 3 };

/* The parameters of an Input of the last `rank` axes of `shape`. */
static fer_text declaration_of(const fer_shape* shape, int rank) {
  static const struct {
    char letter;
    int id;
  } axes[] = {{'w', 0}, {'h', 1}, {'d', 11}, {'c', 2}};
  fer_text text = {""};
  for (size_t index = 0; index < FER_COUNT_OF(axes); index++) {
    const int axis = fer_ncnn_axis_named(axes[index].letter, rank);
    if (axis >= 0) {
      fer_text_append(text.chars, sizeof text.chars, "%s%d=%" PRId64, index > 0 ? " " : "",
                      axes[index].id, shape->dims[shape->rank - rank + axis]);
    }
  }
  return text;
}

/* An Input is lowered to an Unsqueeze of the model's input. */
static bool declares_batch_axis(const fer_node* node) {
  const fer_edge* input = fer_node_is(node, "Unsqueeze") ? fer_node_input(node, 0) : NULL;
  if (input == NULL || input->producer != NULL || input->constant != NULL) {
    return false;
  }
  const fer_shape* shape = fer_edge_shape(input);
  return shape->rank > 1 && shape->rank <= FER_NCNN_MAX_RANK && shape->dims[0] == 1 &&
         fer_shape_is_known(shape);
}

static void advise_on(const fer_node* input) {
  const fer_edge* blob = fer_node_input(input, 0);
  const fer_shape* shape = fer_edge_shape(blob);
  fer_text_append(fer_error_current()->message, FER_MESSAGE_CAPACITY,
                  ". That shape follows from Input \"%.100s\" on line %d, which is declared `%s`. "
                  "ncnn has no batch axis, so if that is one, the line should be "
                  "`Input %.100s 0 1 %.100s %s`",
                  input->name, fer_node_line(input), declaration_of(shape, shape->rank).chars,
                  input->name, blob->name, declaration_of(shape, shape->rank - 1).chars);
}

static bool gives_any(const fer_node* node, const bool* marked) {
  for (int index = 0; index < node->output_count; index++) {
    if (node->outputs[index] != NULL && marked[node->outputs[index]->id]) {
      return true;
    }
  }
  return false;
}

void fer_advise_on_batch_axes(const fer_node* node, const fer_edge* blob) {
  const fer_module* module = node->graph->module;
  const fer_error error = *fer_error_current();
  bool* marked = NULL;
  if (fer_allocate(module->pool, module->edge_count, FER_FOR_SCRATCH, (void*)&marked) != FER_OK) {
    *fer_error_current() = error;
    return;
  }
  marked[blob->id] = true;
  int named = 0;
  for (node = node->previous; node != NULL && named < MOST_NAMED; node = node->previous) {
    /* What an InnerProduct gives has the same shape whatever it takes. */
    if (!gives_any(node, marked) || fer_node_is(node, "Gemm") ||
        fer_node_is(node, "ferrule.MatMul")) {
      continue;
    }
    for (int index = 0; index < node->input_count; index++) {
      if (node->inputs[index].edge != NULL) {
        marked[node->inputs[index].edge->id] = true;
      }
    }
    if (declares_batch_axis(node)) {
      advise_on(node);
      named++;
    }
  }
  fer_text_make_utf8(fer_error_current()->message);
  fer_free(marked);
}
