/* A list of values that a node may give in one of several attributes, each of another type. */
#ifndef FERRULE_CORE_OPS_COLUMN_H_
#define FERRULE_CORE_OPS_COLUMN_H_

#include "core/graph/attribute.h"

typedef struct fer_column {
  fer_dtype dtype; /* FER_NO_DTYPE if there is none */
  int64_t count;
  const void* data;
} fer_column;

/* The one attribute that is named `prefix`, or that and a suffix that names a type, such as
 * "_int64s" or "_as_tensor". Empty lists count as absent. Fails if there are several. */
FER_MUST_CHECK fer_status fer_node_column(const fer_node* node, const char* prefix,
                                          fer_column* out_column);

/* The same, but fails if there is none, too. */
FER_MUST_CHECK fer_status fer_node_required_column(const fer_node* node, const char* prefix,
                                                   fer_column* out_column);

/* An attribute's values; for NULL, none. */
fer_column fer_column_of(const fer_attribute* attribute);

/* Fails unless a list that `what` names has `wanted` items, or is optional and has none. */
FER_MUST_CHECK fer_status fer_require_length(const fer_node* node, const char* what, int64_t count,
                                             int64_t wanted, bool optional);

#endif
