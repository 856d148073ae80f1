/* Copying graphs: a model's into a session's module, or a body into the place of its call. */
#ifndef FERRULE_CORE_GRAPH_COPY_H_
#define FERRULE_CORE_GRAPH_COPY_H_

#include "core/graph/attribute.h"

/* Copies `source` and its subgraphs into `module`. Names, attribute values and constant tensors
 * are shared, so the source's module must outlive the copy. */
FER_MUST_CHECK fer_status fer_graph_copy(fer_module* module, const fer_graph* source,
                                         fer_graph** out_graph);

/* Moves the nodes of `body`, a graph of the same module, in before `node`, and removes `node`.
 * The body's inputs become `arguments` (omitted ones past `argument_count`), and the node's outputs
 * become the body's. Moved nodes that have no place yet take the node's. */
FER_MUST_CHECK fer_status fer_node_inline(fer_node* node, fer_graph* body, const fer_use* arguments,
                                          int argument_count);

#endif
