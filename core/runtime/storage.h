/* Decides, step by step, which memory each value of a stretch lives in: the planner alone aliases.
 */
#ifndef FERRULE_CORE_RUNTIME_STORAGE_H_
#define FERRULE_CORE_RUNTIME_STORAGE_H_

#include "core/runtime/plan.h"

/* A range of memory that one or more values live in. */
typedef struct fer_storage {
  fer_home home;
  int slot;
  const void* fixed;
  fer_lifetime lifetime;
  struct fer_storage* whole; /* set once it has become a part of another */
  size_t offset_in_whole;
} fer_storage;

typedef struct fer_location {
  fer_storage* storage; /* NULL for a value that this plan does not compute */
  size_t offset;
} fer_location;

typedef struct fer_storage_map {
  const fer_stretch* stretch;
  const fer_device* device;
  fer_location* locations; /* by wire */
  fer_storage* storages;   /* by wire; only some are used */
} fer_storage_map;

fer_status fer_storage_map_init(fer_storage_map* map, const fer_stretch* stretch,
                                const fer_device* device, fer_arena* arena);

void fer_locate_fixed(fer_storage_map* map, int wire, const void* data);
void fer_locate_import(fer_storage_map* map, int wire);

/* Locates the outputs of the reshaped call at `position` in the stretch, taking up its `offers`
 * (see fer_call_context) where that is safe. Returns whether the call is still needed. */
bool fer_locate_outputs(fer_storage_map* map, int position, const fer_call* call,
                        const size_t* offers);

/* The same for a call that shares no memory with others. An output gets the bytes that `room` has
 * for its wire, if those are more than it needs. */
bool fer_locate_outputs_apart(fer_storage_map* map, int position, const fer_call* call,
                              const size_t* room);

/* A wire's location within a storage that is no part of another. */
fer_location fer_location_of(const fer_storage_map* map, int wire);

/* Gives each storage in the arena its offset. */
fer_status fer_lay_out_arena(const fer_storage_map* map, fer_arena* temporary,
                             fer_arena_layout* out_layout);

#endif
