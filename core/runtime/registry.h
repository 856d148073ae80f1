/* Custom operators by type. Thread-safe.
 *
 * A session takes a snapshot, so that what is registered later does not change it. */
#ifndef FERRULE_CORE_RUNTIME_REGISTRY_H_
#define FERRULE_CORE_RUNTIME_REGISTRY_H_

#include "core/ops/op.h"

typedef struct fer_registry fer_registry; /* counted */

FER_MUST_CHECK fer_status fer_registry_new(fer_pool* pool, fer_registry** out_registry);

/* An empty arena of the registry's pool, in which to define an operator. */
fer_arena fer_registry_make_arena(const fer_registry* registry);

/* Adds `op`, which hides any earlier one of its type. On success the registry takes over `*arena`,
 * which holds all that `op` needs, and leaves it empty. */
FER_MUST_CHECK fer_status fer_registry_insert(fer_registry* registry, const fer_op* op,
                                              fer_arena* arena);

/* A new reference to a registry that never changes, with the operators that `registry` has now; it
 * keeps them alive. It is the same pointer until something is registered, so pointers tell whether
 * two sessions have the same operators. NULL for NULL, or if there are none. Allocates nothing. */
fer_registry* fer_registry_snapshot(fer_registry* registry);

/* NULL if there is no such operator, or `snapshot` is NULL. */
const fer_op* fer_registry_find(const fer_registry* snapshot, const char* type);

#endif
