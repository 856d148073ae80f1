#include "core/runtime/transfer.h"

/* The device memory that a tensor owns. */
typedef struct holding {
  fer_pool* pool;
  fer_block block;
} holding;

static void release_holding(void* owner) {
  holding* self = owner;
  if (self->block.purpose == FER_FOR_SHARING) {
    fer_pool_discard(self->pool, &self->block);
  } else {
    fer_pool_release(self->pool, &self->block);
  }
  fer_free(self);
}

fer_status fer_tensor_new_in(fer_pool* host_pool, fer_pool* pool, fer_purpose purpose,
                             fer_dtype dtype, const fer_shape* shape, fer_tensor** out_tensor) {
  if (fer_pool_device(pool) == NULL) {
    return fer_tensor_new(pool, purpose, dtype, shape, out_tensor);
  }
  fer_tensor* tensor = NULL;
  holding* memory = NULL;
  FER_TRY(fer_tensor_new_on_device(host_pool, pool, dtype, shape, &tensor));
  fer_status status = fer_allocate(host_pool, sizeof *memory, FER_FOR_TENSORS, (void*)&memory);
  if (status == FER_OK) {
    memory->pool = pool;
    tensor->release = release_holding;
    tensor->owner = memory;
    status = fer_pool_acquire(pool, fer_tensor_bytes(tensor), purpose, &memory->block);
  }
  if (status != FER_OK) {
    fer_release(tensor);
    return status;
  }
  tensor->on_device.buffer = memory->block.memory;
  *out_tensor = tensor;
  return FER_OK;
}

static fer_status transfer_dense(fer_tensor* to, const fer_tensor* from, fer_route* out_route) {
  const fer_device* device =
      fer_tensor_device(to) != NULL ? fer_tensor_device(to) : fer_tensor_device(from);
  return device->backend->accelerator->copy(to, from, out_route);
}

/* One of the two is on a device, and the other is strided. */
static fer_status transfer_by_dense_copy(fer_pool* host_pool, fer_tensor* to,
                                         const fer_tensor* from, fer_route* out_route) {
  fer_tensor* dense = NULL;
  FER_TRY(fer_tensor_new(host_pool, FER_FOR_STAGING, from->dtype, &from->shape, &dense));
  fer_status status = FER_OK;
  if (from->strided) {
    fer_tensor_copy_elements(dense, from);
    status = transfer_dense(to, dense, out_route);
  } else {
    status = transfer_dense(dense, from, out_route);
    if (status == FER_OK) {
      fer_tensor_copy_elements(to, dense);
    }
  }
  fer_release(dense);
  return status;
}

fer_status fer_tensor_transfer(fer_pool* host_pool, fer_tensor* to, const fer_tensor* from,
                               fer_route* out_route) {
  fer_route unwanted = FER_ROUTE_DIRECT;
  out_route = out_route != NULL ? out_route : &unwanted;
  *out_route = FER_ROUTE_DIRECT;
  if (from->count == 0) {
    return FER_OK;
  }
  if (fer_tensor_device(to) == NULL && fer_tensor_device(from) == NULL) {
    fer_tensor_copy_elements(to, from);
    return FER_OK;
  }
  return to->strided || from->strided ? transfer_by_dense_copy(host_pool, to, from, out_route)
                                      : transfer_dense(to, from, out_route);
}

fer_status fer_tensor_new_copy_in(fer_pool* host_pool, fer_pool* pool, fer_purpose purpose,
                                  const fer_tensor* source, fer_tensor** out_tensor) {
  if (fer_pool_device(pool) == NULL && fer_tensor_device(source) == NULL) {
    return fer_tensor_new_copy(pool, purpose, source, out_tensor);
  }
  fer_tensor* copy = NULL;
  FER_TRY(fer_tensor_new_in(host_pool, pool, purpose, source->dtype, &source->shape, &copy));
  const fer_status status = fer_tensor_transfer(host_pool, copy, source, NULL);
  if (status != FER_OK) {
    fer_release(copy);
    return status;
  }
  *out_tensor = copy;
  return FER_OK;
}

static void* address_in_place(const fer_tensor* tensor) {
  const fer_device* device = fer_tensor_device(tensor);
  return device != NULL ? device->backend->accelerator->host_address(tensor) : tensor->data;
}

static fer_status make_mirror(fer_pool* host_pool, fer_tensor* tensor) {
  fer_device_place* place = &tensor->on_device;
  FER_TRY(fer_tensor_device(tensor)->backend->accelerator->map(tensor, &place->mirror));
  place->mirror_is_copy = place->mirror == NULL;
  place->mirror_written = false;
  return place->mirror_is_copy
             ? fer_tensor_new_copy_in(host_pool, host_pool, FER_FOR_STAGING, tensor, &place->mirror)
             : FER_OK;
}

fer_status fer_tensor_begin_access(fer_pool* host_pool, fer_tensor* tensor, bool writable,
                                   void** out_data) {
  fer_device_place* place = &tensor->on_device;
  *out_data = address_in_place(tensor);
  if (*out_data != NULL) {
    return FER_OK;
  }
  if (place->map_count == 0) {
    FER_TRY(make_mirror(host_pool, tensor));
  }
  place->map_count++;
  place->mirror_written = place->mirror_written || writable;
  *out_data = place->mirror->data;
  return FER_OK;
}

fer_status fer_tensor_end_access(fer_pool* host_pool, fer_tensor* tensor) {
  fer_device_place* place = &tensor->on_device;
  if (address_in_place(tensor) != NULL) {
    return FER_OK;
  }
  if (place->map_count == 0) {
    return fer_fail(FER_INVALID_ARGUMENT, "the tensor is not mapped");
  }
  if (place->map_count == 1) {
    if (place->mirror_is_copy && place->mirror_written) {
      FER_TRY(fer_tensor_transfer(host_pool, tensor, place->mirror, NULL));
    }
    fer_release(place->mirror);
    place->mirror = NULL;
  }
  place->map_count--;
  return FER_OK;
}
