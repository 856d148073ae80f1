#include "backends/cpu/dense/plane.h"

#include "core/base/checked.h"

bool fer_is_one_row(const fer_window* window) {
  const fer_window_axis* first = &window->axes[0];
  return window->rank == 1 ||
         (first->input == 1 && first->output == 1 && first->kernel == 1 && first->pad_begin == 0);
}

fer_plane fer_plane_of(const fer_window* window) {
  const fer_window_axis single = {.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
  if (fer_is_one_row(window)) {
    return (fer_plane){window->axes[window->rank - 1], single};
  }
  return (fer_plane){window->axes[0], window->axes[1]};
}

fer_status fer_reserve_workspace(fer_call* call, int64_t rows, int64_t columns,
                                 fer_workspace* out_workspace) {
  int64_t count = 0;
  if (!fer_checked_multiply(rows, columns, &count) || count > (int64_t)(SIZE_MAX / 16)) {
    return fer_node_fail(call->node, FER_OUT_OF_MEMORY, "its workspace is too large");
  }
  out_workspace->stride = fer_round_up((size_t)count * sizeof(float), FER_ALIGNMENT);
  return fer_call_reserve_scratch(call, fer_threads_count(call->threads), out_workspace->stride,
                                  &out_workspace->offset);
}

void fer_clear_marks(const fer_call* call, fer_workspace marks) {
  for (int worker = 0; worker < fer_threads_count(call->threads); worker++) {
    *(int64_t*)fer_workspace_at(call, marks, worker) = -1;
  }
}

bool fer_move_mark(const fer_call* call, fer_workspace marks, int worker, int64_t row) {
  int64_t* mark = fer_workspace_at(call, marks, worker);
  const bool moves = *mark != row;
  *mark = row;
  return moves;
}

fer_status fer_pack_filters(fer_call* call, int input, int64_t groups, fer_strips* out_strips) {
  const fer_operand* weights = &call->inputs[input];
  const int64_t depth = weights->count / weights->shape.dims[0];
  const fer_strip_layout layout = {.matrices = groups,
                                   .depth = depth,
                                   .columns = weights->shape.dims[0] / groups,
                                   .matrix_stride = weights->count / groups,
                                   .depth_stride = 1,
                                   .column_stride = depth,
                                   .details = {depth / weights->shape.dims[1]}};
  return fer_pack_weights(call, input, layout, out_strips);
}
