#include "core/runtime/carried.h"

#include "core/base/checked.h"
#include "core/runtime/transfer.h"

static fer_status new_view(const fer_carried* carried, fer_tensor** out_view) {
  const fer_dtype dtype = carried->port->type.dtype;
  if (fer_pool_device(carried->pool) != NULL) {
    return fer_tensor_new_on_device(carried->host_pool, carried->pool, dtype, &FER_SHAPE(0),
                                    out_view);
  }
  return fer_tensor_new(carried->host_pool, FER_FOR_TENSORS, dtype, &FER_SHAPE(0), out_view);
}

fer_status fer_carried_open(fer_carried* carried) {
  FER_TRY(new_view(carried, &carried->current));
  return new_view(carried, &carried->next);
}

void fer_carried_close(fer_carried* carried) {
  fer_release(carried->current);
  fer_release(carried->next);
  fer_release(carried->current_store);
  fer_release(carried->next_store);
}

static void point(fer_tensor* view, const fer_tensor* store, const fer_shape* shape) {
  view->shape = *shape;
  view->count = fer_shape_count(shape);
  view->data = store->data;
  view->on_device.buffer = store->on_device.buffer;
}

static fer_status new_store(const fer_carried* carried, const fer_shape* shape,
                            fer_tensor** out_store) {
  int64_t count = 0;
  if (!fer_shape_checked_count(shape, &count)) {
    return fer_fail(FER_OUT_OF_MEMORY, "state \"%.200s\": no tensor can have the shape %s",
                    carried->port->name, fer_shape_text(shape).chars);
  }
  return fer_tensor_new_in(carried->host_pool, carried->pool, FER_FOR_TENSORS,
                           carried->port->type.dtype, &FER_SHAPE(fer_max(count, 1)), out_store);
}

/* Room to grow is given up where the limit leaves none. */
static fer_status new_cache_store(const fer_carried* carried, const fer_shape* shape,
                                  fer_tensor** out_store) {
  fer_shape ample = *shape;
  const bool is_within_capacity = shape->dims[0] <= carried->capacity;
  ample.dims[0] = is_within_capacity ? carried->capacity : 2 * shape->dims[0];
  const fer_status status = new_store(carried, &ample, out_store);
  return status == FER_OUT_OF_MEMORY && !is_within_capacity ? new_store(carried, shape, out_store)
                                                            : status;
}

static fer_status move_cache(fer_carried* carried, const fer_shape* shape) {
  fer_tensor* store = NULL;
  FER_TRY(new_cache_store(carried, shape, &store));
  point(carried->next, store, &carried->current->shape);
  const fer_status status =
      fer_tensor_transfer(carried->host_pool, carried->next, carried->current, NULL);
  if (status != FER_OK) {
    fer_release(store);
    return status;
  }
  point(carried->current, store, &carried->current->shape);
  fer_release(carried->current_store);
  carried->current_store = store;
  return FER_OK;
}

fer_status fer_carried_prepare(fer_carried* carried, const fer_shape* shape) {
  const bool grows = fer_carried_grows(carried);
  fer_tensor** store = grows ? &carried->current_store : &carried->next_store;
  const bool has_room = *store != NULL && (*store)->count >= fer_shape_count(shape);
  if (!has_room && grows) {
    FER_TRY(move_cache(carried, shape));
  } else if (!has_room) {
    fer_release(*store);
    *store = NULL;
    FER_TRY(new_store(carried, shape, store));
  }
  point(carried->next, *store, shape);
  carried->is_unchanged = false;
  return FER_OK;
}

static fer_status check_result(const fer_carried* carried, const fer_tensor* result) {
  const fer_type type = fer_value_type(&result->value);
  FER_TRY(fer_port_check(carried->port, "the next run's input", &type));
  if (carried->is_guess && !fer_shapes_equal(&result->shape, &carried->current->shape)) {
    return fer_fail(
        FER_INVALID_INPUT,
        "state \"%.200s\" began as zeros of shape %s, but the run gives %s, so that was "
        "not its first shape; give the size of the batch, or set its first value",
        carried->port->name, fer_shape_text(&carried->current->shape).chars,
        fer_shape_text(&result->shape).chars);
  }
  return FER_OK;
}

fer_status fer_carried_accept(fer_carried* carried, const fer_tensor* result) {
  if (fer_carried_grows(carried)) {
    return result == carried->next
               ? FER_OK
               : fer_fail(FER_UNSUPPORTED, "state \"%.200s\" is on another device than its node",
                          carried->port->name);
  }
  FER_TRY(check_result(carried, result));
  carried->is_unchanged = result == carried->current;
  if (result == carried->next || carried->is_unchanged) {
    return FER_OK;
  }
  FER_TRY(fer_carried_prepare(carried, &result->shape));
  return fer_tensor_transfer(carried->host_pool, carried->next, result, NULL);
}

static void swap(fer_tensor** a, fer_tensor** b) {
  fer_tensor* kept = *a;
  *a = *b;
  *b = kept;
}

void fer_carried_advance(fer_carried* carried) {
  if (carried->is_unchanged) {
    return;
  }
  carried->is_guess = false;
  swap(&carried->current, &carried->next);
  if (!fer_carried_grows(carried)) {
    swap(&carried->current_store, &carried->next_store);
  }
}

void fer_carried_cut(fer_carried* carried, int64_t length) {
  fer_shape shape = carried->current->shape;
  shape.dims[0] = fer_min(shape.dims[0], length);
  point(carried->current, carried->current_store, &shape);
}

/* A dense tensor on the host, in the model's order, seen in the program's. It is not counted. */
static fer_tensor inner_view(const fer_carried* carried, const fer_tensor* tensor) {
  fer_tensor view = {.value.kind = FER_KIND_TENSOR,
                     .dtype = tensor->dtype,
                     .shape = fer_carry_inner_shape(carried->carry, &tensor->shape),
                     .count = tensor->count,
                     .data = tensor->data,
                     .strided = fer_carried_grows(carried)};
  fer_shape strides = tensor->shape;
  for (int axis = 0; axis < strides.rank; axis++) {
    strides.dims[axis] = fer_shape_product(&tensor->shape, axis + 1, strides.rank);
  }
  strides = fer_carry_inner_shape(carried->carry, &strides);
  for (int axis = 0; axis < strides.rank; axis++) {
    view.strides[axis] = strides.dims[axis];
  }
  return view;
}

fer_status fer_carried_write(fer_carried* carried, const fer_tensor* tensor) {
  fer_pool* host_pool = carried->host_pool;
  fer_tensor* dense = NULL;
  FER_TRY(fer_tensor_new_copy_in(host_pool, host_pool, FER_FOR_STAGING, tensor, &dense));
  const fer_tensor view = inner_view(carried, dense);
  fer_status status = fer_carried_prepare(carried, &view.shape);
  if (status == FER_OK) {
    status = fer_tensor_transfer(host_pool, carried->next, &view, NULL);
  }
  fer_release(dense);
  FER_TRY(status);
  fer_carried_advance(carried);
  return FER_OK;
}

fer_status fer_carried_read(const fer_carried* carried, fer_tensor** out_tensor) {
  const fer_tensor* current = carried->current;
  const fer_shape shape = fer_carry_model_shape(carried->carry, &current->shape);
  fer_tensor* copy = NULL;
  FER_TRY(fer_tensor_new(carried->host_pool, FER_FOR_TENSORS, current->dtype, &shape, &copy));
  fer_tensor view = inner_view(carried, copy);
  const fer_status status = fer_tensor_transfer(carried->host_pool, &view, current, NULL);
  if (status != FER_OK) {
    fer_release(copy);
    return status;
  }
  *out_tensor = copy;
  return FER_OK;
}
