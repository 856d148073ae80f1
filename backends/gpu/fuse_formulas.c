/* Makes ferrule.Formula of arithmetic and activations on floats, where each node is the only reader
 * of the one before it. An operand that a Slice or a Split cuts from a last axis is read where it
 * lies, as in a gated linear unit. */
#include "backends/gpu/fusions.h"
#include "backends/gpu/launch.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/math/formula.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"

enum { SLICE_STARTS = 1, SLICE_AXES = 3, SLICE_STEPS, WHOLE = -1 };

typedef struct draft {
  fer_formula formula;
  fer_edge* inputs[FER_FORMULA_INPUTS];
  int input_count;
  fer_node* nodes[FER_FORMULA_STEPS];
} draft;

static fer_dim last_size(const fer_edge* edge) {
  const fer_shape* shape = fer_edge_shape(edge);
  return shape->rank > 0 ? shape->dims[shape->rank - 1] : FER_DIM_UNKNOWN;
}

static int64_t slice_start(const fer_node* slice) {
  const fer_edge* whole = fer_node_input(slice, 0);
  const int rank = fer_edge_shape(whole)->rank;
  const fer_tensor* starts = fer_node_constant(slice, SLICE_STARTS);
  const fer_tensor* steps = fer_node_constant(slice, SLICE_STEPS);
  const bool is_dense =
      fer_node_input(slice, SLICE_STEPS) == NULL ||
      (steps != NULL && steps->count == 1 && fer_load_integer(steps->dtype, steps->data, 0) == 1);
  int64_t axes[FER_MAX_RANK];
  if (!is_dense || starts == NULL || starts->count != 1 ||
      fer_constant_axes(slice, SLICE_AXES, rank, axes) != 1 || axes[0] != rank - 1) {
    return WHOLE;
  }
  const int64_t start = fer_load_integer(starts->dtype, starts->data, 0);
  return fer_clamp(start < 0 ? start + last_size(whole) : start, 0, last_size(whole));
}

static int64_t split_start(const fer_node* split, const fer_edge* part) {
  const int64_t axis = fer_node_integer(split, "axis", 0);
  int64_t start = 0;
  for (int index = 0; split->outputs[index] != part; index++) {
    if (split->outputs[index] == NULL || !fer_dim_is_known(last_size(split->outputs[index]))) {
      return WHOLE;
    }
    start += last_size(split->outputs[index]);
  }
  return axis == -1 || axis == fer_edge_shape(part)->rank - 1 ? start : WHOLE;
}

/* Where `edge` starts in the last axis of what it was cut from, if the formula can read it there.
 */
static int64_t start_of(const draft* self, const fer_node* reader, const fer_edge* edge) {
  const fer_node* slice = fer_joinable_producer(reader, edge, "Slice");
  const fer_node* cutter = slice != NULL ? slice : fer_joinable_producer(reader, edge, "Split");
  const fer_dim width = last_size(edge);
  if (cutter == NULL || !fer_dim_is_known(last_size(fer_node_input(cutter, 0))) ||
      !fer_dim_is_known(width) || width == 0 ||
      (self->formula.width != 0 && self->formula.width != width)) {
    return WHOLE;
  }
  return slice != NULL ? slice_start(slice) : split_start(cutter, edge);
}

/* Gives the input that `edge` is, or -1 if there is no room for it. */
static int take_input(draft* self, const fer_node* reader, fer_edge* edge) {
  const int64_t start = start_of(self, reader, edge);
  fer_edge* source = start != WHOLE ? fer_node_input(edge->producer, 0) : edge;
  for (int index = 0; index < self->input_count; index++) {
    if (self->inputs[index] == source && self->formula.starts[index] == start) {
      return index;
    }
  }
  if (self->input_count == FER_FORMULA_INPUTS) {
    return -1;
  }
  self->inputs[self->input_count] = source;
  self->formula.starts[self->input_count] = start;
  self->formula.width = start != WHOLE ? last_size(edge) : self->formula.width;
  return self->input_count++;
}

/* `value` is the operand that the steps so far have computed. */
static bool read_arithmetic(draft* self, const fer_node* node, const fer_edge* value,
                            fer_formula_step* out_step) {
  static const struct {
    const char* type;
    fer_step_kind kinds[2]; /* with the value on the left, and on the right */
  } rows[] = {{"Add", {FER_STEP_ADD, FER_STEP_ADD}},
              {"Mul", {FER_STEP_MULTIPLY, FER_STEP_MULTIPLY}},
              {"Sub", {FER_STEP_SUBTRACT, FER_STEP_SUBTRACT_FROM}},
              {"Div", {FER_STEP_DIVIDE, FER_STEP_DIVIDE_INTO}}};
  for (size_t row = 0; row < FER_COUNT_OF(rows); row++) {
    if (fer_node_is(node, rows[row].type)) {
      const int side = fer_node_input(node, 0) != value;
      fer_edge* other = fer_node_input(node, 1 - side);
      double number = 0;
      const bool is_number = fer_is_scalar_for(other, value, &number);
      *out_step = (fer_formula_step){
          rows[row].kinds[side], is_number ? -1 : take_input(self, node, other), (float)number, 0};
      return is_number || out_step->operand >= 0;
    }
  }
  return false;
}

static bool take_step(draft* self, fer_node* node, const fer_edge* value) {
  if (node == NULL || self->formula.step_count == FER_FORMULA_STEPS ||
      fer_node_output(node, 0) == NULL) {
    return false;
  }
  fer_formula_step* step = &self->formula.steps[self->formula.step_count];
  fer_activation activation;
  if (fer_activation_of_node(node, &activation)) {
    *step = (fer_formula_step){FER_STEP_ACTIVATION + (int32_t)activation.kind, -1, activation.alpha,
                               activation.beta};
  } else if (!read_arithmetic(self, node, value, step)) {
    return false;
  }
  self->nodes[self->formula.step_count++] = node;
  return true;
}

static fer_status fuse_from(fer_node* first) {
  draft self = {.formula.starts = {WHOLE, WHOLE, WHOLE}};
  fer_edge* value = fer_node_input(first, 0);
  take_input(&self, first, value);
  for (fer_node* node = first; take_step(&self, node, value); node = fer_joinable_reader(node)) {
    value = node->outputs[0];
  }
  const int count = self.formula.step_count;
  if (count == 0 || (count == 1 && self.formula.width == 0)) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(self.nodes[count - 1]);
  fer_edge* result = fer_build_single(&builder, "ferrule.Formula", self.inputs, self.input_count);
  fer_set_formula(&builder, fer_built(result), &self.formula);
  FER_TRY(fer_builder_replace_typed(&builder, result));
  for (int index = count - 2; index >= 0; index--) {
    fer_node_remove(self.nodes[index]);
  }
  return FER_OK;
}

fer_status fer_gpu_fuse_formulas(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  /* A removed node still leads on to the graph. */
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    const fer_edge* input = node->graph != NULL ? fer_node_input(node, 0) : NULL;
    if (input != NULL && fer_is_on_gpu(node) &&
        fer_dtype_in(fer_edge_dtype(input), FER_GPU_FLOATS)) {
      FER_TRY(fuse_from(node));
    }
  }
  return FER_OK;
}
