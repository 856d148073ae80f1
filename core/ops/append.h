/* How a cache in a state grows:
 *
 *   ferrule.Append(past, fresh, growth?, starts?)
 *
 * `fresh` has the model's order of axes, with its positions on `axis`. `past` and the result have
 * that axis first, so a longer cache begins with the bytes of a shorter one. The runtime gives the
 * result the memory of `past`, and a kernel writes only what is new. No file may name this
 * operator.
 *
 * The last two inputs come together. With them, the cache gets `growth` positions of zeros, and
 * each item of the batch then has `fresh` written at its position in `starts`. */
#ifndef FERRULE_CORE_OPS_APPEND_H_
#define FERRULE_CORE_OPS_APPEND_H_
#include "core/ops/rules.h"

enum { FER_APPEND_PAST, FER_APPEND_FRESH, FER_APPEND_GROWTH, FER_APPEND_STARTS };

/* The shape with `axis` moved to the front, and back again. */
fer_shape fer_shape_with_axis_first(const fer_shape* shape, int axis);
fer_shape fer_shape_with_axis_restored(const fer_shape* shape, int axis);

/* `fresh` is [rows, positions, width], and the cache is [length, rows, width]. */
typedef struct fer_append_geometry {
  int64_t rows;
  int64_t rows_per_item; /* of the batch */
  int64_t positions;
  int64_t width;
} fer_append_geometry;

fer_append_geometry fer_append_geometry_of(const fer_node* node, const fer_shape* fresh);

#endif
