#include "backends/cpu/broadcast.h"

#include "core/base/checked.h"

/* Threads share the output in multiples of this many elements, so never a cache line. */
enum { GRAIN = 256 };

static bool continues(const fer_broadcast_axis* inner, const fer_broadcast_axis* outer) {
  for (int i = 0; i < FER_MAX_BROADCAST_INPUTS; i++) {
    if (outer->strides[i] != inner->strides[i] * inner->size) {
      return false;
    }
  }
  return true;
}

void fer_broadcast_prepare(fer_broadcast_loop* loop, const fer_operand* output,
                           const fer_operand* const* inputs, int input_count) {
  *loop = (fer_broadcast_loop){.input_count = input_count,
                               .count = output->count,
                               .output_size = fer_dtype_size(output->dtype)};
  int64_t strides[FER_MAX_BROADCAST_INPUTS];
  for (int i = 0; i < input_count; i++) {
    loop->input_sizes[i] = fer_dtype_size(inputs[i]->dtype);
    strides[i] = 1;
  }
  for (int back = 1; back <= output->shape.rank; back++) {
    fer_broadcast_axis axis = {.size = output->shape.dims[output->shape.rank - back]};
    for (int i = 0; i < input_count; i++) {
      const fer_shape* shape = &inputs[i]->shape;
      if (back <= shape->rank && shape->dims[shape->rank - back] != 1) {
        axis.strides[i] = strides[i];
        strides[i] *= axis.size;
      }
    }
    if (axis.size == 1) {
      continue;
    }
    if (loop->rank > 0 && continues(&loop->axes[loop->rank - 1], &axis)) {
      loop->axes[loop->rank - 1].size *= axis.size;
    } else {
      loop->axes[loop->rank++] = axis;
    }
  }
  while (loop->rank < 2) {
    loop->axes[loop->rank++].size = 1;
  }
}

typedef struct job {
  const fer_broadcast_loop* loop;
  void* output;
  const void* const* inputs;
  fer_tile_function function;
  const void* context;
} job;

/* The tile that starts at `position`, but for its size. */
static fer_tile tile_at(const job* work, int64_t position) {
  const fer_broadcast_loop* loop = work->loop;
  int64_t offsets[FER_MAX_BROADCAST_INPUTS] = {0};
  int64_t rest = position;
  for (const fer_broadcast_axis* axis = loop->axes; rest != 0; axis++) {
    for (int i = 0; i < loop->input_count; i++) {
      offsets[i] += rest % axis->size * axis->strides[i];
    }
    rest /= axis->size;
  }
  fer_tile tile = {.output = (char*)work->output + (position * loop->output_size)};
  for (int i = 0; i < loop->input_count; i++) {
    tile.inputs[i] = (const char*)work->inputs[i] + (offsets[i] * loop->input_sizes[i]);
    tile.steps[i] = loop->axes[0].strides[i];
    tile.row_strides[i] = loop->axes[1].strides[i];
  }
  return tile;
}

static void run_grains(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job* work = context;
  const int64_t width = work->loop->axes[0].size;
  const int64_t height = work->loop->axes[1].size;
  const int64_t stop = fer_min(end * GRAIN, work->loop->count);
  for (int64_t position = begin * GRAIN; position < stop;) {
    fer_tile tile = tile_at(work, position);
    tile.columns = fer_min(width - (position % width), stop - position);
    tile.rows = 1;
    if (tile.columns == width) {
      tile.rows = fer_min(height - (position / width % height), (stop - position) / width);
    }
    work->function(&tile, work->context);
    position += tile.rows * tile.columns;
  }
}

void fer_broadcast_run(const fer_broadcast_loop* loop, fer_threads* threads, void* output,
                       const void* const* inputs, fer_tile_function function, const void* context) {
  job work = {loop, output, inputs, function, context};
  if (loop->count > GRAIN || loop->rank > 2) {
    fer_threads_split(threads, fer_divide_up(loop->count, GRAIN),
                      GRAIN * (int64_t)(loop->input_count + 1), run_grains, &work);
  } else if (loop->count > 0) {
    fer_tile tile = tile_at(&work, 0);
    tile.rows = loop->axes[1].size;
    tile.columns = loop->axes[0].size;
    function(&tile, context);
  }
}
