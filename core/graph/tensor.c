#include <string.h>

#include "core/base/checked.h"
#include "core/base/file.h"
#include "core/graph/value.h"

static size_t header_size(void) { return fer_round_up(sizeof(fer_tensor), FER_ALIGNMENT); }

size_t fer_tensor_allocation_size(size_t bytes) {
  return fer_allocation_size(header_size() + bytes);
}

static void destroy_tensor(void* self) {
  fer_tensor* tensor = self;
  fer_release(tensor->on_device.mirror);
  if (tensor->release != NULL) {
    tensor->release(tensor->owner);
  }
  fer_release(tensor->on_device.pool);
  fer_free(tensor);
}

static fer_status count_elements(fer_dtype dtype, const fer_shape* shape, int64_t* out_count) {
  if (!fer_dtype_is_valid(dtype)) {
    return fer_fail(FER_INVALID_ARGUMENT, "%d is not an element type", (int)dtype);
  }
  if (!fer_shape_checked_count(shape, out_count)) {
    return fer_fail(FER_INVALID_INPUT,
                    "a tensor cannot have the shape %s: sizes must not be negative, and the limits "
                    "are %d dimensions and 2^40 elements",
                    fer_shape_text(shape).chars, FER_MAX_RANK);
  }
  return FER_OK;
}

/* `data` is left pointing at `bytes` of storage that follow the header. */
static fer_status allocate_tensor(fer_pool* pool, fer_purpose purpose, fer_dtype dtype,
                                  const fer_shape* shape, size_t bytes, fer_tensor** out_tensor) {
  fer_tensor* tensor = NULL;
  FER_TRY(fer_allocate_dirty(pool, header_size() + bytes, purpose, (void*)&tensor));
  *tensor = (fer_tensor){.value.kind = FER_KIND_TENSOR,
                         .dtype = dtype,
                         .shape = *shape,
                         .count = fer_shape_count(shape),
                         .data = (char*)tensor + header_size()};
  fer_object_init(&tensor->value.object, destroy_tensor);
  *out_tensor = tensor;
  return FER_OK;
}

fer_status fer_tensor_new(fer_pool* pool, fer_purpose purpose, fer_dtype dtype,
                          const fer_shape* shape, fer_tensor** out_tensor) {
  int64_t count = 0;
  FER_TRY(count_elements(dtype, shape, &count));
  const size_t bytes = fer_dtype_bytes(dtype, count);
  FER_TRY(allocate_tensor(pool, purpose, dtype, shape, bytes, out_tensor));
  /* The spare bits in the last byte of a packed tensor are to be zero. */
  if (dtype == FER_STRING || fer_dtype_in(dtype, FER_PACKED_DTYPES)) {
    memset((*out_tensor)->data, 0, bytes);
  }
  return FER_OK;
}

static bool is_row_major(const fer_shape* shape, const int64_t* strides) {
  int64_t expected = 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (shape->dims[axis] != 1 && strides[axis] != expected) {
      return false;
    }
    expected *= shape->dims[axis];
  }
  return true;
}

static fer_status check_strides(fer_dtype dtype, const fer_shape* shape, const int64_t* strides) {
  static const int64_t widest_span = (int64_t)1 << 52;
  if (fer_dtype_size(dtype) == 0) {
    return fer_fail(FER_INVALID_ARGUMENT, "a %s tensor is packed, and cannot have strides",
                    fer_dtype_name(dtype));
  }
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t span = 0;
    if (!fer_checked_multiply(strides[axis], shape->dims[axis] - 1, &span) || span > widest_span ||
        span < -widest_span) {
      return fer_fail(FER_INVALID_ARGUMENT, "the stride of axis %d is beyond any memory", axis);
    }
  }
  return FER_OK;
}

fer_status fer_tensor_new_over(fer_pool* pool, fer_purpose purpose, fer_dtype dtype,
                               const fer_shape* shape, const int64_t* strides, void* data,
                               fer_tensor** out_tensor) {
  int64_t count = 0;
  FER_TRY(count_elements(dtype, shape, &count));
  if (data == NULL && count > 0) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "the data of a tensor that is not empty must not be NULL");
  }
  const bool strided = strides != NULL && count > 0 && !is_row_major(shape, strides);
  if (strided) {
    FER_TRY(check_strides(dtype, shape, strides));
  }
  FER_TRY(allocate_tensor(pool, purpose, dtype, shape, 0, out_tensor));
  fer_tensor* tensor = *out_tensor;
  if (count > 0) {
    tensor->data = data;
  }
  tensor->strided = strided;
  for (int axis = 0; strided && axis < shape->rank; axis++) {
    tensor->strides[axis] = shape->dims[axis] > 1 ? strides[axis] : 0;
  }
  return FER_OK;
}

fer_status fer_tensor_new_on_device(fer_pool* host_pool, fer_pool* device_pool, fer_dtype dtype,
                                    const fer_shape* shape, fer_tensor** out_tensor) {
  int64_t count = 0;
  FER_TRY(count_elements(dtype, shape, &count));
  if (dtype == FER_STRING) {
    return fer_fail(FER_UNSUPPORTED, "a tensor of strings can only be on the CPU");
  }
  FER_TRY(allocate_tensor(host_pool, FER_FOR_TENSORS, dtype, shape, 0, out_tensor));
  (*out_tensor)->data = NULL;
  (*out_tensor)->on_device.pool = fer_retain(device_pool);
  return FER_OK;
}

static fer_status new_strings(fer_pool* pool, fer_purpose purpose, const fer_shape* shape,
                              const fer_string* strings, fer_tensor** out_tensor) {
  const int64_t count = fer_shape_count(shape);
  const size_t table_bytes = fer_dtype_bytes(FER_STRING, count);
  size_t bytes = table_bytes;
  for (int64_t index = 0; index < count; index++) {
    if (!fer_checked_add(bytes, strings[index].size, &bytes) || bytes > SIZE_MAX / 2) {
      return fer_fail(FER_OUT_OF_MEMORY, "out of memory: a tensor's strings are too long");
    }
  }
  FER_TRY(allocate_tensor(pool, purpose, FER_STRING, shape, bytes, out_tensor));
  fer_string* copies = (*out_tensor)->data;
  char* text = (char*)copies + table_bytes;
  for (int64_t index = 0; index < count; index++) {
    copies[index] = (fer_string){text, strings[index].size};
    if (strings[index].size > 0) {
      memcpy(text, strings[index].bytes, strings[index].size);
    }
    text += strings[index].size;
  }
  return FER_OK;
}

fer_status fer_tensor_new_from(fer_pool* pool, fer_purpose purpose, fer_dtype dtype,
                               const fer_shape* shape, const void* data, fer_tensor** out_tensor) {
  int64_t count = 0;
  FER_TRY(count_elements(dtype, shape, &count));
  if (dtype == FER_STRING) {
    return new_strings(pool, purpose, shape, data, out_tensor);
  }
  FER_TRY(fer_tensor_new(pool, purpose, dtype, shape, out_tensor));
  if (count > 0) {
    memcpy((*out_tensor)->data, data, fer_tensor_bytes(*out_tensor));
  }
  return FER_OK;
}

fer_status fer_tensor_new_copy(fer_pool* pool, fer_purpose purpose, const fer_tensor* source,
                               fer_tensor** out_tensor) {
  if (!source->strided) {
    return fer_tensor_new_from(pool, purpose, source->dtype, &source->shape, source->data,
                               out_tensor);
  }
  fer_tensor* dense = NULL;
  FER_TRY(fer_tensor_new(pool, purpose, source->dtype, &source->shape, &dense));
  fer_tensor_copy_elements(dense, source);
  if (source->dtype != FER_STRING) {
    *out_tensor = dense;
    return FER_OK;
  }
  const fer_status status = new_strings(pool, purpose, &dense->shape, dense->data, out_tensor);
  fer_release(dense);
  return status;
}

static void byte_strides(const fer_tensor* tensor, int64_t* out_strides) {
  fer_shape_strides(&tensor->shape, out_strides);
  for (int axis = 0; axis < tensor->shape.rank; axis++) {
    const int64_t stride = tensor->strided ? tensor->strides[axis] : out_strides[axis];
    out_strides[axis] = stride * (int64_t)fer_dtype_size(tensor->dtype);
  }
}

typedef struct strided_copy {
  const fer_shape* shape;
  size_t size;
  int64_t to_strides[FER_MAX_RANK];
  int64_t from_strides[FER_MAX_RANK];
} strided_copy;

static void copy_from_axis(const strided_copy* copy, int axis, char* to, const char* from) {
  const int64_t length = copy->shape->dims[axis];
  const int64_t to_stride = copy->to_strides[axis];
  const int64_t from_stride = copy->from_strides[axis];
  const bool is_last = axis == copy->shape->rank - 1;
  if (is_last && to_stride == from_stride && to_stride == (int64_t)copy->size) {
    memcpy(to, from, (size_t)length * copy->size);
    return;
  }
  for (int64_t index = 0; index < length; index++) {
    if (!is_last) {
      copy_from_axis(copy, axis + 1, to + (index * to_stride), from + (index * from_stride));
    } else if (copy->size == sizeof(float)) {
      memcpy(to + (index * to_stride), from + (index * from_stride), sizeof(float));
    } else {
      memcpy(to + (index * to_stride), from + (index * from_stride), copy->size);
    }
  }
}

void fer_tensor_copy_elements(fer_tensor* to, const fer_tensor* from) {
  if (!to->strided && !from->strided) {
    memmove(to->data, from->data, fer_tensor_bytes(from));
    return;
  }
  strided_copy copy = {.shape = &from->shape, .size = fer_dtype_size(from->dtype)};
  byte_strides(to, copy.to_strides);
  byte_strides(from, copy.from_strides);
  copy_from_axis(&copy, 0, to->data, from->data);
}

bool fer_tensor_is_plain(const fer_tensor* tensor) {
  const size_t size = fer_dtype_size(tensor->dtype);
  const size_t alignment = size > sizeof(double) ? sizeof(double) : size;
  return !tensor->strided && (alignment == 0 || ((uintptr_t)tensor->data & (alignment - 1)) == 0);
}

void fer_tensor_drop_pages(const fer_tensor* tensor) {
  if (tensor->mapped) {
    fer_drop_mapped_pages(tensor->data, fer_tensor_bytes(tensor));
  }
}

bool fer_tensors_overlap(const fer_tensor* a, const fer_tensor* b) {
  const fer_tensor* const pair[] = {a, b};
  uintptr_t begin[2];
  uintptr_t end[2];
  for (int side = 0; side < 2; side++) {
    const fer_tensor* tensor = pair[side];
    const int64_t size = (int64_t)fer_dtype_size(tensor->dtype);
    begin[side] = (uintptr_t)tensor->data + tensor->on_device.offset;
    end[side] = begin[side] + (tensor->strided ? (size_t)size : fer_tensor_bytes(tensor));
    for (int axis = 0; tensor->strided && axis < tensor->shape.rank; axis++) {
      const int64_t span = tensor->strides[axis] * (tensor->shape.dims[axis] - 1) * size;
      begin[side] += (uintptr_t)fer_min(span, 0);
      end[side] += (uintptr_t)fer_max(span, 0);
    }
  }
  const bool wrap_the_same = a->on_device.handle != 0 &&
                             a->on_device.handle == b->on_device.handle &&
                             fer_tensor_device(a) == fer_tensor_device(b);
  return a->count > 0 && b->count > 0 &&
         (a->on_device.buffer == b->on_device.buffer || wrap_the_same) && begin[0] < end[1] &&
         begin[1] < end[0];
}
