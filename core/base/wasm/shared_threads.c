/* The host runs one session at a time, and a worker is costly. So the linker sends
 * fer_threads_new() here, where all sessions with the same number of threads get the same pool of
 * them. */
#include "core/base/threads.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
fer_status __real_fer_threads_new(fer_pool* pool, int count, fer_threads** out_threads);

static fer_threads* by_count[FER_MAX_THREADS + 1];

/* Frees the workers of the pools that no session has any more, but for that of `kept` threads. */
static void drop_unused(int kept) {
  for (int count = 0; count <= FER_MAX_THREADS; count++) {
    fer_object* object = (fer_object*)by_count[count];
    if (count != kept && object != NULL && atomic_load(&object->references) == 1) {
      fer_release(object);
      by_count[count] = NULL;
    }
  }
}

static fer_status create(int count) {
  fer_pool* pool = NULL;
  FER_TRY(fer_pool_new(NULL, 0, &pool));
  const fer_status status = __real_fer_threads_new(pool, count, &by_count[count]);
  fer_release(pool);
  return status;
}

fer_status __wrap_fer_threads_new(fer_pool* pool, int count, fer_threads** out_threads) {
  if (count <= 1 || count > FER_MAX_THREADS) {
    return __real_fer_threads_new(pool, count, out_threads);
  }
  drop_unused(count);
  if (by_count[count] == NULL) {
    FER_TRY(create(count));
  }
  *out_threads = fer_retain(by_count[count]);
  return FER_OK;
}
// NOLINTEND(bugprone-reserved-identifier)
