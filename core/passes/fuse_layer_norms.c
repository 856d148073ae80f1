/* Finds LayerNormalization and RMSNormalization where a model spells them out:
 *
 *   d / sqrt(mean(d * d) + epsilon) [* scale [+ bias]]    with d = x - mean(x), or d = x
 *   x * k + (bias - mean(x) * k)                          with k = scale / sqrt(...), from Keras
 *
 * Both means must keep their axes, which must be the same trailing ones. Epsilon must be a scalar.
 * A scale or a bias is taken in only if it is a constant that does not enlarge x. float64 is left
 * alone, since the operators' epsilon is a float. */
#include "core/passes/arithmetic.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"
#include "core/passes/targets.h"

typedef struct norm {
  fer_edge* x;
  fer_edge* mean;    /* NULL for RMSNormalization */
  fer_edge* squared; /* d, whose squares are averaged */
  int axis;          /* negative */
  double epsilon;
  fer_edge* scale;
  fer_edge* bias;
} norm;

/* The first of the trailing axes that `mean` averages, counted from the end; else 0. */
static int trailing_axis(const fer_node* mean) {
  if (mean == NULL || fer_node_integer(mean, "keepdims", 1) == 0) {
    return 0;
  }
  const int rank = fer_edge_shape(fer_node_input(mean, 0))->rank;
  const fer_tensor* given = fer_node_constant(mean, 1);
  if (rank == FER_RANK_UNKNOWN) {
    return given != NULL && given->count == 1 && *(const int64_t*)given->data == -1 ? -1 : 0;
  }
  int64_t axes[FER_MAX_RANK];
  const int count = fer_constant_axes(mean, 1, rank, axes);
  for (int i = 0; i < count; i++) {
    if (axes[i] < rank - count) {
      return 0;
    }
  }
  return count > 0 ? -count : 0;
}

static void match_centring(const fer_node* root, norm* found) {
  found->x = found->squared;
  const fer_node* difference = fer_joinable_producer(root, found->squared, "Sub");
  if (difference == NULL) {
    return;
  }
  fer_edge* x = fer_node_input(difference, 0);
  const fer_node* mean = fer_joinable_producer(root, fer_node_input(difference, 1), "ReduceMean");
  if (trailing_axis(mean) == found->axis && fer_node_input(mean, 0) == x) {
    found->x = x;
    found->mean = mean->outputs[0];
  }
}

/* mean(d * d) + epsilon */
static bool match_variance(const fer_node* root, const fer_edge* edge, norm* found) {
  const fer_node* sum = fer_joinable_producer(root, edge, "Add");
  if (sum == NULL) {
    return false;
  }
  const int first = fer_node_constant(sum, 0) != NULL ? 1 : 0;
  const fer_node* mean = fer_joinable_producer(root, fer_node_input(sum, first), "ReduceMean");
  found->axis = trailing_axis(mean);
  if (found->axis == 0) {
    return false;
  }
  const fer_node* square = fer_joinable_producer(root, fer_node_input(mean, 0), "Mul");
  if (square == NULL || fer_node_input(square, 0) != fer_node_input(square, 1)) {
    return false;
  }
  found->squared = fer_node_input(square, 0);
  match_centring(root, found);
  return fer_is_scalar_for(fer_node_input(sum, 1 - first), found->x, &found->epsilon);
}

static bool match_deviation(const fer_node* root, const fer_edge* edge, norm* found) {
  const fer_node* square_root = fer_joinable_producer(root, edge, "Sqrt");
  return square_root != NULL && match_variance(root, fer_node_input(square_root, 0), found);
}

static bool input_is(const fer_node* node, int index, double wanted) {
  double value = 0;
  return node != NULL &&
         fer_is_scalar_for(fer_node_input(node, index), fer_node_input(node, 1 - index), &value) &&
         value == wanted;
}

static bool match_inverse_deviation(const fer_node* root, const fer_edge* edge, norm* found) {
  if (fer_joinable_producer(root, edge, "Reciprocal") != NULL) {
    return match_deviation(root, fer_node_input(edge->producer, 0), found);
  }
  if (input_is(fer_joinable_producer(root, edge, "Div"), 0, 1)) {
    return match_deviation(root, fer_node_input(edge->producer, 1), found);
  }
  return input_is(fer_joinable_producer(root, edge, "Pow"), 1, -0.5) &&
         match_variance(root, fer_node_input(edge->producer, 0), found);
}

/* Whether `edge` is x - mean, or x where there is no mean. */
static bool is_centred(const fer_node* root, const fer_edge* edge, const norm* found) {
  const fer_node* difference = fer_joinable_producer(root, edge, "Sub");
  return edge == found->squared ||
         (difference != NULL && fer_node_input(difference, 0) == found->x &&
          fer_node_input(difference, 1) == found->mean);
}

static bool match_quotient(const fer_node* root, norm* found) {
  for (int index = 0; index < 2; index++) {
    *found = (norm){0};
    const fer_edge* other = fer_node_input(root, 1 - index);
    const bool matches = fer_node_is(root, "Div")
                             ? index == 0 && match_deviation(root, other, found)
                             : match_inverse_deviation(root, other, found);
    if (matches && is_centred(root, fer_node_input(root, index), found)) {
      return true;
    }
  }
  return false;
}

static bool is_parameter(const fer_edge* edge, const norm* found) {
  return edge->constant != NULL && fer_never_enlarges(edge, found->x);
}

/* Takes in the scale and bias that follow `last`, and returns the norm's new last node. */
static fer_node* take_parameters(fer_node* last, norm* found) {
  fer_edge* constant = NULL;
  fer_node* next = fer_reader_with_constant(last, "Mul", &constant);
  if (next == NULL || !is_parameter(constant, found)) {
    return last;
  }
  found->scale = constant;
  last = next;
  next = fer_reader_with_constant(last, "Add", &constant);
  if (next == NULL || found->mean == NULL || !is_parameter(constant, found)) {
    return last;
  }
  found->bias = constant;
  return next;
}

/* k = scale / deviation, where a scale of ones has been dropped. */
static bool match_keras_factor(const fer_node* root, const fer_edge* k, norm* found) {
  *found = (norm){0};
  const fer_node* product = fer_joinable_producer(root, k, "Mul");
  if (product == NULL) {
    return match_inverse_deviation(root, k, found);
  }
  const int first = fer_node_constant(product, 0) != NULL ? 1 : 0;
  found->scale = fer_node_input(product, 1 - first);
  return match_inverse_deviation(root, fer_node_input(product, first), found) &&
         is_parameter(found->scale, found);
}

static bool multiplies(const fer_node* product, const fer_edge* a, const fer_edge* b) {
  return product != NULL && (fer_node_input(product, 0) == a || fer_node_input(product, 1) == a) &&
         fer_other_operand(product, a) == b;
}

static bool match_keras(const fer_node* root, norm* found) {
  const int first = fer_joinable_producer(root, fer_node_input(root, 0), "Mul") != NULL ? 0 : 1;
  const fer_node* scaled = fer_joinable_producer(root, fer_node_input(root, first), "Mul");
  const fer_node* offset = fer_joinable_producer(root, fer_node_input(root, 1 - first), "Sub");
  for (int index = 0; index < 2 && scaled != NULL && offset != NULL; index++) {
    const fer_edge* k = fer_node_input(scaled, index);
    if (match_keras_factor(root, k, found) && found->mean != NULL &&
        multiplies(scaled, k, found->x) &&
        multiplies(fer_joinable_producer(root, fer_node_input(offset, 1), "Mul"), k, found->mean)) {
      found->bias = fer_node_input(offset, 0);
      return is_parameter(found->bias, found);
    }
  }
  return false;
}

static const char* type_of(const norm* found) {
  return found->mean != NULL ? "LayerNormalization" : "RMSNormalization";
}

static fer_status replace(fer_node* last, const norm* found) {
  fer_builder builder = fer_builder_before(last);
  fer_edge* inputs[] = {found->x, found->scale, found->bias};
  if (found->scale == NULL) {
    inputs[1] = fer_build_scalar(&builder, fer_edge_dtype(found->x), 1);
  }
  fer_edge* result =
      fer_build_single(&builder, type_of(found), inputs, found->bias != NULL ? 3 : 2);
  fer_set_integer(&builder, fer_built(result), "axis", found->axis);
  fer_set_float(&builder, fer_built(result), "epsilon", (float)found->epsilon);
  return fer_builder_replace_typed(&builder, result);
}

static bool is_candidate(const fer_node* node, const char* type) {
  return fer_node_is(node, type) &&
         fer_dtype_in(fer_edge_dtype(node->outputs[0]), FER_ONLY(FER_FLOAT32) | FER_HALVES);
}

fer_status fer_fuse_layer_norms(const fer_compiler* compiler, fer_graph* graph) {
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    norm found;
    if ((is_candidate(node, "Div") || is_candidate(node, "Mul")) && match_quotient(node, &found) &&
        fer_may_build(compiler, type_of(&found))) {
      fer_node* last = take_parameters(node, &found);
      FER_TRY(replace(last, &found));
    } else if (is_candidate(node, "Add") && match_keras(node, &found) &&
               fer_may_build(compiler, type_of(&found))) {
      FER_TRY(replace(node, &found));
    }
  }
  return FER_OK;
}
