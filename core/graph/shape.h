/* Shapes and types, symbolic or concrete. */
#ifndef FERRULE_CORE_GRAPH_SHAPE_H_
#define FERRULE_CORE_GRAPH_SHAPE_H_

#include "core/base/text.h"
#include "core/graph/dim.h"
#include "core/graph/dtype.h"

enum { FER_MAX_RANK = 16, FER_RANK_UNKNOWN = -1 };

/* No dimension, and no product of a shape's non-zero dimensions, may pass this. */
#define FER_MAX_ELEMENTS ((int64_t)1 << 40)

typedef struct fer_shape {
  int rank; /* or FER_RANK_UNKNOWN */
  fer_dim dims[FER_MAX_RANK];
} fer_shape;

/* FER_SHAPE(batch, 3) is a fer_shape of rank 2. */
#define FER_SHAPE(...) \
  ((fer_shape){(int)(sizeof((fer_dim[]){__VA_ARGS__}) / sizeof(fer_dim)), {__VA_ARGS__}})

/* `rank` dimensions, each FER_DIM_UNKNOWN. */
fer_shape fer_shape_of_rank(int rank);

/* Whether the rank and every dimension are known. */
bool fer_shape_is_known(const fer_shape* shape);

/* Whether the two are the same on every run. */
bool fer_shapes_equal(const fer_shape* a, const fer_shape* b);

/* The product of the dimensions in [begin, end) of a known shape that is within the limits. */
int64_t fer_shape_product(const fer_shape* shape, int begin, int end);

static inline int64_t fer_shape_count(const fer_shape* shape) {
  return fer_shape_product(shape, 0, shape->rank);
}

/* Whether the two differ on every run. */
bool fer_shapes_conflict(const fer_shape* a, const fer_shape* b);

/* Whether all that is known of a shape is neither negative nor beyond the limits. */
bool fer_shape_within_limits(const fer_shape* shape);

/* Gives the element count; false if the shape is unknown, negative or beyond the limits. */
bool fer_shape_checked_count(const fer_shape* shape, int64_t* out_count);

/* Row-major strides, in elements. */
void fer_shape_strides(const fer_shape* shape, int64_t* out_strides);

/* "[?,3,224,224]", or "[...]" for an unknown rank. */
fer_text fer_shape_text(const fer_shape* shape);

typedef enum fer_kind {
  FER_KIND_TENSOR,
  FER_KIND_SEQUENCE, /* of tensors */
  FER_KIND_MAP,
  FER_KIND_MAP_SEQUENCE,
  FER_KIND_NOTHING, /* of values only: an empty optional */
} fer_kind;

typedef struct fer_type {
  fer_kind kind;
  bool optional;
  fer_dtype dtype;     /* of the tensor, the sequence's tensors, or the map's values */
  fer_dtype key_dtype; /* of a map */
  fer_shape shape;     /* of a tensor; otherwise of unknown rank */
} fer_type;

/* Whether the two agree in all but shape. */
bool fer_types_match(const fer_type* a, const fer_type* b);

/* "float32[?,3]", "sequence of int64", "optional float32[2]". */
fer_text fer_type_text(const fer_type* type);

#endif
