/* The rewrites for the caches of decoders. */
#ifndef FERRULE_CORE_PASSES_CACHES_H_
#define FERRULE_CORE_PASSES_CACHES_H_
#include "core/passes/passes.h"

enum { FER_NO_GROWTH = -1 };

/* If an output of the analysed main graph is one of its inputs with more at the end of an axis, has
 * a ferrule.Append make it, and gives that axis. Both ports then have the axis first. Otherwise it
 * gives FER_NO_GROWTH. */
fer_status fer_grow_cache_in_place(const fer_compiler* compiler, fer_graph* graph, int input,
                                   int output, int* out_axis);

/* Has attention read its keys and values where they lie. It follows fer_fuse_attention(). */
fer_status fer_read_caches_in_place(const fer_compiler* compiler, fer_graph* graph);

#endif
