#include <inttypes.h>

#include "core/ops/ncnn/layer.h"
#include "core/optimize/preparation.h"
#include "core/runtime/input_form.h"

/* From this version of the file format on, an initializer need not be an input. */
enum { FIRST_IR_WITH_CONSTANTS = 4 };

/* Old exporters list all the weights as inputs. Fewer are there for the application to feed. */
enum { FEWEST_LISTED_WEIGHTS = 8 };

/* ---- Shapes ---- */

/* Returns whether any dimension has that name. */
static bool fix_dimension(fer_document* document, const char* name, fer_dim size) {
  bool found = false;
  for (int index = 0; index < document->required_input_count; index++) {
    fer_port* port = &document->inputs[index];
    for (int axis = 0; axis < port->type.shape.rank; axis++) {
      if (port->dim_names[axis] != NULL && fer_text_equal(port->dim_names[axis], name)) {
        port->type.shape.dims[axis] = size;
        found = true;
      }
    }
  }
  return found;
}

static fer_status check_shape(const fer_port* port, const fer_shape* shape) {
  fer_type type = port->type;
  type.shape = *shape;
  if (type.kind != FER_KIND_TENSOR) {
    return fer_fail(FER_INVALID_INPUT, "input \"%.200s\" is a %s, and has no shape", port->name,
                    fer_type_text(&port->type).chars);
  }
  if (port->is_hint && (fer_shape_count(shape) == 0 || fer_shape_count(shape) > INT32_MAX)) {
    return fer_fail(FER_INVALID_INPUT,
                    "input \"%.200s\": an ncnn blob has 1 to 2^31 values, not %s", port->name,
                    fer_shape_text(shape).chars);
  }
  const fer_status status = fer_port_check(port, "the shape of input", &type);
  const bool has_batch = port->is_hint && shape->rank > 1 && shape->dims[0] == 1 &&
                         shape->rank == port->type.shape.rank + 1;
  for (int axis = 1; status != FER_OK && has_batch && axis < shape->rank; axis++) {
    fer_text_append(fer_error_current()->message, FER_MESSAGE_CAPACITY, "%s%" PRId64,
                    axis == 1 ? ", so write " : "x", shape->dims[axis]);
  }
  return status;
}

/* The shapes that layers remember in parameter 30 would no longer hold. */
static fer_status declare_in_layer(fer_node* input, const fer_shape* shape) {
  enum { SHAPE_HINTS = 30 };
  static const struct {
    char letter;
    int id;
  } axes[] = {{'w', 0}, {'h', 1}, {'d', 11}, {'c', 2}};
  fer_builder builder = fer_builder_before(input);
  for (size_t index = 0; index < FER_COUNT_OF(axes); index++) {
    const int axis = fer_ncnn_axis_named(axes[index].letter, shape->rank);
    const char* parameter = fer_parameter_name(axes[index].id);
    fer_node_remove_attribute(input, parameter);
    if (axis >= 0) {
      fer_set_integer(&builder, input, parameter, shape->dims[axis]);
    }
  }
  for (fer_node* node = input->graph->first; node != NULL; node = node->next) {
    fer_node_remove_attribute(node, fer_parameter_name(SHAPE_HINTS));
  }
  return builder.status;
}

static int input_named(const fer_document* document, const char* name) {
  for (int index = 0; index < document->required_input_count; index++) {
    if (fer_text_equal(document->inputs[index].name, name)) {
      return index;
    }
  }
  return -1;
}

static fer_status fail_for_name(const fer_document* document, const char* name) {
  fer_text inputs = {""};
  for (int index = 0; index < document->required_input_count; index++) {
    fer_text_append(inputs.chars, sizeof inputs.chars, " \"%s\"", document->inputs[index].name);
  }
  return fer_fail(FER_INVALID_INPUT,
                  "a shape is given for \"%.200s\", which is neither an input nor, with one size, "
                  "a dimension; the inputs are%s",
                  name, inputs.chars);
}

/* An input's shape also settles the dimensions of other inputs that have the same names. */
static fer_status fix_named_dimensions(const fer_job* job, fer_document* document,
                                       const fer_input_shape_entry* entry) {
  const int index = input_named(document, entry->input);
  if (index < 0) {
    return entry->shape.rank == 1 && fix_dimension(document, entry->input, entry->shape.dims[0])
               ? FER_OK
               : fail_for_name(document, entry->input);
  }
  const fer_port* port = &job->source->inputs[index];
  FER_TRY(check_shape(port, &entry->shape));
  for (int axis = 0; axis < port->type.shape.rank; axis++) {
    if (port->dim_names[axis] != NULL) {
      fix_dimension(document, port->dim_names[axis], entry->shape.dims[axis]);
    }
  }
  return FER_OK;
}

/* A given input shows the rank of an ncnn Input that declares none, or that its sizes vary. */
static void learn_from_given(const fer_tensor* given, fer_port* port) {
  if (given == NULL || !port->is_hint) {
    return;
  }
  if (port->type.shape.rank == FER_RANK_UNKNOWN) {
    port->type.shape = fer_shape_of_rank(given->shape.rank);
  } else if (fer_shapes_conflict(&given->shape, &port->type.shape)) {
    port->type.shape = fer_port_binding_shape(port);
  }
}

static fer_status fix_shapes(const fer_job* job, fer_document* document) {
  const fer_optimize_settings* settings = job->settings;
  fer_edge** edges = document->module->main->inputs;
  for (int index = 0; index < document->required_input_count; index++) {
    learn_from_given(fer_as_tensor(settings->inputs[index]), &document->inputs[index]);
  }
  for (size_t entry = 0; entry < settings->shape_count; entry++) {
    FER_TRY(fix_named_dimensions(job, document, &settings->shapes[entry]));
  }
  for (size_t entry = 0; entry < settings->shape_count; entry++) {
    const fer_shape* shape = &settings->shapes[entry].shape;
    const int index = input_named(document, settings->shapes[entry].input);
    if (index >= 0) {
      document->inputs[index].type.shape = *shape;
      FER_TRY(job->reads_ncnn ? declare_in_layer(edges[index]->uses->node, shape) : FER_OK);
    }
  }
  for (int index = 0; index < document->required_input_count; index++) {
    const fer_port* port = &document->inputs[index];
    if (!fer_shape_within_limits(&port->type.shape)) {
      return fer_fail(FER_INVALID_INPUT, "input \"%.200s\": the shape %s has too many values",
                      port->name, fer_shape_text(&port->type.shape).chars);
    }
    if (port->type.shape.rank != FER_RANK_UNKNOWN) {
      edges[index]->fact.type.shape = port->type.shape;
    }
  }
  return FER_OK;
}

/* ---- Inputs with a default ---- */

static bool is_weight_of(const fer_use* use) {
  static const char* const layers[] = {"Conv*", "Gemm", "MatMul", "*Normalization",
                                       "PRelu", "LSTM", "GRU",    "RNN"};
  const bool is_first = use->node != NULL && use == use->node->inputs;
  for (size_t index = 0; use->node != NULL && !is_first && index < FER_COUNT_OF(layers); index++) {
    if (fer_text_matches(layers[index], use->node->type)) {
      return true;
    }
  }
  return is_first && (fer_node_is(use->node, "Gather") || fer_node_is(use->node, "Transpose"));
}

static bool becomes_constant(const fer_job* job, const fer_edge* edge) {
  const fer_document* source = job->source;
  if (source->ir_version < FIRST_IR_WITH_CONSTANTS ||
      source->input_count - source->required_input_count >= FEWEST_LISTED_WEIGHTS) {
    return true;
  }
  const bool shrinks = job->settings->float16 || job->settings->weights != FER_STORE_AS_IS;
  for (const fer_use* use = edge->uses; use != NULL && shrinks; use = use->next) {
    if (is_weight_of(use)) {
      return true;
    }
  }
  return false;
}

fer_status fer_fix_inputs(fer_job* job, fer_document* document) {
  FER_TRY(fix_shapes(job, document));
  fer_graph* graph = document->module->main;
  int kept = document->required_input_count;
  for (int index = kept; index < document->input_count; index++) {
    if (job->settings->inputs[index] == NULL && becomes_constant(job, graph->inputs[index])) {
      fer_edge_make_constant(graph->inputs[index], document->inputs[index].initializer);
    } else {
      document->inputs[kept] = document->inputs[index];
      graph->inputs[kept++] = graph->inputs[index];
    }
  }
  document->input_count = kept;
  graph->input_count = kept;
  fer_prune(document->module);
  return FER_OK;
}
