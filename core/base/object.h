/* Reference counting for everything that can become a handle. */
#ifndef FERRULE_CORE_BASE_OBJECT_H_
#define FERRULE_CORE_BASE_OBJECT_H_

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* The first member of every counted struct. */
typedef struct fer_object {
  atomic_long references;
  void (*destroy)(void* self);
} fer_object;

static inline void fer_object_init(fer_object* object, void (*destroy)(void* self)) {
  atomic_init(&object->references, 1);
  object->destroy = destroy;
}

/* Adds a reference to a struct that starts with a fer_object, and returns it. NULL is ignored. */
void* fer_retain(void* counted);

/* Drops a reference, from any thread. NULL is ignored. */
void fer_release(void* counted);

/* For lists that hold no reference: adds one unless the object is already being destroyed. */
bool fer_retain_if_alive(void* counted);

#endif
