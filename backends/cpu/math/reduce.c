/* The Reduce operators. Neighbouring axes that are both kept or both reduced are merged. The
 * innermost axis of each sort then span a matrix, with contiguous rows or contiguous columns, and
 * all other axes are loops around that. */
#include "core/ops/math/reduce.h"

#include <math.h>

#include "backends/cpu/families.h"
#include "backends/cpu/math/wide.h"
#include "backends/cpu/simd/fold.h"

/* How many elements are folded in float32 before they join a float64 total. */
enum { ROW_BLOCK = 4096, COLUMN_BLOCK = 64 };

typedef struct axis_list {
  int count; /* at least 1; the innermost axis comes first */
  int64_t sizes[FER_MAX_RANK];
  int64_t strides[FER_MAX_RANK];
  int64_t outer_count; /* the product of all sizes but the first */
} axis_list;

typedef struct reduce_plan {
  axis_list kept;
  axis_list reduced;
  bool folds_rows; /* whether the contiguous axis is reduced */
  fer_reduce_kind kind;
  fer_fold_kind fold;
  fer_dtype wide_dtype;
  fer_fold_function fast;
} reduce_plan;

static void add_axis(axis_list* list, int64_t size, int64_t stride) {
  const int last = list->count - 1;
  if (last >= 0 && list->sizes[last] * list->strides[last] == stride) {
    list->sizes[last] *= size;
  } else {
    list->sizes[list->count] = size;
    list->strides[list->count++] = stride;
  }
}

static void finish_axes(axis_list* list) {
  if (list->count == 0) {
    add_axis(list, 1, 1);
  }
  list->outer_count = 1;
  for (int i = 1; i < list->count; i++) {
    list->outer_count *= list->sizes[i];
  }
}

static int64_t outer_offset(const axis_list* list, int64_t index) {
  int64_t offset = 0;
  for (int i = 1; index != 0; i++) {
    offset += index % list->sizes[i] * list->strides[i];
    index /= list->sizes[i];
  }
  return offset;
}

static fer_status plan_axes(const fer_call* call, reduce_plan* plan) {
  const fer_shape* shape = &call->inputs[0].shape;
  const fer_operand* given = fer_call_input(call, 1);
  uint32_t axes = 0;
  FER_TRY(fer_reduced_axes(call->node, given != NULL ? given->data : NULL,
                           given != NULL ? given->count : 0, shape->rank, &axes));
  int64_t stride = 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    const bool is_reduced = (axes >> axis & 1) != 0;
    if (shape->dims[axis] != 1) {
      plan->folds_rows = stride == 1 ? is_reduced : plan->folds_rows;
      add_axis(is_reduced ? &plan->reduced : &plan->kept, shape->dims[axis], stride);
    }
    stride *= shape->dims[axis];
  }
  finish_axes(&plan->kept);
  finish_axes(&plan->reduced);
  return FER_OK;
}

static fer_status reshape_reduce(fer_call* call) {
  static const fer_fold_kind folds[] = {
      [FER_REDUCE_SUM] = FER_FOLD_SUM,      [FER_REDUCE_MEAN] = FER_FOLD_SUM,
      [FER_REDUCE_LOG_SUM] = FER_FOLD_SUM,  [FER_REDUCE_L1] = FER_FOLD_MAGNITUDES,
      [FER_REDUCE_L2] = FER_FOLD_SQUARES,   [FER_REDUCE_SUM_SQUARE] = FER_FOLD_SQUARES,
      [FER_REDUCE_MAX] = FER_FOLD_MAX,      [FER_REDUCE_MIN] = FER_FOLD_MIN,
      [FER_REDUCE_PROD] = FER_FOLD_PRODUCT,
  };
  reduce_plan* plan = call->prepared;
  FER_TRY(plan_axes(call, plan));
  const fer_dtype dtype = call->inputs[0].dtype;
  plan->kind = fer_reduce_kind_of(call->node);
  plan->fold = folds[plan->kind];
  const bool needs_reals = plan->kind == FER_REDUCE_L2 || plan->kind == FER_REDUCE_LOG_SUM;
  plan->wide_dtype = needs_reals ? FER_FLOAT64 : fer_wide_dtype(dtype);
  if (dtype == FER_FLOAT32) {
    const fer_fold_routines* routines = FER_SIMD_SELECT(fer_fold);
    plan->fast = (plan->folds_rows ? routines->each_row : routines->each_column)[plan->fold];
  }
  call->operations = (double)call->inputs[0].count;
  return FER_OK;
}

static fer_wide identity(const reduce_plan* plan, fer_dtype dtype) {
  const bool is_max = plan->fold == FER_FOLD_MAX;
  const bool is_extreme = is_max || plan->fold == FER_FOLD_MIN;
  if (plan->wide_dtype == FER_FLOAT64) {
    const double extreme = is_max ? -INFINITY : INFINITY;
    return (fer_wide){.real = is_extreme ? extreme : plan->fold == FER_FOLD_PRODUCT};
  }
  if (!is_extreme) {
    return (fer_wide){.whole = plan->fold == FER_FOLD_PRODUCT};
  }
  const bool is_signed = fer_dtype_in(dtype, FER_SIGNED_INTEGERS);
  const uint64_t largest = UINT64_MAX >> (64 - fer_dtype_bits(dtype) + is_signed);
  const uint64_t smallest = is_signed ? ~largest : 0;
  return (fer_wide){.bits = is_max ? smallest : largest};
}

static inline double step_real(fer_fold_kind fold, double total, double x) {
  switch (fold) {
    case FER_FOLD_SUM:
      return total + x;
    case FER_FOLD_MAGNITUDES:
      return total + fabs(x);
    case FER_FOLD_SQUARES:
      return total + (x * x);
    case FER_FOLD_MAX:
      return x > total || isnan(x) ? x : total;
    case FER_FOLD_MIN:
      return x < total || isnan(x) ? x : total;
    default:
      return total * x;
  }
}

static inline uint64_t step_whole(const reduce_plan* plan, fer_wide total, fer_wide x) {
  switch (plan->fold) {
    case FER_FOLD_SUM:
      return total.bits + x.bits;
    case FER_FOLD_MAGNITUDES:
      return total.bits + (plan->wide_dtype == FER_INT64 && x.whole < 0 ? 0 - x.bits : x.bits);
    case FER_FOLD_SQUARES:
      return total.bits + (x.bits * x.bits);
    case FER_FOLD_MAX:
      return fer_wide_less(plan->wide_dtype, total, x) ? x.bits : total.bits;
    case FER_FOLD_MIN:
      return fer_wide_less(plan->wide_dtype, x, total) ? x.bits : total.bits;
    default:
      return total.bits * x.bits;
  }
}

/* Part of the matrix: `length` elements for each of `width` results. */
typedef struct block {
  int64_t start;
  int64_t length;
  int64_t width;
} block;

/* Real elements are multiplied by `scale`. */
static void fold_plainly(const fer_call* call, block part, double scale, fer_wide* totals) {
  const reduce_plan* plan = call->prepared;
  const int64_t rows = plan->folds_rows ? part.width : part.length;
  const int64_t columns = plan->folds_rows ? part.length : part.width;
  const int64_t stride = (plan->folds_rows ? &plan->kept : &plan->reduced)->strides[0];
  fer_wide values[FER_CHUNK];
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < columns; column += FER_CHUNK) {
      const int64_t count = fer_min(FER_CHUNK, columns - column);
      fer_wide_load(plan->wide_dtype, values, &call->inputs[0],
                    part.start + (row * stride) + column, count);
      for (int64_t i = 0; i < count; i++) {
        fer_wide* total = &totals[plan->folds_rows ? row : i];
        if (plan->wide_dtype == FER_FLOAT64) {
          total->real = step_real(plan->fold, total->real, values[i].real * scale);
        } else {
          total->bits = step_whole(plan, *total, values[i]);
        }
      }
    }
  }
}

static void fold_quickly(const fer_call* call, block part, fer_wide* totals) {
  const reduce_plan* plan = call->prepared;
  const float* from = (const float*)call->inputs[0].data + part.start;
  float results[FER_CHUNK];
  if (plan->folds_rows) {
    plan->fast(results, from, part.width, plan->kept.strides[0], part.length);
  } else {
    plan->fast(results, from, part.length, plan->reduced.strides[0], part.width);
  }
  const fer_fold_kind joining = plan->fold == FER_FOLD_SQUARES ? FER_FOLD_SUM : plan->fold;
  for (int64_t i = 0; i < part.width; i++) {
    totals[i].real = step_real(joining, totals[i].real, results[i]);
  }
}

/* Folds all the elements of `width` neighbouring results. A `scale` of 0 asks for speed. */
static void fold(const fer_call* call, int64_t start, int64_t width, double scale,
                 fer_wide* totals) {
  const reduce_plan* plan = call->prepared;
  const axis_list* reduced = &plan->reduced;
  const fer_wide nothing = identity(plan, call->inputs[0].dtype);
  for (int64_t i = 0; i < width; i++) {
    totals[i] = nothing;
  }
  const int64_t step = plan->folds_rows ? ROW_BLOCK : COLUMN_BLOCK;
  for (int64_t outer = 0; outer < reduced->outer_count && call->inputs[0].count > 0; outer++) {
    const int64_t offset = start + outer_offset(reduced, outer);
    for (int64_t done = 0; done < reduced->sizes[0]; done += step) {
      const block part = {offset + (done * reduced->strides[0]),
                          fer_min(step, reduced->sizes[0] - done), width};
      if (plan->fast != NULL && scale == 0) {
        fold_quickly(call, part, totals);
      } else {
        fold_plainly(call, part, scale == 0 ? 1 : scale, totals);
      }
    }
  }
}

/* A sum can overflow although the mean or the norm is finite; that one is folded again, smaller. */
static double finish_real(const fer_call* call, int64_t start, int64_t length, fer_wide total) {
  const reduce_plan* plan = call->prepared;
  double scale = 1;
  if ((plan->kind == FER_REDUCE_MEAN || plan->kind == FER_REDUCE_L2) && !isfinite(total.real)) {
    scale = call->inputs[0].dtype == FER_FLOAT64 ? 0x1p-540 : 1;
    fold(call, start, 1, scale, &total);
  }
  switch (plan->kind) {
    case FER_REDUCE_MEAN:
      return total.real / (double)length / scale;
    case FER_REDUCE_L2:
      return sqrt(total.real) / scale;
    case FER_REDUCE_LOG_SUM:
      return log(total.real);
    default:
      return total.real;
  }
}

static void reduce_neighbours(const fer_call* call, int64_t first, int64_t width) {
  const reduce_plan* plan = call->prepared;
  const axis_list* kept = &plan->kept;
  const int64_t length = plan->reduced.sizes[0] * plan->reduced.outer_count;
  const int64_t start =
      outer_offset(kept, first / kept->sizes[0]) + (first % kept->sizes[0] * kept->strides[0]);
  fer_wide totals[FER_CHUNK];
  fold(call, start, width, 0, totals);
  for (int64_t i = 0; i < width; i++) {
    if (plan->wide_dtype == FER_FLOAT64) {
      totals[i].real = finish_real(call, start + (i * kept->strides[0]), length, totals[i]);
    } else if (plan->kind == FER_REDUCE_MEAN && length > 0) {
      totals[i].bits = plan->wide_dtype == FER_INT64 ? (uint64_t)(totals[i].whole / length)
                                                     : totals[i].bits / (uint64_t)length;
    }
  }
  fer_wide_store(&call->outputs[0], first, plan->wide_dtype, totals, width);
}

static void reduce_outputs(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const int64_t run = ((const reduce_plan*)call->prepared)->kept.sizes[0];
  for (int64_t first = begin; first < end;) {
    const int64_t width = fer_min(fer_min(FER_CHUNK, end - first), run - (first % run));
    reduce_neighbours(call, first, width);
    first += width;
  }
}

static void reduce_chunks(void* context, int64_t begin, int64_t end, int worker) {
  const int64_t count = ((const fer_call*)context)->outputs[0].count;
  reduce_outputs(context, begin * FER_CHUNK, fer_min(end * FER_CHUNK, count), worker);
}

static fer_status run_reduce(fer_call* call) {
  const reduce_plan* plan = call->prepared;
  const int64_t count = call->outputs[0].count;
  const int64_t cost = (call->inputs[0].count / count * (plan->fast != NULL ? 1 : 8)) + 8;
  if (plan->folds_rows) {
    fer_threads_split(call->threads, count, cost, reduce_outputs, call);
  } else {
    fer_threads_split(call->threads, fer_divide_up(count, FER_CHUNK),
                      cost * fer_min(count, FER_CHUNK), reduce_chunks, call);
  }
  return FER_OK;
}

#define REDUCE(type)                     \
  {.op = (type),                         \
   .dtypes = FER_PLAIN_DTYPES,           \
   .prepared_size = sizeof(reduce_plan), \
   .reshape = reshape_reduce,            \
   .run = run_reduce}

const fer_kernel fer_cpu_reduce_kernels[] = {
    REDUCE("ReduceL1"),        REDUCE("ReduceL2"),
    REDUCE("ReduceLogSum"),    REDUCE("ReduceMax"),
    REDUCE("ReduceMean"),      REDUCE("ReduceMin"),
    REDUCE("ReduceProd"),      REDUCE("ReduceSum"),
    REDUCE("ReduceSumSquare"), {0},
};
