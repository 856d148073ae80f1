#include "core/ops/strided.h"

#include "core/ops/rules.h"

void fer_copy_add_axis(fer_copy* copy, int64_t size, int64_t from_stride, int64_t to_stride) {
  if (size == 1) {
    return;
  }
  if (copy->rank > 0) {
    fer_copy_axis* last = &copy->axes[copy->rank - 1];
    if (last->from_stride == size * from_stride && last->to_stride == size * to_stride) {
      *last = (fer_copy_axis){last->size * size, from_stride, to_stride};
      return;
    }
  }
  copy->axes[copy->rank++] = (fer_copy_axis){size, from_stride, to_stride};
}

/* Leaves the axes alone: clearing them would cost more than a small copy does. */
static void start_copy(fer_copy* copy) {
  copy->rank = 0;
  copy->from_offset = 0;
  copy->to_offset = 0;
}

void fer_copy_to_dense(fer_copy* out_copy, int rank, const int64_t* sizes,
                       const int64_t* from_strides) {
  int64_t to_strides[FER_MAX_COPY_RANK];
  int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    to_strides[axis] = stride;
    stride *= sizes[axis];
  }
  start_copy(out_copy);
  for (int axis = 0; axis < rank; axis++) {
    fer_copy_add_axis(out_copy, sizes[axis], from_strides[axis], to_strides[axis]);
  }
}

void fer_copy_of_rows(fer_copy* out_copy, int64_t rows, int64_t width, int64_t from_stride,
                      int64_t to_stride) {
  start_copy(out_copy);
  fer_copy_add_axis(out_copy, rows, from_stride, to_stride);
  fer_copy_add_axis(out_copy, width, 1, 1);
}

int64_t fer_copy_count(const fer_copy* copy) {
  int64_t count = 1;
  for (int axis = 0; axis < copy->rank; axis++) {
    count *= copy->axes[axis].size;
  }
  return count;
}

bool fer_copy_is_contiguous(const fer_copy* copy) {
  return copy->rank == 0 ||
         (copy->rank == 1 && copy->axes[0].from_stride == 1 && copy->axes[0].to_stride == 1);
}

static int64_t source_position(const fer_copy* copy, int64_t index) {
  int64_t position = copy->from_offset;
  for (int axis = copy->rank - 1; axis >= 0; axis--) {
    position += index % copy->axes[axis].size * copy->axes[axis].from_stride;
    index /= copy->axes[axis].size;
  }
  return position;
}

void fer_elements_of_copy(const fer_inference* inference, fer_dim* out_elements) {
  const fer_copy_rule* rule = inference->node->op->detail;
  const int64_t count = fer_shape_count(&inference->outputs[0].shape);
  fer_copy copy;
  if (count == 0 || fer_input_count(inference, 0) <= 0 || !rule->describe(inference, &copy)) {
    return;
  }
  for (int64_t index = 0; index < count; index++) {
    out_elements[index] = fer_input_element(inference, 0, source_position(&copy, index));
  }
}
