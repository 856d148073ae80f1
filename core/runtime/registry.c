#include "core/runtime/registry.h"

#include "core/base/fork.h"

/* Lookup and release both walk the chain of snapshots. */
enum { MAX_OPERATORS = 4096 };

/* A snapshot is one operator and the snapshot before it. A registry has no operator of its own, and
 * points to its newest snapshot. */
struct fer_registry {
  fer_object object;
  fer_arena arena;
  const fer_op* op;
  fer_fork_guard guard;
  fer_mutex lock; /* guards a registry's `rest` and `count` */
  fer_registry* rest;
  int count;
};

static void destroy_registry(void* self) {
  fer_registry* registry = self;
  fer_registry* rest = registry->rest;
  fer_arena_clear(&registry->arena);
  fer_guarded_mutex_destroy(&registry->guard);
  fer_free(registry);
  fer_release(rest);
}

fer_status fer_registry_new(fer_pool* pool, fer_registry** out_registry) {
  fer_registry* registry = NULL;
  FER_TRY(fer_allocate(pool, sizeof(*registry), FER_FOR_GRAPH, (void*)&registry));
  fer_object_init(&registry->object, destroy_registry);
  fer_guarded_mutex_init(&registry->lock, &registry->guard);
  registry->arena = fer_arena_make(pool, FER_FOR_GRAPH);
  *out_registry = registry;
  return FER_OK;
}

fer_arena fer_registry_make_arena(const fer_registry* registry) {
  return fer_arena_make(registry->arena.pool, FER_FOR_GRAPH);
}

fer_status fer_registry_insert(fer_registry* registry, const fer_op* op, fer_arena* arena) {
  fer_registry* snapshot = NULL;
  FER_TRY(fer_registry_new(registry->arena.pool, &snapshot));
  fer_mutex_lock(&registry->lock);
  const bool has_room = registry->count < MAX_OPERATORS;
  if (has_room) {
    snapshot->op = op;
    snapshot->arena = *arena;
    snapshot->rest = registry->rest;
    registry->rest = snapshot;
    registry->count++;
  }
  fer_mutex_unlock(&registry->lock);
  if (!has_room) {
    fer_release(snapshot);
    return fer_fail(FER_INVALID_ARGUMENT, "a registry takes at most %d operators", MAX_OPERATORS);
  }
  *arena = fer_registry_make_arena(registry);
  return FER_OK;
}

fer_registry* fer_registry_snapshot(fer_registry* registry) {
  if (registry == NULL || registry->op != NULL) {
    return fer_retain(registry);
  }
  fer_mutex_lock(&registry->lock);
  fer_registry* snapshot = fer_retain(registry->rest);
  fer_mutex_unlock(&registry->lock);
  return snapshot;
}

const fer_op* fer_registry_find(const fer_registry* snapshot, const char* type) {
  for (; snapshot != NULL; snapshot = snapshot->rest) {
    if (snapshot->op != NULL && fer_text_equal(snapshot->op->type, type)) {
      return snapshot->op;
    }
  }
  return NULL;
}
