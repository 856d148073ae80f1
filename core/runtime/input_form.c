#include "core/runtime/input_form.h"

enum { RANK_BITS = 3, RANK_MASK = (1 << RANK_BITS) - 1 };

static bool has_open_rank(const fer_port* port) {
  return port->is_hint && port->type.shape.rank == FER_RANK_UNKNOWN;
}

static const fer_shape* shape_as_read(const fer_document* document, int index) {
  return fer_edge_shape(document->module->main->inputs[index]);
}

static void set_rank(const fer_document* document, int index, int rank, fer_input_form* form) {
  const uint64_t code = rank == shape_as_read(document, index)->rank ? 0 : (uint64_t)rank;
  form->ranks &= ~((uint64_t)RANK_MASK << (RANK_BITS * index));
  form->ranks |= code << (RANK_BITS * index);
}

fer_input_form fer_input_form_of_rank(const fer_document* document, int rank) {
  fer_input_form form = {0};
  for (int index = 0; index < document->input_count; index++) {
    if (has_open_rank(&document->inputs[index])) {
      set_rank(document, index, rank, &form);
    }
  }
  return form;
}

fer_input_form fer_input_form_of_run(const fer_document* document, fer_input_form usual,
                                     fer_value* const* inputs) {
  fer_input_form form = usual;
  for (int index = 0; index < document->input_count; index++) {
    const fer_port* port = &document->inputs[index];
    const fer_tensor* hinted = port->is_hint ? fer_as_tensor(inputs[index]) : NULL;
    if (hinted != NULL && has_open_rank(port)) {
      set_rank(document, index, hinted->shape.rank, &form);
    }
    form.open = form.open || (inputs[index] != NULL && port->initializer != NULL) ||
                (hinted != NULL && fer_shapes_conflict(&hinted->shape, &port->type.shape));
  }
  return form;
}

fer_shape fer_input_form_shape(const fer_document* document, fer_input_form form, int index) {
  const fer_port* port = &document->inputs[index];
  if (has_open_rank(port)) {
    const int rank = (int)(form.ranks >> (RANK_BITS * index)) & RANK_MASK;
    return rank != 0 ? fer_shape_of_rank(rank) : *shape_as_read(document, index);
  }
  return form.open && port->is_hint ? fer_port_binding_shape(port)
                                    : *shape_as_read(document, index);
}

fer_shape fer_port_binding_shape(const fer_port* port) {
  fer_shape shape = port->type.shape;
  for (int axis = shape.rank == 2 ? 0 : 1; port->is_hint && axis < shape.rank; axis++) {
    shape.dims[axis] = FER_DIM_UNKNOWN;
  }
  return shape;
}
