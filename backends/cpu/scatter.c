/* Kernels that write at positions which another tensor lists. Updates are applied in their order,
 * so that repeated indices give the same result on every run. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "backends/cpu/indices.h"
#include "core/base/checked.h"
#include "core/ops/indexing.h"

typedef struct scatter_plan {
  fer_addressing addressing;
  fer_scatter_reduction reduction;
  size_t means_offset;
} scatter_plan;

/* Each term is divided before it is added, so that no sum overflows. */
typedef struct mean {
  int64_t updates;
  double real;
  uint64_t quotient;
  uint64_t remainder;
} mean;

static fer_status finish_reshape(fer_call* call) {
  scatter_plan* plan = call->prepared;
  FER_TRY(fer_read_scatter_reduction(call->node, &plan->reduction));
  if (plan->reduction != FER_SCATTER_MEAN) {
    return FER_OK;
  }
  return fer_call_reserve_scratch(call, call->inputs[0].count, sizeof(mean), &plan->means_offset);
}

static fer_status scatter_elements_reshape(fer_call* call) {
  FER_TRY(fer_cpu_address_elements(call));
  return finish_reshape(call);
}

static fer_status scatter_nd_reshape(fer_call* call) {
  FER_TRY(fer_cpu_address_tuples(call));
  return finish_reshape(call);
}

static inline double reduce_reals(fer_scatter_reduction reduction, double a, double b) {
  switch (reduction) {
    case FER_SCATTER_ADD:
      return a + b;
    case FER_SCATTER_MULTIPLY:
      return a * b;
    case FER_SCATTER_MAX:
      return a > b || isnan(a) ? a : b;
    default:
      return a < b || isnan(a) ? a : b;
  }
}

static int64_t reduce_integers(fer_scatter_reduction reduction, fer_dtype dtype, int64_t a,
                               int64_t b) {
  if (reduction == FER_SCATTER_ADD) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
  }
  if (reduction == FER_SCATTER_MULTIPLY) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
  }
  const bool a_is_less = dtype == FER_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
  return a_is_less == (reduction == FER_SCATTER_MIN) ? a : b;
}

static void reduce_complex(fer_scatter_reduction reduction, const fer_operand* output, int64_t to,
                           const fer_operand* updates, int64_t from) {
  const fer_dtype part = output->dtype == FER_COMPLEX64 ? FER_FLOAT32 : FER_FLOAT64;
  const double a = fer_load_double(part, output->data, 2 * to);
  const double b = fer_load_double(part, output->data, (2 * to) + 1);
  const double c = fer_load_double(part, updates->data, 2 * from);
  const double d = fer_load_double(part, updates->data, (2 * from) + 1);
  const bool adds = reduction == FER_SCATTER_ADD;
  fer_store_double(part, output->data, 2 * to, adds ? a + c : (a * c) - (b * d));
  fer_store_double(part, output->data, (2 * to) + 1, adds ? b + d : (a * d) + (b * c));
}

static void reduce_unit(const fer_call* call, int64_t to, int64_t from, int64_t count) {
  const fer_scatter_reduction reduction = ((const scatter_plan*)call->prepared)->reduction;
  const fer_operand* output = &call->outputs[0];
  const fer_operand* updates = &call->inputs[2];
  const fer_dtype dtype = output->dtype;
  if (dtype == FER_FLOAT32 && reduction == FER_SCATTER_ADD) {
    for (int64_t index = 0; index < count; index++) {
      ((float*)output->data)[to + index] += ((const float*)updates->data)[from + index];
    }
    return;
  }
  for (; count > 0; count--, to++, from++) {
    if (fer_dtype_in(dtype, FER_INTEGERS | FER_ONLY(FER_BOOL))) {
      const int64_t a = fer_load_integer(dtype, output->data, to);
      const int64_t b = fer_load_integer(dtype, updates->data, from);
      fer_store_integer(dtype, output->data, to, reduce_integers(reduction, dtype, a, b));
    } else if (dtype == FER_COMPLEX64 || dtype == FER_COMPLEX128) {
      reduce_complex(reduction, output, to, updates, from);
    } else {
      fer_set_element(output, to,
                      reduce_reals(reduction, fer_element(output, to), fer_element(updates, from)));
    }
  }
}

static void add_to_mean(mean* total, const fer_operand* source, int64_t index) {
  const int64_t terms = total->updates + 1;
  if (fer_dtype_in(source->dtype, FER_FLOATS)) {
    total->real += fer_element(source, index) / (double)terms;
    return;
  }
  const int64_t value = fer_load_integer(source->dtype, source->data, index);
  if (value >= 0 || source->dtype == FER_UINT64) {
    total->quotient += (uint64_t)value / (uint64_t)terms;
    total->remainder += (uint64_t)value % (uint64_t)terms;
  } else {
    total->quotient += (uint64_t)(value / terms) - 1;
    total->remainder += (uint64_t)((value % terms) + terms);
  }
}

/* The data's own element counts too, and the mean of integers rounds down. */
static void average(const fer_call* call) {
  const scatter_plan* plan = call->prepared;
  const fer_operand* output = &call->outputs[0];
  const fer_operand* updates = &call->inputs[2];
  const int64_t* offsets = call->scratch;
  const int64_t size = (int64_t)fer_dtype_size(output->dtype);
  const int64_t unit = (int64_t)plan->addressing.unit_size / size;
  mean* means = (mean*)((char*)call->scratch + plan->means_offset);
  memset(means, 0, (size_t)output->count * sizeof(mean));
  for (int64_t index = 0; index < updates->count; index++) {
    means[(offsets[index / unit] / size) + (index % unit)].updates++;
  }
  for (int64_t index = 0; index < updates->count; index++) {
    add_to_mean(&means[(offsets[index / unit] / size) + (index % unit)], updates, index);
  }
  for (int64_t index = 0; index < output->count; index++) {
    mean* total = &means[index];
    if (total->updates == 0) {
      continue;
    }
    add_to_mean(total, output, index);
    if (fer_dtype_in(output->dtype, FER_FLOATS)) {
      fer_set_element(output, index, total->real);
    } else {
      const uint64_t carried = total->remainder / (uint64_t)(total->updates + 1);
      fer_store_integer(output->dtype, output->data, index, (int64_t)(total->quotient + carried));
    }
  }
}

static void replace(const fer_call* call, const fer_addressing* addressing) {
  const int64_t* offsets = call->scratch;
  const size_t size = addressing->unit_size;
  const char* from = call->inputs[2].data;
  char* to = call->outputs[0].data;
  for (int64_t index = 0; index < addressing->count; index++, from += size) {
    if (size == sizeof(float)) {
      memcpy(to + offsets[index], from, sizeof(float));
    } else {
      memcpy(to + offsets[index], from, size);
    }
  }
}

static fer_status scatter_run(fer_call* call) {
  const scatter_plan* plan = call->prepared;
  const fer_addressing* addressing = &plan->addressing;
  const fer_operand* output = &call->outputs[0];
  FER_TRY(addressing->locate(call, addressing));
  fer_cpu_copy_bytes(call->threads, output->data, call->inputs[0].data, fer_operand_bytes(output));
  if (plan->reduction == FER_SCATTER_REPLACE) {
    replace(call, addressing);
  } else if (plan->reduction == FER_SCATTER_MEAN) {
    average(call);
  } else {
    const int64_t* offsets = call->scratch;
    const int64_t size = (int64_t)fer_dtype_size(output->dtype);
    const int64_t unit = (int64_t)addressing->unit_size / size;
    for (int64_t index = 0; index < addressing->count; index++) {
      reduce_unit(call, offsets[index] / size, index * unit, unit);
    }
  }
  return FER_OK;
}

/* Where in the cache's sequence axis of `capacity` a sample's `length` new positions begin. */
static fer_status write_position(const fer_call* call, int64_t sample, int64_t length,
                                 int64_t capacity, int64_t* out_position) {
  const fer_operand* indices = fer_call_input(call, 2);
  const int64_t index = indices != NULL ? ((const int64_t*)indices->data)[sample] : 0;
  if (fer_text_equal(fer_node_string(call->node, "mode", "linear"), "circular")) {
    *out_position = ((index % capacity) + capacity) % capacity;
    return FER_OK;
  }
  if (index < 0 || index > capacity - length) {
    return fer_node_fail(call->node, FER_INVALID_INPUT,
                         "cannot write %" PRId64 " positions at %" PRId64 " in a cache of %" PRId64,
                         length, index, capacity);
  }
  *out_position = index;
  return FER_OK;
}

static fer_status tensor_scatter_run(fer_call* call) {
  const fer_operand* cache = &call->outputs[0];
  const fer_operand* update = &call->inputs[1];
  const int axis = fer_checked_axis(call->node, -2, cache->shape.rank);
  const int64_t rows = fer_shape_product(&cache->shape, 1, axis);
  const int64_t inner = fer_shape_product(&cache->shape, axis + 1, cache->shape.rank);
  const int64_t capacity = cache->shape.dims[axis];
  const int64_t length = update->shape.dims[axis];
  fer_cpu_copy_bytes(call->threads, cache->data, call->inputs[0].data, fer_operand_bytes(cache));
  for (int64_t sample = 0; sample < cache->shape.dims[0]; sample++) {
    int64_t position = 0;
    FER_TRY(write_position(call, sample, length, capacity, &position));
    for (int64_t done = 0; done < length; position = 0) {
      const int64_t count = fer_min(length - done, capacity - position);
      fer_copy copy;
      fer_copy_of_rows(&copy, rows, count * inner, length * inner, capacity * inner);
      copy.from_offset = ((sample * rows * length) + done) * inner;
      copy.to_offset = ((sample * rows * capacity) + position) * inner;
      fer_cpu_copy(call->threads, &copy, fer_dtype_size(cache->dtype), cache->data, update->data);
      done += count;
    }
  }
  return FER_OK;
}

const fer_kernel fer_cpu_scatter_kernels[] = {
    {.op = "ScatterElements",
     .dtypes = FER_UNPACKED_DTYPES,
     .prepared_size = sizeof(scatter_plan),
     .in_place_inputs = FER_INPUT(0),
     .reshape = scatter_elements_reshape,
     .run = scatter_run},
    {.op = "ScatterND",
     .dtypes = FER_UNPACKED_DTYPES,
     .prepared_size = sizeof(scatter_plan),
     .in_place_inputs = FER_INPUT(0),
     .reshape = scatter_nd_reshape,
     .run = scatter_run},
    {.op = "TensorScatter",
     .dtypes = FER_UNPACKED_DTYPES,
     .in_place_inputs = FER_INPUT(0),
     .run = tensor_scatter_run},
    {0},
};
