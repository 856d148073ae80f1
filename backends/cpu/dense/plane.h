/* What the fast convolutions share. They work on channels-last float32 images of two axes. */
#ifndef FERRULE_BACKENDS_CPU_DENSE_PLANE_H_
#define FERRULE_BACKENDS_CPU_DENSE_PLANE_H_

#include "backends/cpu/convolution.h"
#include "backends/cpu/dense/product.h"

typedef struct fer_plane {
  fer_window_axis down;
  fer_window_axis across;
} fer_plane;

/* Whether a window of one or two axes is that of a signal, or of an image of one row. */
bool fer_is_one_row(const fer_window* window);

/* Such a row becomes a column, which lies alike in memory and can be cut into bands. */
fer_plane fer_plane_of(const fer_window* window);

/* The input positions that `count` adjacent outputs read, from the first to the last. */
static inline int64_t fer_axis_span(const fer_window_axis* axis, int64_t count) {
  return ((count - 1) * axis->stride) + ((axis->kernel - 1) * axis->dilation) + 1;
}

/* Memory that each thread has to itself. */
typedef struct fer_workspace {
  size_t offset;
  size_t stride;
} fer_workspace;

/* During reshape: room for rows * columns floats for each thread. Fails on overflow. */
FER_MUST_CHECK fer_status fer_reserve_workspace(fer_call* call, int64_t rows, int64_t columns,
                                                fer_workspace* out_workspace);

static inline void* fer_workspace_at(const fer_call* call, fer_workspace workspace, int worker) {
  return (char*)call->scratch + workspace.offset + ((size_t)worker * workspace.stride);
}

/* A workspace can hold what a thread has derived from the first of a block's rows, for its next
 * block. These keep track of that, in a workspace of FER_MARK_FLOATS. */
enum { FER_MARK_FLOATS = 2 };

void fer_clear_marks(const fer_call* call, fer_workspace marks);

/* Records `row`, and tells whether the thread's mark was another. */
bool fer_move_mark(const fer_call* call, fer_workspace marks, int worker, int64_t row);

/* Packs convolution weights of [outputs][inputs][taps] as one matrix for each group, whose rows are
 * in the order [taps][inputs]. */
FER_MUST_CHECK fer_status fer_pack_filters(fer_call* call, int input, int64_t groups,
                                           fer_strips* out_strips);

#endif
