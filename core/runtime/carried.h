/* One value of a state: what the next run reads, and the memory for what that run writes.
 *
 * A cache that grows in place has both in one store. Any other value has two, which take turns. */
#ifndef FERRULE_CORE_RUNTIME_CARRIED_H_
#define FERRULE_CORE_RUNTIME_CARRIED_H_
#include "core/runtime/carry.h"

typedef struct fer_carried {
  const fer_carry* carry;
  const fer_port* port; /* the input */
  fer_pool* host_pool;
  fer_pool* pool;   /* where it lies */
  int64_t capacity; /* the positions that a cache has room for from the start */

  /* These two are views of the stores, in the program's order of axes. They are edited in place, so
   * that a run allocates nothing, and must never reach the application. */
  fer_tensor* current;
  fer_tensor* next;
  fer_tensor* current_store;
  fer_tensor* next_store;

  bool is_guess;     /* `current` has sizes that neither the model nor the application gave */
  bool is_unchanged; /* the run passed `current` on as it is */
} fer_carried;

/* For one that has its first five members. It holds nothing until it is first advanced. */
FER_MUST_CHECK fer_status fer_carried_open(fer_carried* carried);
void fer_carried_close(fer_carried* carried);

/* Gives `next` this shape, and memory. That of a cache begins with what `current` holds. */
FER_MUST_CHECK fer_status fer_carried_prepare(fer_carried* carried, const fer_shape* shape);

/* Makes `next` hold a run's result, and checks that it can be the next run's input. */
FER_MUST_CHECK fer_status fer_carried_accept(fer_carried* carried, const fer_tensor* result);

/* Makes `next` the current value. */
void fer_carried_advance(fer_carried* carried);

/* Forgets a cache's positions from `length` on. */
void fer_carried_cut(fer_carried* carried, int64_t length);

/* Copies in and out, in the model's order of axes. The copy is on the host. */
FER_MUST_CHECK fer_status fer_carried_write(fer_carried* carried, const fer_tensor* tensor);
FER_MUST_CHECK fer_status fer_carried_read(const fer_carried* carried, fer_tensor** out_tensor);

static inline bool fer_carried_grows(const fer_carried* carried) {
  return carried->carry->axis != FER_NO_GROWTH;
}

#endif
