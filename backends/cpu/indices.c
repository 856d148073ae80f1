#include "backends/cpu/indices.h"

#include <inttypes.h>

#include "core/ops/indexing.h"

static inline int64_t load_index(const fer_operand* indices, int64_t position) {
  return indices->dtype == FER_INT64 ? ((const int64_t*)indices->data)[position]
                                     : ((const int32_t*)indices->data)[position];
}

static fer_status reject_index(const fer_call* call, int64_t index, int axis) {
  const fer_shape* data = &call->inputs[0].shape;
  return fer_node_fail(
      call->node, FER_INVALID_INPUT,
      "index %" PRId64 " is out of range for axis %d of %s, which takes %" PRId64 " to %" PRId64,
      index, axis, fer_shape_text(data).chars, -data->dims[axis], data->dims[axis] - 1);
}

static inline fer_status read_index(const fer_call* call, int64_t position, int axis,
                                    int64_t* out_index) {
  const int64_t size = call->inputs[0].shape.dims[axis];
  const int64_t index = load_index(&call->inputs[1], position);
  *out_index = index < 0 ? index + size : index;
  return (uint64_t)*out_index < (uint64_t)size ? FER_OK : reject_index(call, index, axis);
}

static void byte_strides(const fer_operand* data, int64_t* out_strides) {
  fer_shape_strides(&data->shape, out_strides);
  for (int axis = 0; axis < data->shape.rank; axis++) {
    out_strides[axis] *= (int64_t)fer_dtype_size(data->dtype);
  }
}

static fer_status locate_slices(const fer_call* call, const fer_addressing* addressing) {
  int64_t* offsets = call->scratch;
  for (int64_t position = 0; position < addressing->count; position++) {
    int64_t index = 0;
    FER_TRY(read_index(call, position, addressing->axis, &index));
    offsets[position] = index * (int64_t)addressing->unit_size;
  }
  return FER_OK;
}

static fer_status locate_elements(const fer_call* call, const fer_addressing* addressing) {
  const fer_shape* shape = &call->inputs[1].shape;
  const int last = shape->rank - 1;
  int64_t* offsets = call->scratch;
  int64_t strides[FER_MAX_RANK];
  byte_strides(&call->inputs[0], strides);
  const int64_t indexed_stride = strides[addressing->axis];
  strides[addressing->axis] = 0;
  const int64_t width = shape->dims[last];
  for (int64_t start = 0; start < addressing->count; start += width) {
    int64_t base = 0;
    int64_t row = start / width;
    for (int axis = last - 1; axis >= 0; axis--) {
      base += row % shape->dims[axis] * strides[axis];
      row /= shape->dims[axis];
    }
    for (int64_t column = 0; column < width; column++) {
      int64_t index = 0;
      FER_TRY(read_index(call, start + column, addressing->axis, &index));
      offsets[start + column] = base + (column * strides[last]) + (index * indexed_stride);
    }
  }
  return FER_OK;
}

static fer_status locate_tuples(const fer_call* call, const fer_addressing* addressing) {
  const fer_shape* shape = &call->inputs[1].shape;
  const int batch_rank = addressing->axis;
  const int length = (int)shape->dims[shape->rank - 1];
  const int64_t per_batch = fer_shape_product(shape, batch_rank, shape->rank - 1);
  int64_t* offsets = call->scratch;
  int64_t strides[FER_MAX_RANK];
  byte_strides(&call->inputs[0], strides);
  for (int64_t tuple = 0; tuple < addressing->count; tuple++) {
    int64_t offset = batch_rank > 0 ? tuple / per_batch * strides[batch_rank - 1] : 0;
    for (int item = 0; item < length; item++) {
      int64_t index = 0;
      FER_TRY(read_index(call, (tuple * length) + item, batch_rank + item, &index));
      offset += index * strides[batch_rank + item];
    }
    offsets[tuple] = offset;
  }
  return FER_OK;
}

/* A unit spans the data's axes from `first_whole_axis` on. */
static fer_status prepare(fer_call* call, fer_addressing addressing, int first_whole_axis) {
  const fer_operand* data = &call->inputs[0];
  const int64_t unit = fer_shape_product(&data->shape, first_whole_axis, data->shape.rank);
  addressing.unit_size = fer_dtype_bytes(data->dtype, unit);
  *(fer_addressing*)call->prepared = addressing;
  size_t offset = 0;
  return fer_call_reserve_scratch(call, addressing.count, sizeof(int64_t), &offset);
}

fer_status fer_cpu_address_slices(fer_call* call) {
  const fer_shape* data = &call->inputs[0].shape;
  const int axis = fer_checked_axis(call->node, 0, data->rank);
  const fer_addressing addressing = {.repeats = fer_shape_product(data, 0, axis),
                                     .count = call->inputs[1].count,
                                     .axis = axis,
                                     .locate = locate_slices};
  return prepare(call, addressing, axis + 1);
}

fer_status fer_cpu_address_elements(fer_call* call) {
  const int rank = call->inputs[0].shape.rank;
  const fer_addressing addressing = {.repeats = 1,
                                     .count = call->inputs[1].count,
                                     .axis = fer_checked_axis(call->node, 0, rank),
                                     .locate = locate_elements};
  return prepare(call, addressing, rank);
}

fer_status fer_cpu_address_tuples(fer_call* call) {
  const fer_shape* indices = &call->inputs[1].shape;
  const bool batched = fer_node_is(call->node, "GatherND");
  const int batch_rank = batched ? (int)fer_node_integer(call->node, "batch_dims", 0) : 0;
  const fer_addressing addressing = {.repeats = 1,
                                     .count = fer_shape_product(indices, 0, indices->rank - 1),
                                     .axis = batch_rank,
                                     .locate = locate_tuples};
  return prepare(call, addressing, batch_rank + (int)indices->dims[indices->rank - 1]);
}
