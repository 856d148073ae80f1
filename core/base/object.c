#include "core/base/object.h"

void* fer_retain(void* counted) {
  fer_object* object = counted;
  if (object != NULL) {
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
  }
  return counted;
}

void fer_release(void* counted) {
  fer_object* object = counted;
  if (object != NULL &&
      atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1) {
    object->destroy(object);
  }
}

bool fer_retain_if_alive(void* counted) {
  fer_object* object = counted;
  long references = atomic_load(&object->references);
  while (references > 0) {
    if (atomic_compare_exchange_weak(&object->references, &references, references + 1)) {
      return true;
    }
  }
  return false;
}
