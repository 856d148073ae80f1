/* What a program assumes of its inputs. A session starts with the usual form, and compiles another
 * program when a run first departs from it. */
#ifndef FERRULE_CORE_RUNTIME_INPUT_FORM_H_
#define FERRULE_CORE_RUNTIME_INPUT_FORM_H_

#include "core/formats/source.h"

/* All zeros is the model as it was read. */
typedef struct fer_input_form {
  /* Inputs with an initializer are inputs and not constants, and hinted sizes are not relied on. */
  bool open;
  /* Three bits for each hinted input of unknown rank: its rank, or 0 for the reader's guess. */
  uint64_t ranks;
} fer_input_form;

static inline bool fer_input_forms_equal(fer_input_form a, fer_input_form b) {
  return a.open == b.open && a.ranks == b.ranks;
}

/* Gives `rank` to all hinted inputs of unknown rank. */
fer_input_form fer_input_form_of_rank(const fer_document* document, int rank);

/* The form for a run's inputs, which have passed fer_port_check(). They may be NULL. */
fer_input_form fer_input_form_of_run(const fer_document* document, fer_input_form usual,
                                     fer_value* const* inputs);

/* The shape that a program of this form takes an input to have. */
fer_shape fer_input_form_shape(const fer_document* document, fer_input_form form, int index);

/* The port's shape, without the sizes that are only hinted. Those are all but the channels of an
 * image, and the length of a vector. */
fer_shape fer_port_binding_shape(const fer_port* port);

#endif
