/* NonMaxSuppression. Candidates wait in a heap, since most are never reached. */
#include <math.h>

#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "core/base/checked.h"

typedef struct box {
  float low[2];
  float high[2];
  float area;
} box;

typedef struct candidate {
  float score;
  int64_t index;
} candidate;

/* A list is the boxes of one image, scored for one class. */
typedef struct suppression {
  const fer_call* call;
  bool centred;
  bool has_threshold;
  float score_threshold;
  float overlap_threshold;
  int64_t classes;
  int64_t boxes;
  int64_t limit;    /* of boxes chosen from a list */
  candidate* heaps; /* `boxes` for each worker */
  box* kept;        /* `limit` for each worker */
  int64_t* chosen;  /* `limit` for each list */
  int64_t* counts;  /* one for each list */
} suppression;

static float smaller(float a, float b) { return a < b ? a : b; }
static float larger(float a, float b) { return a > b ? a : b; }

static box read_box(const float* values, bool centred) {
  box result;
  for (int axis = 0; axis < 2; axis++) {
    const float first = values[axis];
    const float second = values[axis + 2];
    result.low[axis] = centred ? first - (second / 2) : smaller(first, second);
    result.high[axis] = centred ? first + (second / 2) : larger(first, second);
  }
  result.area = (result.high[0] - result.low[0]) * (result.high[1] - result.low[1]);
  return result;
}

static bool overlaps(const box* a, const box* b, float threshold) {
  const float height = smaller(a->high[0], b->high[0]) - larger(a->low[0], b->low[0]);
  const float width = smaller(a->high[1], b->high[1]) - larger(a->low[1], b->low[1]);
  const float shared = larger(height, 0) * larger(width, 0);
  return shared > 0 && shared / (a->area + b->area - shared) > threshold;
}

static bool outranks(candidate a, candidate b) {
  return a.score > b.score || (a.score == b.score && a.index < b.index);
}

static void sift_down(candidate* heap, int64_t count, int64_t position) {
  const candidate moving = heap[position];
  for (int64_t child = (2 * position) + 1; child < count; child = (2 * position) + 1) {
    child += child + 1 < count && outranks(heap[child + 1], heap[child]);
    if (!outranks(heap[child], moving)) {
      break;
    }
    heap[position] = heap[child];
    position = child;
  }
  heap[position] = moving;
}

static int64_t build_heap(const suppression* job, int64_t list, candidate* heap) {
  const float* scores = (const float*)job->call->inputs[1].data + (list * job->boxes);
  int64_t count = 0;
  for (int64_t i = 0; i < job->boxes; i++) {
    if (!job->has_threshold || scores[i] > job->score_threshold) {
      heap[count++] = (candidate){isnan(scores[i]) ? -INFINITY : scores[i], i};
    }
  }
  for (int64_t i = (count / 2) - 1; i >= 0; i--) {
    sift_down(heap, count, i);
  }
  return count;
}

static void suppress_task(void* context, int64_t begin, int64_t end, int worker) {
  const suppression* job = context;
  candidate* heap = job->heaps + (worker * job->boxes);
  box* kept = job->kept + (worker * job->limit);
  for (int64_t list = begin; list < end; list++) {
    const float* boxes =
        (const float*)job->call->inputs[0].data + (list / job->classes * job->boxes * 4);
    int64_t count = 0;
    for (int64_t waiting = build_heap(job, list, heap); waiting > 0 && count < job->limit;) {
      const int64_t index = heap[0].index;
      heap[0] = heap[--waiting];
      sift_down(heap, waiting, 0);
      kept[count] = read_box(boxes + (4 * index), job->centred);
      int64_t rival = 0;
      while (rival < count && !overlaps(&kept[rival], &kept[count], job->overlap_threshold)) {
        rival++;
      }
      if (rival == count) {
        job->chosen[(list * job->limit) + count++] = index;
      }
    }
    job->counts[list] = count;
  }
}

static fer_status suppress(fer_call* call, suppression* job, fer_arena* arena) {
  const int64_t lists = job->limit > 0 ? call->inputs[1].count / job->boxes : 0;
  const int64_t workers = lists > 1 ? fer_threads_count(call->threads) : lists;
  FER_TRY(fer_arena_new(arena, workers * job->boxes, &job->heaps));
  FER_TRY(fer_arena_new(arena, workers * job->limit, &job->kept));
  FER_TRY(fer_arena_new(arena, lists * job->limit, &job->chosen));
  FER_TRY(fer_arena_new(arena, lists, &job->counts));
  fer_threads_split(lists > 1 ? call->threads : NULL, lists, 8 * job->boxes, suppress_task, job);
  int64_t total = 0;
  for (int64_t list = 0; list < lists; list++) {
    total += job->counts[list];
  }
  FER_TRY(fer_call_create_output(call, 0, &FER_SHAPE(total, 3)));
  int64_t* output = call->outputs[0].data;
  for (int64_t list = 0; list < lists; list++) {
    for (int64_t i = 0; i < job->counts[list]; i++) {
      *output++ = list / job->classes;
      *output++ = list % job->classes;
      *output++ = job->chosen[(list * job->limit) + i];
    }
  }
  return FER_OK;
}

static fer_status suppression_run(fer_call* call) {
  const fer_operand* score_threshold = fer_call_input(call, 4);
  suppression job = {.call = call,
                     .centred = fer_node_integer(call->node, "center_point_box", 0) != 0,
                     .has_threshold = score_threshold != NULL && score_threshold->count > 0,
                     .score_threshold = (float)fer_scalar_input(call, 4, 0),
                     .overlap_threshold = (float)fer_scalar_input(call, 3, 0),
                     .classes = call->inputs[1].shape.dims[1],
                     .boxes = call->inputs[1].shape.dims[2]};
  job.limit = (int64_t)fmin(fmax(fer_scalar_input(call, 2, 0), 0), (double)job.boxes);
  if (!(job.overlap_threshold >= 0 && job.overlap_threshold <= 1)) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "iou_threshold must be in [0, 1], not %g",
                         job.overlap_threshold);
  }
  fer_arena arena = fer_arena_make(fer_call_pool(call), FER_FOR_SCRATCH);
  const fer_status status = suppress(call, &job, &arena);
  fer_arena_clear(&arena);
  return status;
}

const fer_kernel fer_cpu_suppression_kernels[] = {
    {.op = "NonMaxSuppression", .dtypes = FER_ONLY(FER_FLOAT32), .run = suppression_run},
    {0},
};
