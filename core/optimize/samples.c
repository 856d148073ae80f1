/* Seeded inputs. Floats are standard normal, bytes uniform, and tokens within their table. Other
 * integers and booleans are 1, which is valid as a mask, a length and a size. */
#include <math.h>
#include <string.h>

#include "core/graph/attribute.h"
#include "core/graph/convert.h"
#include "core/optimize/trial.h"

/* SplitMix64. */
static uint64_t next_bits(uint64_t* state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31);
}

/* Above 0, and at most 1. */
static double next_fraction(uint64_t* state) {
  return (double)((next_bits(state) >> 11) + 1) * 0x1p-53;
}

static double next_normal(uint64_t* state) {
  const double radius = sqrt(-2 * log(next_fraction(state)));
  return radius * cos(2 * M_PI * next_fraction(state));
}

/* The rows of the constant table that `edge` picks from; 0 if there is none. */
static int64_t table_rows(const fer_edge* edge, int steps) {
  for (const fer_use* use = edge->uses; use != NULL; use = use->next) {
    const fer_node* node = use->node;
    const fer_tensor* table = fer_node_is(node, "Gather") ? fer_node_constant(node, 0) : NULL;
    if (table != NULL && table->shape.rank == 2 && fer_node_integer(node, "axis", 0) == 0) {
      return table->shape.dims[0];
    }
    const bool hands_on = (fer_node_is(node, "Reshape") || fer_node_is(node, "Cast")) &&
                          use == node->inputs && fer_node_output(node, 0) != NULL;
    const int64_t rows = hands_on && steps > 0 ? table_rows(node->outputs[0], steps - 1) : 0;
    if (rows > 0) {
      return rows;
    }
  }
  return 0;
}

static void fill(fer_tensor* tensor, const fer_edge* edge, uint64_t state) {
  enum { MOST_STEPS = 2 };
  const fer_dtype dtype = tensor->dtype;
  const bool is_byte = dtype == FER_INT8 || dtype == FER_UINT8;
  const uint64_t choices = is_byte ? UINT8_MAX + 1 : (uint64_t)table_rows(edge, MOST_STEPS);
  for (int64_t index = 0; index < tensor->count; index++) {
    if (dtype == FER_STRING) {
      ((fer_string*)tensor->data)[index] = (fer_string){"a", 1};
    } else if (fer_dtype_in(dtype, FER_WHOLE_DTYPES)) {
      fer_store_integer(dtype, tensor->data, index,
                        choices > 0 ? (int64_t)(next_bits(&state) % choices) : 1);
    } else {
      fer_store_double(dtype, tensor->data, index, next_normal(&state));
    }
  }
}

/* ---- Shapes ---- */

static bool has_name(const fer_port* port, int axis, const char* name) {
  return name != NULL && port->dim_names[axis] != NULL &&
         fer_text_equal(port->dim_names[axis], name);
}

/* The size that a given input has for a named dimension; negative if none has. */
static fer_dim given_size(const fer_document* document, fer_value* const* given, const char* name) {
  for (int index = 0; index < document->input_count; index++) {
    const fer_tensor* tensor = fer_as_tensor(given[index]);
    for (int axis = 0; tensor != NULL && axis < tensor->shape.rank; axis++) {
      if (has_name(&document->inputs[index], axis, name)) {
        return tensor->shape.dims[axis];
      }
    }
  }
  return -1;
}

static bool is_batch(const fer_document* document, const fer_port* port, int axis) {
  bool found = axis == 0 && !port->is_hint;
  for (int index = 0; index < document->input_count; index++) {
    found = found || has_name(&document->inputs[index], 0, port->dim_names[axis]);
  }
  return found;
}

/* A decoder's cache starts empty, so that its mask is as long as its tokens. */
static bool is_past_length(const char* name) {
  return name != NULL && fer_text_matches("past*", name) && strchr(name, '+') == NULL;
}

static fer_dim guessed_size(const fer_port* port, int rank, int axis, int guess) {
  static const struct {
    fer_dim channels;
    fer_dim middle;
    fer_dim last;
  } guesses[FER_SIZE_GUESSES] = {{3, 32, 32},   {4, 32, 32}, {1, 32, 32}, {3, 224, 224},
                                 {3, 256, 256}, {1, 1, 256}, {1, 1, 1}};
  if (is_past_length(port->dim_names[axis]) && rank > 2) {
    return 0;
  }
  if (port->is_hint ? rank >= 3 && axis == 0 : rank >= 4 && axis == 1) {
    return guesses[guess].channels;
  }
  return axis == rank - 1 ? guesses[guess].last : guesses[guess].middle;
}

static fer_status make_sample(fer_job* job, const fer_document* document, int index, int guess,
                              fer_value* const* given, fer_tensor** out_tensor) {
  enum { MOST_GUESSED_VALUES = 1 << 23 };
  const fer_port* port = &document->inputs[index];
  const fer_edge* edge = document->module->main->inputs[index];
  fer_shape shape = *fer_edge_shape(edge);
  const fer_dtype_set complex_dtypes = FER_ONLY(FER_COMPLEX64) | FER_ONLY(FER_COMPLEX128);
  if (port->type.kind != FER_KIND_TENSOR || shape.rank == FER_RANK_UNKNOWN ||
      fer_dtype_in(port->type.dtype, complex_dtypes)) {
    return fer_fail(FER_INVALID_INPUT, "input \"%.200s\" is a %s, which cannot be seeded",
                    port->name, fer_type_text(&port->type).chars);
  }
  for (int axis = 0; axis < shape.rank; axis++) {
    fer_dim* size = &shape.dims[axis];
    *size = *size >= 0 ? *size : given_size(document, given, port->dim_names[axis]);
    if (*size < 0) {
      *size = is_batch(document, port, axis) ? 1 : guessed_size(port, shape.rank, axis, guess);
    }
  }
  int64_t count = 0;
  if (!fer_shape_checked_count(&shape, &count) ||
      (count > MOST_GUESSED_VALUES && guess > 0 && !fer_shape_is_known(fer_edge_shape(edge)))) {
    return fer_fail(FER_INVALID_INPUT, "input \"%.200s\" would be too large", port->name);
  }
  FER_TRY(fer_tensor_new(job->pool, FER_FOR_TENSORS, port->type.dtype, &shape, out_tensor));
  fill(*out_tensor, edge, job->settings->seed ^ fer_hash(port->name, strlen(port->name)));
  return fer_arena_defer(&job->arena, fer_release, *out_tensor);
}

fer_status fer_make_samples(fer_job* job, const fer_document* document, int guess,
                            fer_value** out_inputs) {
  for (int index = 0; index < document->input_count; index++) {
    const fer_port* port = &document->inputs[index];
    out_inputs[index] = NULL;
    for (int original = 0; original < job->source->input_count; original++) {
      if (job->source->inputs[original].name == port->name) {
        out_inputs[index] = job->settings->inputs[original];
      }
    }
    if (out_inputs[index] != NULL) {
      const fer_type given = fer_value_type(out_inputs[index]);
      fer_port binding = *port;
      binding.is_hint = false;
      FER_TRY(fer_port_check(&binding, "input", &given));
    }
  }
  for (int index = 0; index < document->required_input_count; index++) {
    fer_tensor* tensor = NULL;
    if (out_inputs[index] == NULL) {
      FER_TRY(make_sample(job, document, index, guess, out_inputs, &tensor));
      out_inputs[index] = &tensor->value;
    }
  }
  return FER_OK;
}
