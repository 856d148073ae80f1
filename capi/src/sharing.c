/* Tensors whose memory crosses by file descriptor. */
#include "bodies.h"
#include "capi/src/entry.h"
#include "core/runtime/transfer.h"

static fer_status require_gpu(const fer_device* device, const char* what) {
  if (device == NULL) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "only a GPU's memory is shared by descriptor, and this %s is the CPU's", what);
  }
  return FER_OK;
}

fer_status fer_api_tensor_create_exportable(fer_allocator* allocator, fer_dtype dtype,
                                            const int64_t* shape, uint64_t shape_count,
                                            fer_tensor** out_tensor) {
  fer_pool* host_pool = NULL;
  fer_tensor* zeros = NULL;
  FER_TRY(require_gpu(fer_pool_device((fer_pool*)allocator), "allocator"));
  FER_TRY(fer_entry_small_pool(NULL, &host_pool));
  FER_TRY(fer_api_tensor_create(NULL, dtype, shape, shape_count, &zeros));
  const fer_status status =
      fer_tensor_new_copy_in(host_pool, (fer_pool*)allocator, FER_FOR_SHARING, zeros, out_tensor);
  fer_release(zeros);
  return status;
}

fer_status fer_api_tensor_export(fer_tensor* tensor, int32_t* out_descriptor, uint64_t* out_size) {
  const fer_device* device = fer_tensor_device(tensor);
  fer_shared_memory memory;
  *out_descriptor = -1;
  FER_TRY(require_gpu(device, "tensor"));
  FER_TRY(device->backend->accelerator->export_tensor(tensor, &memory));
  *out_descriptor = memory.descriptor;
  *out_size = memory.size;
  return FER_OK;
}

fer_status fer_api_tensor_import(fer_allocator* allocator, int32_t descriptor, uint64_t size,
                                 uint64_t offset, fer_dtype dtype, const int64_t* shape,
                                 uint64_t shape_count, fer_tensor** out_tensor) {
  fer_pool* pool = (fer_pool*)allocator;
  const fer_device* device = fer_pool_device(pool);
  fer_shape checked;
  FER_TRY(require_gpu(device, "allocator"));
  FER_TRY(fer_entry_check_plain_dtype(dtype));
  FER_TRY(fer_entry_read_shape(shape, shape_count, &checked));
  return device->backend->accelerator->import_tensor(pool, &(fer_shared_memory){descriptor, size},
                                                     offset, dtype, &checked, out_tensor);
}
