/* Gives each node its place, by a session's options. */
#ifndef FERRULE_CORE_RUNTIME_PLACEMENT_H_
#define FERRULE_CORE_RUNTIME_PLACEMENT_H_

#include "core/runtime/config.h"

/* Places every node of a module that has not been analysed yet, so that rules see the names and
 * operators of the file. The nodes that later replace one inherit its place. `config` must outlive
 * the module, and name its default device. */
fer_status fer_place_nodes(fer_module* module, const fer_config* config);

/* The kernel for an analysed node in its place, or NULL. */
const fer_kernel* fer_kernel_for(const fer_node* node);

#endif
