/* Kernels whose outputs are as long as the data makes them. Temporary arrays lie in an arena of
 * the run's own, which is cleared on every path. */
#include <inttypes.h>
#include <string.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/families.h"
#include "backends/cpu/order.h"
#include "core/base/checked.h"
#include "core/base/sort.h"
#include "core/ops/indexing.h"
#include "core/ops/lists.h"

typedef struct selector {
  fer_status (*run)(fer_call* call, fer_arena* arena);
} selector;

static fer_status selection_run(fer_call* call) {
  fer_arena arena = fer_arena_make(fer_call_pool(call), FER_FOR_SCRATCH);
  const fer_status status = ((const selector*)call->detail)->run(call, &arena);
  fer_arena_clear(&arena);
  return status;
}

/* Input 0 as slices along the node's axis; or, if it has none, as single elements. */
typedef struct slices {
  fer_shape shape;
  int axis;
  int64_t outer;
  int64_t count;
  int64_t inner;
} slices;

static slices input_slices(const fer_call* call) {
  slices input = {.shape = FER_SHAPE(call->inputs[0].count)};
  if (fer_node_attribute(call->node, "axis") != NULL) {
    input.shape = call->inputs[0].shape;
    input.axis = fer_checked_axis(call->node, 0, input.shape.rank);
  }
  input.outer = fer_shape_product(&input.shape, 0, input.axis);
  input.count = input.shape.dims[input.axis];
  input.inner = fer_shape_product(&input.shape, input.axis + 1, input.shape.rank);
  return input;
}

/* Makes output 0 of the slices at `picked`, which it overwrites. */
static fer_status output_slices(fer_call* call, const slices* input, int64_t* picked,
                                int64_t count) {
  const fer_shape shape = fer_shape_with(&input->shape, input->axis, count);
  FER_TRY(fer_call_create_output(call, 0, &shape));
  const fer_operand* output = fer_call_output(call, 0);
  if (output == NULL || output->count == 0) {
    return FER_OK;
  }
  const size_t unit_size = fer_dtype_bytes(output->dtype, input->inner);
  for (int64_t index = 0; index < count; index++) {
    picked[index] *= (int64_t)unit_size;
  }
  for (int64_t block = 0; block < input->outer; block++) {
    fer_cpu_gather_units((char*)output->data + (block * count * unit_size),
                         (const char*)call->inputs[0].data + (block * input->count * unit_size),
                         picked, count, unit_size);
  }
  return FER_OK;
}

static fer_status compress(fer_call* call, fer_arena* arena) {
  const slices input = input_slices(call);
  const fer_operand* condition = &call->inputs[1];
  int64_t* picked = NULL;
  int64_t count = 0;
  FER_TRY(fer_arena_new(arena, condition->count, &picked));
  for (int64_t index = 0; index < condition->count; index++) {
    picked[count] = index;
    count += ((const uint8_t*)condition->data)[index] != 0;
  }
  if (count > 0 && picked[count - 1] >= input.count) {
    return fer_node_fail(call->node, FER_INVALID_INPUT,
                         "the condition picks position %" PRId64 " of only %" PRId64,
                         picked[count - 1], input.count);
  }
  return output_slices(call, &input, picked, count);
}

static inline bool is_non_zero(const fer_operand* input, int64_t index) {
  switch (input->dtype) {
    case FER_BOOL:
      return ((const uint8_t*)input->data)[index] != 0;
    case FER_STRING:
      return ((const fer_string*)input->data)[index].size != 0;
    case FER_COMPLEX64:
    case FER_COMPLEX128: {
      const fer_dtype part = input->dtype == FER_COMPLEX64 ? FER_FLOAT32 : FER_FLOAT64;
      return fer_load_double(part, input->data, 2 * index) != 0 ||
             fer_load_double(part, input->data, (2 * index) + 1) != 0;
    }
    default:
      return fer_element(input, index) != 0;
  }
}

static fer_status non_zero(fer_call* call, fer_arena* arena) {
  const fer_operand* input = &call->inputs[0];
  const int rank = input->shape.rank;
  bool* flags = NULL;
  int64_t count = 0;
  FER_TRY(fer_arena_new(arena, input->count, &flags));
  for (int64_t index = 0; index < input->count; index++) {
    flags[index] = is_non_zero(input, index);
    count += flags[index];
  }
  FER_TRY(fer_call_create_output(call, 0, &FER_SHAPE(rank, count)));
  if (fer_call_output(call, 0) == NULL || rank == 0) {
    return FER_OK;
  }
  int64_t* next = call->outputs[0].data;
  int64_t position[FER_MAX_RANK] = {0};
  for (int64_t index = 0; index < input->count; index++) {
    if (flags[index]) {
      for (int axis = 0; axis < rank; axis++) {
        next[axis * count] = position[axis];
      }
      next++;
    }
    for (int axis = rank - 1; axis >= 0 && ++position[axis] == input->shape.dims[axis]; axis--) {
      position[axis] = 0;
    }
  }
  return FER_OK;
}

typedef struct comparison {
  slices input;
  const fer_string* strings; /* or else */
  const uint64_t* keys;
  int64_t keys_per_element;
} comparison;

static int compare_elements(const comparison* by, int64_t a, int64_t b) {
  if (by->strings != NULL) {
    const fer_string left = by->strings[a];
    const fer_string right = by->strings[b];
    const size_t common = left.size < right.size ? left.size : right.size;
    const int order = common != 0 ? memcmp(left.bytes, right.bytes, common) : 0;
    return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
  }
  return (by->keys[a] > by->keys[b]) - (by->keys[a] < by->keys[b]);
}

static int compare_slices(const comparison* by, int64_t a, int64_t b) {
  const int64_t width = by->input.inner * by->keys_per_element;
  for (int64_t block = 0; width != 0 && block < by->input.outer; block++) {
    const int64_t first = block * by->input.count;
    for (int64_t item = 0; item < width; item++) {
      const int order =
          compare_elements(by, ((first + a) * width) + item, ((first + b) * width) + item);
      if (order != 0) {
        return order;
      }
    }
  }
  return 0;
}

static bool slice_comes_before(const void* a, const void* b, const void* context) {
  const int64_t left = *(const int64_t*)a;
  const int64_t right = *(const int64_t*)b;
  const int order = compare_slices(context, left, right);
  return order != 0 ? order < 0 : left < right;
}

static fer_status start_comparison(const fer_call* call, fer_arena* arena, comparison* out_by) {
  const fer_operand* input = &call->inputs[0];
  *out_by = (comparison){.input = input_slices(call), .keys_per_element = 1};
  fer_dtype dtype = input->dtype;
  if (dtype == FER_STRING) {
    out_by->strings = input->data;
    return FER_OK;
  }
  if (dtype == FER_COMPLEX64 || dtype == FER_COMPLEX128) {
    dtype = dtype == FER_COMPLEX64 ? FER_FLOAT32 : FER_FLOAT64;
    out_by->keys_per_element = 2;
  }
  uint64_t* keys = NULL;
  FER_TRY(fer_arena_new(arena, input->count * out_by->keys_per_element, &keys));
  fer_order_keys(dtype, input->data, 0, 1, input->count * out_by->keys_per_element, keys);
  out_by->keys = keys;
  return FER_OK;
}

static fer_status output_list(fer_call* call, int index, const int64_t* items, int64_t count) {
  if (index >= call->output_count) {
    return FER_OK;
  }
  FER_TRY(fer_call_create_output(call, index, &FER_SHAPE(count)));
  if (fer_call_output(call, index) != NULL) {
    memcpy(call->outputs[index].data, items, (size_t)count * sizeof(int64_t));
  }
  return FER_OK;
}

static fer_status unique(fer_call* call, fer_arena* arena) {
  comparison by;
  FER_TRY(start_comparison(call, arena, &by));
  const int64_t count = by.input.count;
  int64_t* order = NULL;
  FER_TRY(fer_arena_allocate(arena, (size_t)count, 4 * sizeof(int64_t), (void*)&order));
  int64_t* groups = order + count;
  int64_t* firsts = groups + count;
  int64_t* counts = firsts + count;
  for (int64_t index = 0; index < count; index++) {
    order[index] = index;
  }
  fer_sort(order, (size_t)count, sizeof(int64_t), slice_comes_before, &by);

  /* Each slice first names the earliest that equals it, and then that one's place in the output. */
  for (int64_t rank = 0; rank < count; rank++) {
    const bool repeats = rank > 0 && compare_slices(&by, order[rank - 1], order[rank]) == 0;
    groups[order[rank]] = repeats ? groups[order[rank - 1]] : order[rank];
  }
  const bool sorted = fer_node_integer(call->node, "sorted", 1) != 0;
  int64_t found = 0;
  for (int64_t step = 0; step < count; step++) {
    const int64_t index = sorted ? order[step] : step;
    if (groups[index] == index) {
      firsts[found] = index;
      groups[index] = found++;
    } else {
      groups[index] = groups[groups[index]];
    }
    counts[groups[index]]++;
  }
  FER_TRY(output_list(call, 1, firsts, found));
  FER_TRY(output_list(call, 2, groups, count));
  FER_TRY(output_list(call, 3, counts, found));
  return output_slices(call, &by.input, firsts, found);
}

#define SELECTION_KERNEL(type, function)  \
  {.op = (type),                          \
   .dtypes = FER_UNPACKED_DTYPES,         \
   .detail = &(const selector){function}, \
   .run = selection_run}

const fer_kernel fer_cpu_selection_kernels[] = {
    SELECTION_KERNEL("Compress", compress),
    SELECTION_KERNEL("NonZero", non_zero),
    SELECTION_KERNEL("Unique", unique),
    {0},
};
