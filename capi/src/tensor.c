/* Creating, describing and reading tensors. */
#include <inttypes.h>
#include <string.h>

#include "bodies.h"
#include "capi/src/backends.h"
#include "capi/src/entry.h"
#include "core/base/checked.h"
#include "core/graph/value.h"
#include "core/runtime/transfer.h"

const char* fer_api_dtype_get_name(fer_dtype dtype) { return fer_dtype_name(dtype); }

int32_t fer_api_dtype_get_bits(fer_dtype dtype) {
  return fer_dtype_is_valid(dtype) && dtype != FER_STRING ? fer_dtype_bits(dtype) : 0;
}

static fer_text tensor_text(const fer_tensor* tensor) {
  const fer_type type = fer_value_type(&tensor->value);
  return fer_type_text(&type);
}

static fer_status check_writable(const fer_tensor* tensor) {
  if (tensor->read_only) {
    return fer_fail(FER_INVALID_ARGUMENT, "the tensor %s is read-only", tensor_text(tensor).chars);
  }
  return FER_OK;
}

static fer_status check_unmapped(const fer_tensor* tensor) {
  if (tensor->on_device.map_count > 0) {
    return fer_fail(FER_INVALID_ARGUMENT, "the tensor %s is mapped; unmap it first",
                    tensor_text(tensor).chars);
  }
  return FER_OK;
}

_Static_assert(FER_COPY_DIRECT == FER_ROUTE_DIRECT && FER_COPY_SHARED == FER_ROUTE_SHARED &&
                   FER_COPY_STAGED == FER_ROUTE_STAGED,
               "the public routes are the core's");

/* For an allocator of the host, that itself; for a device's, NULL. */
static fer_allocator* on_host(fer_allocator* allocator) {
  return allocator != NULL && fer_pool_device((fer_pool*)allocator) == NULL ? allocator : NULL;
}

/* Moves a new host tensor into `allocator`, if that is a device's. */
static fer_status move_into(fer_allocator* allocator, fer_tensor** tensor) {
  if (allocator == on_host(allocator)) {
    return FER_OK;
  }
  fer_tensor* original = *tensor;
  *tensor = NULL;
  const fer_status status = fer_api_tensor_clone(original, allocator, tensor);
  fer_release(original);
  return status;
}

fer_status fer_api_tensor_create(fer_allocator* allocator, fer_dtype dtype, const int64_t* shape,
                                 uint64_t shape_count, fer_tensor** out_tensor) {
  fer_shape checked;
  FER_TRY(fer_entry_check_dtype(dtype));
  FER_TRY(fer_entry_read_shape(shape, shape_count, &checked));
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_retain_pool(on_host(allocator), &pool));
  const fer_status status = fer_tensor_new(pool, FER_FOR_TENSORS, dtype, &checked, out_tensor);
  fer_release(pool);
  FER_TRY(status);
  memset((*out_tensor)->data, 0, fer_tensor_bytes(*out_tensor));
  return move_into(allocator, out_tensor);
}

fer_status fer_api_tensor_create_from(fer_allocator* allocator, fer_dtype dtype,
                                      const int64_t* shape, uint64_t shape_count, const void* data,
                                      uint64_t data_size, fer_tensor** out_tensor) {
  fer_shape checked;
  FER_TRY(fer_entry_check_plain_dtype(dtype));
  FER_TRY(fer_entry_read_shape(shape, shape_count, &checked));
  const size_t size = fer_dtype_bytes(dtype, fer_shape_count(&checked));
  if (data_size != size) {
    return fer_fail(FER_INVALID_ARGUMENT, "%s%s takes %zu bytes, got %" PRIu64,
                    fer_dtype_name(dtype), fer_shape_text(&checked).chars, size, data_size);
  }
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_retain_pool(on_host(allocator), &pool));
  const fer_status status =
      fer_tensor_new_from(pool, FER_FOR_TENSORS, dtype, &checked, size ? data : "", out_tensor);
  fer_release(pool);
  FER_TRY(status);
  return move_into(allocator, out_tensor);
}

static fer_status check_offsets(const int64_t* offsets, uint64_t offset_count, uint64_t text_size,
                                const fer_shape* shape) {
  const uint64_t expected = (uint64_t)fer_shape_count(shape) + 1;
  if (offset_count != expected) {
    return fer_fail(FER_INVALID_ARGUMENT, "string%s takes %" PRIu64 " offsets, got %" PRIu64,
                    fer_shape_text(shape).chars, expected, offset_count);
  }
  for (uint64_t i = 0; i < offset_count; i++) {
    const int64_t least = i == 0 ? 0 : offsets[i - 1];
    if (offsets[i] < least || (uint64_t)offsets[i] > text_size) {
      return fer_fail(FER_INVALID_ARGUMENT,
                      "offset %" PRIu64 " is %" PRId64 "; it must be from %" PRId64 " to %" PRIu64,
                      i, offsets[i], least, text_size);
    }
  }
  return FER_OK;
}

static fer_status new_strings(fer_pool* pool, const fer_shape* shape, const int64_t* offsets,
                              const char* text, fer_tensor** out_tensor) {
  fer_tensor* views = NULL;
  FER_TRY(fer_tensor_new(pool, FER_FOR_STAGING, FER_STRING, shape, &views));
  fer_string* strings = views->data;
  for (int64_t i = 0; i < views->count; i++) {
    strings[i] = (fer_string){text + offsets[i], (size_t)(offsets[i + 1] - offsets[i])};
  }
  const fer_status status = fer_tensor_new_copy(pool, FER_FOR_TENSORS, views, out_tensor);
  fer_release(views);
  return status;
}

fer_status fer_api_tensor_create_strings(fer_allocator* allocator, const int64_t* shape,
                                         uint64_t shape_count, const int64_t* offsets,
                                         uint64_t offsets_count, const void* text,
                                         uint64_t text_size, fer_tensor** out_tensor) {
  fer_shape checked;
  FER_TRY(fer_entry_read_shape(shape, shape_count, &checked));
  FER_TRY(check_offsets(offsets, offsets_count, text_size, &checked));
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_retain_pool(allocator, &pool));
  const fer_status status = new_strings(pool, &checked, offsets, text ? text : "", out_tensor);
  fer_release(pool);
  return status;
}

/* Gives the bytes that a tensor with elements reaches before its first one, and from there on. */
static bool find_reach(fer_dtype dtype, const fer_shape* shape, const int64_t* strides,
                       uint64_t* out_before, uint64_t* out_after) {
  const int64_t element_size = (int64_t)fer_dtype_size(dtype);
  int64_t low = 0;
  int64_t high =
      strides == NULL ? (int64_t)fer_dtype_bytes(dtype, fer_shape_count(shape)) : element_size;
  for (int axis = 0; strides != NULL && axis < shape->rank; axis++) {
    int64_t step = 0;
    int64_t* side = strides[axis] < 0 ? &low : &high;
    if (!fer_checked_multiply(strides[axis], (shape->dims[axis] - 1) * element_size, &step) ||
        !fer_checked_add(*side, step, side)) {
      return false;
    }
  }
  *out_before = 0 - (uint64_t)low;
  *out_after = (uint64_t)high;
  return true;
}

static fer_status check_range(fer_dtype dtype, const fer_shape* shape, const int64_t* strides,
                              uint64_t size, uint64_t offset) {
  uint64_t before = 0;
  uint64_t after = 0;
  if (!find_reach(dtype, shape, strides, &before, &after) || offset < before || offset > size ||
      after > size - offset) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "%s%s%s at offset %" PRIu64 " does not lie within the %" PRIu64 " bytes given",
                    fer_dtype_name(dtype), fer_shape_text(shape).chars,
                    strides != NULL ? " with these strides" : "", offset, size);
  }
  return FER_OK;
}

fer_status fer_api_tensor_wrap(fer_allocator* allocator, fer_dtype dtype, const int64_t* shape,
                               uint64_t shape_count, const int64_t* strides, void* memory,
                               uint64_t size, uint64_t offset, int32_t read_only,
                               fer_release_callback release, void* context,
                               fer_tensor** out_tensor) {
  static _Alignas(FER_ALIGNMENT) char no_elements[1];
  fer_shape checked;
  FER_TRY(fer_entry_check_plain_dtype(dtype));
  FER_TRY(fer_entry_read_shape(shape, shape_count, &checked));
  if (strides != NULL && fer_dtype_in(dtype, FER_PACKED_DTYPES)) {
    return fer_fail(FER_INVALID_ARGUMENT, "%s is packed, and so cannot have strides",
                    fer_dtype_name(dtype));
  }
  const bool is_empty = fer_shape_count(&checked) == 0;
  if (!is_empty) {
    FER_TRY(check_range(dtype, &checked, strides, memory != NULL ? size : 0, offset));
  }
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_small_pool(allocator, &pool));
  void* first = is_empty ? no_elements : (char*)memory + offset;
  FER_TRY(fer_tensor_new_over(pool, FER_FOR_TENSORS, dtype, &checked, is_empty ? NULL : strides,
                              first, out_tensor));
  (*out_tensor)->read_only = read_only != 0;
  (*out_tensor)->release = release;
  (*out_tensor)->owner = context;
  return FER_OK;
}

/* What a view holds on to. */
typedef struct loan {
  fer_tensor* lender;
  fer_release_callback release;
  void* context;
} loan;

static void end_loan(void* owner) {
  const loan ended = *(loan*)owner;
  fer_free(owner);
  fer_release(ended.lender);
  if (ended.release != NULL) {
    ended.release(ended.context);
  }
}

static fer_status new_view(fer_pool* pool, const fer_tensor* tensor, fer_tensor** out_view) {
  const fer_device_place* place = &tensor->on_device;
  if (place->pool == NULL) {
    return fer_tensor_new_over(pool, FER_FOR_TENSORS, tensor->dtype, &tensor->shape,
                               tensor->strided ? tensor->strides : NULL, tensor->data, out_view);
  }
  FER_TRY(fer_tensor_new_on_device(pool, place->pool, tensor->dtype, &tensor->shape, out_view));
  (*out_view)->on_device.buffer = place->buffer;
  (*out_view)->on_device.offset = place->offset;
  (*out_view)->on_device.handle = place->handle;
  return FER_OK;
}

fer_status fer_api_tensor_create_view(fer_tensor* tensor, int32_t read_only,
                                      fer_release_callback release, void* context,
                                      fer_tensor** out_view) {
  fer_pool* pool = NULL;
  loan* made = NULL;
  FER_TRY(fer_entry_check_plain_dtype(tensor->dtype));
  FER_TRY(fer_entry_small_pool(NULL, &pool));
  FER_TRY(fer_allocate(pool, sizeof *made, FER_FOR_GRAPH, (void*)&made));
  const fer_status status = new_view(pool, tensor, out_view);
  if (status != FER_OK) {
    fer_free(made);
    return status;
  }
  *made = (loan){fer_retain(tensor), release, context};
  (*out_view)->read_only = tensor->read_only || read_only != 0;
  (*out_view)->release = end_loan;
  (*out_view)->owner = made;
  return FER_OK;
}

fer_status fer_api_tensor_clone(fer_tensor* tensor, fer_allocator* allocator,
                                fer_tensor** out_copy) {
  fer_pool* pool = NULL;
  FER_TRY(check_unmapped(tensor));
  FER_TRY(fer_entry_retain_pool(on_host(allocator), &pool));
  const fer_status status = fer_tensor_new_copy_in(
      pool, allocator != NULL ? (fer_pool*)allocator : pool, FER_FOR_TENSORS, tensor, out_copy);
  fer_release(pool);
  return status;
}

fer_status fer_api_tensor_copy(fer_tensor* source, fer_tensor* destination,
                               fer_copy_route* out_route) {
  FER_TRY(fer_entry_check_plain_dtype(source->dtype));
  FER_TRY(check_writable(destination));
  if (source->dtype != destination->dtype ||
      !fer_shapes_equal(&source->shape, &destination->shape)) {
    return fer_fail(FER_INVALID_ARGUMENT, "cannot copy %s into %s", tensor_text(source).chars,
                    tensor_text(destination).chars);
  }
  if (source == destination) {
    return FER_OK;
  }
  FER_TRY(check_unmapped(source));
  FER_TRY(check_unmapped(destination));
  if (fer_tensor_device(source) != NULL && fer_tensors_overlap(source, destination)) {
    return fer_fail(FER_INVALID_ARGUMENT, "the two tensors overlap");
  }
  fer_pool* pool = NULL;
  fer_route route = FER_ROUTE_DIRECT;
  FER_TRY(fer_entry_retain_pool(NULL, &pool));
  const fer_status status = fer_tensor_transfer(pool, destination, source, &route);
  fer_release(pool);
  *out_route = (fer_copy_route)route;
  return status;
}

fer_status fer_api_tensor_get_info(fer_tensor* tensor, fer_tensor_info* out_info) {
  out_info->dtype = tensor->dtype;
  out_info->read_only = tensor->read_only;
  out_info->shape = tensor->shape.dims;
  out_info->shape_count = (uint64_t)tensor->shape.rank;
  out_info->strides = tensor->strided ? tensor->strides : NULL;
  out_info->count = (uint64_t)tensor->count;
  out_info->size = tensor->dtype == FER_STRING ? 0 : fer_tensor_bytes(tensor);
  const fer_device* device = fer_tensor_device(tensor);
  out_info->device = device != NULL ? device->name : fer_host_backend()->name;
  return FER_OK;
}

fer_status fer_api_tensor_get_allocator(fer_tensor* tensor, fer_allocator** out_allocator) {
  if (tensor->on_device.pool == NULL) {
    return fer_fail(FER_INVALID_ARGUMENT, "the tensor %s is not on a GPU",
                    tensor_text(tensor).chars);
  }
  *out_allocator = fer_retain(tensor->on_device.pool);
  return FER_OK;
}

fer_status fer_api_tensor_map(fer_tensor* tensor, int32_t writable, void** out_data) {
  FER_TRY(fer_entry_check_plain_dtype(tensor->dtype));
  if (writable) {
    FER_TRY(check_writable(tensor));
  }
  if (tensor->data != NULL) {
    *out_data = tensor->data;
    return FER_OK;
  }
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_retain_pool(NULL, &pool));
  const fer_status status = fer_tensor_begin_access(pool, tensor, writable != 0, out_data);
  fer_release(pool);
  return status;
}

fer_status fer_api_tensor_unmap(fer_tensor* tensor) {
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_check_plain_dtype(tensor->dtype));
  FER_TRY(fer_entry_small_pool(NULL, &pool));
  return fer_tensor_end_access(pool, tensor);
}

fer_status fer_api_tensor_get_string(fer_tensor* tensor, uint64_t index, const void** out_text,
                                     uint64_t* out_text_size) {
  if (tensor->dtype != FER_STRING) {
    return fer_fail(FER_INVALID_ARGUMENT, "expected strings, got %s", tensor_text(tensor).chars);
  }
  FER_TRY(fer_entry_check_index("string", index, (uint64_t)tensor->count));
  const fer_string string = ((const fer_string*)tensor->data)[index];
  *out_text = string.size != 0 ? string.bytes : "";
  *out_text_size = string.size;
  return FER_OK;
}
