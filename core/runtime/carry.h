/* The outputs of a model that feed inputs of its next run. */
#ifndef FERRULE_CORE_RUNTIME_CARRY_H_
#define FERRULE_CORE_RUNTIME_CARRY_H_
#include "core/passes/caches.h"
#include "core/runtime/config.h"
#include "core/runtime/model.h"

typedef struct fer_carry {
  int input;
  int output;
  int axis; /* on which it grows in place, or FER_NO_GROWTH; inside, that axis comes first */
} fer_carry;

typedef struct fer_carries {
  fer_carry* items; /* in the order of the inputs */
  int count;
} fer_carries;

/* Applies the config's state rules to the document's ports. Nothing grows yet. */
fer_status fer_carries_find(const fer_document* document, const fer_config* config,
                            fer_arena* arena, fer_carries* out_carries);

/* Rewrites an analysed graph so that its caches grow in place, and sets their axes. */
fer_status fer_carries_grow_in_place(fer_carries* carries, const fer_compiler* compiler,
                                     fer_module* module);

/* Each gives NULL if the port is not carried. */
const fer_carry* fer_carry_to_input(const fer_carries* carries, int input);
const fer_carry* fer_carry_from_output(const fer_carries* carries, int output);

/* Turns a shape in the model's order into the one that the program works with, and back. */
fer_shape fer_carry_inner_shape(const fer_carry* carry, const fer_shape* shape);
fer_shape fer_carry_model_shape(const fer_carry* carry, const fer_shape* shape);

#endif
