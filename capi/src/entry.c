#include "capi/src/entry.h"

#include <inttypes.h>
#include <string.h>

#include "core/graph/dtype.h"

fer_status fer_entry_refuse(const char* function, const char* reason) {
  return fer_fail(FER_INVALID_ARGUMENT, "%s: %s", function, reason);
}

void fer_entry_copy_record(void* to, const void* from, size_t size) {
  const uint64_t room = *(const uint64_t*)to;
  const size_t end = room < size ? (size_t)room : size;
  memcpy((char*)to + sizeof(room), (const char*)from + sizeof(room), end - sizeof(room));
}

fer_status fer_entry_check_index(const char* noun, uint64_t index, uint64_t count) {
  if (index >= count) {
    return fer_fail(FER_INVALID_ARGUMENT, "there is no %s %" PRIu64 ": the count is %" PRIu64, noun,
                    index, count);
  }
  return FER_OK;
}

fer_status fer_entry_read_shape(const int64_t* dims, uint64_t rank, fer_shape* out_shape) {
  if (rank > FER_MAX_RANK) {
    return fer_fail(FER_INVALID_ARGUMENT, "a shape has at most %d dimensions, got %" PRIu64,
                    FER_MAX_RANK, rank);
  }
  out_shape->rank = (int)rank;
  for (int axis = 0; axis < out_shape->rank; axis++) {
    if (dims[axis] < 0) {
      return fer_fail(FER_INVALID_ARGUMENT, "dimension %d of a shape is negative: %" PRId64, axis,
                      dims[axis]);
    }
    out_shape->dims[axis] = dims[axis];
  }
  int64_t count = 0;
  if (!fer_shape_checked_count(out_shape, &count)) {
    return fer_fail(FER_INVALID_ARGUMENT, "the shape %s has more than %" PRId64 " elements",
                    fer_shape_text(out_shape).chars, FER_MAX_ELEMENTS);
  }
  return FER_OK;
}

static fer_status require_host_memory(fer_allocator* allocator) {
  if (allocator != NULL && fer_pool_device((fer_pool*)allocator) != NULL) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "this can only be in host memory, and the allocator is a GPU's");
  }
  return FER_OK;
}

fer_status fer_entry_small_pool(fer_allocator* allocator, fer_pool** out_pool) {
  FER_TRY(require_host_memory(allocator));
  static _Atomic(fer_pool*) shared;
  *out_pool = allocator != NULL ? (fer_pool*)allocator : atomic_load(&shared);
  if (*out_pool != NULL) {
    return FER_OK;
  }
  fer_pool* created = NULL;
  FER_TRY(fer_pool_new(NULL, 0, &created));
  if (atomic_compare_exchange_strong(&shared, out_pool, created)) {
    *out_pool = created;
  } else {
    fer_release(created);
  }
  return FER_OK;
}

fer_status fer_entry_retain_pool(fer_allocator* allocator, fer_pool** out_pool) {
  FER_TRY(require_host_memory(allocator));
  *out_pool = fer_retain(allocator);
  return allocator != NULL ? FER_OK : fer_pool_new(NULL, 0, out_pool);
}

fer_status fer_entry_check_dtype(fer_dtype dtype) {
  if (!fer_dtype_is_valid(dtype)) {
    return fer_fail(FER_INVALID_ARGUMENT, "%" PRId32 " is no FER_DTYPE_ code", dtype);
  }
  return FER_OK;
}

fer_status fer_entry_check_plain_dtype(fer_dtype dtype) {
  if (dtype == FER_STRING) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "strings are not plain memory; use fer_tensor_create_strings, "
                    "fer_tensor_get_string or fer_tensor_clone");
  }
  return fer_entry_check_dtype(dtype);
}
