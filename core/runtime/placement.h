/* Gives each node its place, by a session's options. */
#ifndef FERRULE_CORE_RUNTIME_PLACEMENT_H_
#define FERRULE_CORE_RUNTIME_PLACEMENT_H_

#include "core/runtime/config.h"

/* The devices that a program uses. The host is always the first. */
typedef struct fer_sites {
  fer_site* items;
  size_t count;
  struct fer_placer* placer;
} fer_sites;

/* Places every node of a module that has not been analysed yet, so that rules see the names and
 * operators of the file. The nodes that later replace one inherit its place. `config` names its
 * host pool. The sites live in `arena`, which must outlive the module. */
fer_status fer_place_nodes(fer_module* module, const fer_config* config, fer_arena* arena,
                           fer_sites* out_sites);

/* Applies the device rules that have no pattern, once the module is analysed. */
fer_status fer_place_by_memory(const fer_module* module, const fer_sites* sites);

#endif
