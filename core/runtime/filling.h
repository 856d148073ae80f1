/* Divides a graph among devices by the memory that its nodes need. */
#ifndef FERRULE_CORE_RUNTIME_FILLING_H_
#define FERRULE_CORE_RUNTIME_FILLING_H_

#include "core/graph/attribute.h"

/* Of the nodes of an analysed graph from `first` on, takes as many as fit in `budget` bytes, less a
 * few if that leaves less data to cross over. Gives the first that is not taken, or NULL for none.
 * `weight_scale` is what a byte of weights becomes on the device. */
fer_status fer_fill_device(fer_node* first, uint64_t budget, double weight_scale,
                           fer_node** out_rest);

#endif
