/* What runs exchange and constants hold: tensors, sequences, maps and empty optionals. An optional
 * that is not empty is simply its content. All are counted, and keep their pool alive. */
#ifndef FERRULE_CORE_GRAPH_VALUE_H_
#define FERRULE_CORE_GRAPH_VALUE_H_

#include "core/graph/shape.h"

/* The first member of each struct below. An empty optional is a bare fer_value. */
typedef struct fer_value {
  fer_object object;
  fer_kind kind;
} fer_value;

/* Where a tensor lies in a device's memory. Such a tensor is dense, and holds no strings. */
typedef struct fer_device_place {
  fer_pool* pool; /* one of that device; owned. NULL on the host */
  void* buffer;   /* the backend's object */
  size_t offset;
  uint64_t handle; /* the application's own for the buffer, or 0; many objects may wrap one */

  /* While it is mapped: a copy on the host, or a view that the driver has mapped. */
  struct fer_tensor* mirror;
  int map_count;
  bool mirror_is_copy;
  bool mirror_written;
} fer_device_place;

typedef struct fer_tensor {
  fer_value value;
  fer_dtype dtype;
  fer_shape shape;
  int64_t count;
  void* data; /* the first element; NULL on a device. A large constant's may be misaligned. */
  bool read_only;
  bool mapped;                   /* `data` lies in a file's read-only mapping */
  bool strided;                  /* only tensors over caller memory can be */
  int64_t strides[FER_MAX_RANK]; /* in elements, if `strided` */
  void (*release)(void* owner);  /* optional; called on destruction */
  void* owner;
  fer_device_place on_device;
} fer_tensor;

typedef struct fer_sequence {
  fer_value value; /* FER_KIND_SEQUENCE or FER_KIND_MAP_SEQUENCE */
  fer_dtype dtype;
  size_t count;
  fer_value* items[]; /* owned */
} fer_sequence;

typedef struct fer_map {
  fer_value value;
  fer_tensor* keys; /* rank 1, and as long as `values` */
  fer_tensor* values;
} fer_map;

/* A dense tensor with undefined contents; strings start empty. Fails on a shape beyond the limits.
 */
FER_MUST_CHECK fer_status fer_tensor_new(fer_pool* pool, fer_purpose purpose, fer_dtype dtype,
                                         const fer_shape* shape, fer_tensor** out_tensor);

/* A tensor over memory that it does not own. `strides` is NULL for row-major order. The caller then
 * sets `release`, `owner`, `read_only` and `mapped` as it needs. */
FER_MUST_CHECK fer_status fer_tensor_new_over(fer_pool* pool, fer_purpose purpose, fer_dtype dtype,
                                              const fer_shape* shape, const int64_t* strides,
                                              void* data, fer_tensor** out_tensor);

/* A tensor on the device of `device_pool`, whose buffer, offset, `release` and `owner` the caller
 * then sets. The functions below are for host tensors; runtime/transfer.h has those for any. */
FER_MUST_CHECK fer_status fer_tensor_new_on_device(fer_pool* host_pool, fer_pool* device_pool,
                                                   fer_dtype dtype, const fer_shape* shape,
                                                   fer_tensor** out_tensor);

/* NULL on the host. */
static inline struct fer_device* fer_tensor_device(const fer_tensor* tensor) {
  return tensor->on_device.pool != NULL ? fer_pool_device(tensor->on_device.pool) : NULL;
}

/* A dense, aligned copy of the row-major elements at `data`. Strings get their own bytes. */
FER_MUST_CHECK fer_status fer_tensor_new_from(fer_pool* pool, fer_purpose purpose, fer_dtype dtype,
                                              const fer_shape* shape, const void* data,
                                              fer_tensor** out_tensor);

/* A dense, aligned copy of any tensor. Strings get their own bytes. */
FER_MUST_CHECK fer_status fer_tensor_new_copy(fer_pool* pool, fer_purpose purpose,
                                              const fer_tensor* source, fer_tensor** out_tensor);

/* Copies between tensors of one dtype and shape, each with any strides. Not for strings. */
void fer_tensor_copy_elements(fer_tensor* to, const fer_tensor* from);

/* Whether kernels can use `data` as it is: row-major, and aligned for its element type. */
bool fer_tensor_is_plain(const fer_tensor* tensor);

/* Takes a mapped tensor out of the resident set, once a copy of it serves instead. */
void fer_tensor_drop_pages(const fer_tensor* tensor);

/* Whether the spans of memory that the two lie in meet. */
bool fer_tensors_overlap(const fer_tensor* a, const fer_tensor* b);

/* What a tensor with `bytes` of its own storage takes from its pool. */
size_t fer_tensor_allocation_size(size_t bytes);

static inline size_t fer_tensor_bytes(const fer_tensor* tensor) {
  return fer_dtype_bytes(tensor->dtype, tensor->count);
}

/* A sequence of `count` NULL items, for the caller to fill with references. */
FER_MUST_CHECK fer_status fer_sequence_new(fer_pool* pool, fer_kind kind, fer_dtype dtype,
                                           size_t count, fer_sequence** out_sequence);

/* Retains both tensors. */
FER_MUST_CHECK fer_status fer_map_new(fer_pool* pool, fer_tensor* keys, fer_tensor* values,
                                      fer_map** out_map);

FER_MUST_CHECK fer_status fer_nothing_new(fer_pool* pool, fer_value** out_value);

/* A copy that shares no memory with `source`, and whose tensors are all plain. */
FER_MUST_CHECK fer_status fer_value_new_copy(fer_pool* pool, fer_purpose purpose,
                                             const fer_value* source, fer_value** out_value);

fer_type fer_value_type(const fer_value* value);

/* Whether `value` has the kind and element types of `type`. Shapes are not compared. */
bool fer_value_has_type(const fer_value* value, const fer_type* type);

/* Each gives NULL for NULL, or for a value of another kind. */
static inline fer_tensor* fer_as_tensor(const fer_value* value) {
  return value != NULL && value->kind == FER_KIND_TENSOR ? (fer_tensor*)value : NULL;
}

static inline fer_sequence* fer_as_sequence(const fer_value* value) {
  const bool is_sequence =
      value != NULL && (value->kind == FER_KIND_SEQUENCE || value->kind == FER_KIND_MAP_SEQUENCE);
  return is_sequence ? (fer_sequence*)value : NULL;
}

static inline fer_map* fer_as_map(const fer_value* value) {
  return value != NULL && value->kind == FER_KIND_MAP ? (fer_map*)value : NULL;
}

#endif
