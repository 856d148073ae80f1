/* Finds the position of a string or a number in a column. */
#ifndef FERRULE_BACKENDS_CPU_LOOKUP_H_
#define FERRULE_BACKENDS_CPU_LOOKUP_H_

#include "core/ops/column.h"

typedef struct fer_lookup {
  fer_table table;
  fer_dtype dtype;
  const struct fer_lookup_key* keys;
} fer_lookup;

/* Of equal values the last is found. NaN equals NaN, and -0 equals 0. */
FER_MUST_CHECK fer_status fer_lookup_build(fer_arena* arena, fer_column column,
                                           fer_lookup* out_lookup);

/* Gives -1 if element `index` of `data` is absent. It is a string only if the column holds strings,
 * and a number is first cast to an integer if the column holds integers. */
int64_t fer_lookup_find(const fer_lookup* lookup, fer_dtype dtype, const void* data, int64_t index);

#endif
