#include "backends/cpu/indices.h"

#include <inttypes.h>

#include "core/ops/indexing.h"

static fer_status reject_index(const fer_call* call, int64_t index, int axis) {
  const fer_shape* data = &call->inputs[0].shape;
  return fer_node_fail(
      call->node, FER_INVALID_INPUT,
      "index %" PRId64 " is out of range for axis %d of %s, which takes %" PRId64 " to %" PRId64,
      index, axis, fer_shape_text(data).chars, -data->dims[axis], data->dims[axis] - 1);
}

/* Turns `count` indices along `axis`, from `first` on, into offsets. The nth is `base` + n * `step`
 * + its index * `stride`. */
typedef struct index_run {
  int64_t first;
  int64_t count;
  int axis;
  int64_t base;
  int64_t step;
  int64_t stride;
} index_run;

static inline fer_status locate_run(const fer_call* call, index_run run, int64_t* out_offsets) {
  const int64_t size = call->inputs[0].shape.dims[run.axis];
  const bool wide = call->inputs[1].dtype == FER_INT64;
  const void* indices = call->inputs[1].data;
  for (int64_t item = 0; item < run.count; item++) {
    const int64_t position = run.first + item;
    const int64_t given =
        wide ? ((const int64_t*)indices)[position] : ((const int32_t*)indices)[position];
    const int64_t index = given < 0 ? given + size : given;
    if ((uint64_t)index >= (uint64_t)size) {
      return reject_index(call, given, run.axis);
    }
    out_offsets[item] = run.base + (item * run.step) + (index * run.stride);
  }
  return FER_OK;
}

static void byte_strides(const fer_operand* data, int64_t* out_strides) {
  fer_shape_strides(&data->shape, out_strides);
  for (int axis = 0; axis < data->shape.rank; axis++) {
    out_strides[axis] *= (int64_t)fer_dtype_size(data->dtype);
  }
}

static fer_status locate_slices(const fer_call* call, const fer_addressing* addressing) {
  const index_run run = {.count = addressing->count,
                         .axis = addressing->axis,
                         .stride = (int64_t)addressing->unit_size};
  return locate_run(call, run, call->scratch);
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
    const index_run run = {start, width, addressing->axis, base, strides[last], indexed_stride};
    FER_TRY(locate_run(call, run, offsets + start));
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
      const int axis = batch_rank + item;
      const index_run run = {(tuple * length) + item, 1, axis, offset, 0, strides[axis]};
      FER_TRY(locate_run(call, run, &offset));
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
