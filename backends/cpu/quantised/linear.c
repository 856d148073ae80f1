/* QuantizeLinear and DequantizeLinear: vector code between float32 and bytes, and a plain loop for
 * every other pair of types. */
#include "core/ops/quantised/linear.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/simd/quantise.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/graph/narrow_float.h"
#include "core/ops/quantised/integer.h"

/* Whole bytes of every packed type, so that threads never write to the same one. */
enum { CHUNK = 1024 };

typedef struct job job;

/* Handles `count` elements from `first` on. */
typedef void (*run_handler)(const job* self, const fer_byte_scaling* scaling, int64_t first,
                            int64_t count);

struct job {
  fer_granularity granularity;
  run_handler handle;
  int64_t element_cost;
  fer_dtype precision; /* of the division */
  bool saturate;
  bool is_signed;
  size_t scales_offset;
  size_t zeros_offset;

  const fer_operand* input;
  const fer_operand* output;
  const fer_operand* zero;
  const float* scales;
  const float* zeros;
};

static void quantise_bytes(const job* self, const fer_byte_scaling* scaling, int64_t first,
                           int64_t count) {
  FER_SIMD_SELECT(fer_quantise)
      ->quantise(scaling, (uint8_t*)self->output->data + first,
                 (const float*)self->input->data + first, count);
}

static void dequantise_bytes(const job* self, const fer_byte_scaling* scaling, int64_t first,
                             int64_t count) {
  FER_SIMD_SELECT(fer_quantise)
      ->dequantise(scaling, (float*)self->output->data + first,
                   (const uint8_t*)self->input->data + first, count);
}

static double round_to(fer_dtype dtype, double value) {
  double storage = 0;
  fer_store_double(dtype, &storage, 0, value);
  return fer_load_double(dtype, &storage, 0);
}

static void store_quantised(const job* self, int64_t index, double ratio, double zero) {
  const fer_dtype dtype = self->output->dtype;
  if (fer_dtype_in(dtype, FER_TINY_FLOATS)) {
    const double value = zero != 0 ? ratio + zero : ratio;
    fer_store_bits(fer_dtype_bits(dtype), self->output->data, index,
                   fer_narrow_float_encode(dtype, value, self->saturate));
    return;
  }
  const double levels = (double)((int64_t)1 << fer_dtype_bits(dtype));
  const double low = self->is_signed ? -levels / 2 : 0;
  const double level = fmin(fmax(nearbyint(ratio) + zero, low), low + levels - 1);
  fer_store_integer(dtype, self->output->data, index, (int64_t)level);
}

static void quantise_any(const job* self, const fer_byte_scaling* scaling, int64_t first,
                         int64_t count) {
  for (int64_t index = 0; index < count; index++) {
    const int64_t parameter = scaling->varies ? index : 0;
    const double value = fer_load_double(self->input->dtype, self->input->data, first + index);
    const double ratio =
        round_to(self->precision, value) / round_to(self->precision, scaling->scale[parameter]);
    store_quantised(self, first + index, round_to(self->precision, ratio),
                    scaling->zero[parameter]);
  }
}

static void dequantise_any(const job* self, const fer_byte_scaling* scaling, int64_t first,
                           int64_t count) {
  for (int64_t index = 0; index < count; index++) {
    const int64_t parameter = scaling->varies ? index : 0;
    const double value = fer_load_double(self->input->dtype, self->input->data, first + index);
    const float real = (float)(value - scaling->zero[parameter]) * scaling->scale[parameter];
    fer_store_double(self->output->dtype, self->output->data, first + index, real);
  }
}

/* Cuts the chunks into runs, along each of which the parameters are the same or consecutive. */
static void handle_chunks(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job* self = context;
  const fer_granularity* sizes = &self->granularity;
  const int64_t last = fer_min(end * CHUNK, self->input->count);
  for (int64_t first = begin * CHUNK; first < last;) {
    const int64_t inner = first % sizes->inner;
    const int64_t along = first / sizes->inner % sizes->length;
    const int64_t parameter = fer_parameter_index(sizes, first);
    fer_byte_scaling scaling = {self->is_signed, sizes->inner_stride != 0, self->scales + parameter,
                                self->zeros + parameter};
    int64_t count = sizes->inner - inner;
    if (sizes->inner == 1) {
      scaling.varies = sizes->block == 1;
      count = sizes->length - along;
      count = scaling.varies ? count : fer_min(count, sizes->block - (along % sizes->block));
    }
    count = fer_min(count, last - first);
    self->handle(self, &scaling, first, count);
    first += count;
  }
}

static fer_status reshape_shared(fer_call* call, fer_dtype real, fer_dtype quantised,
                                 run_handler for_bytes, run_handler for_any) {
  job* self = call->prepared;
  self->granularity =
      fer_granularity_of(call->node, &call->inputs[0].shape, &call->inputs[1].shape);
  self->is_signed =
      fer_dtype_in(quantised, FER_SIGNED_INTEGERS | FER_ONLY(FER_INT4) | FER_ONLY(FER_INT2));
  const bool is_fast = real == FER_FLOAT32 && fer_dtype_in(quantised, FER_BYTE_INTEGERS);
  self->handle = is_fast ? for_bytes : for_any;
  self->element_cost = is_fast ? 2 : 64;
  FER_TRY(
      fer_call_reserve_scratch(call, call->inputs[1].count, sizeof(float), &self->scales_offset));
  return fer_call_reserve_scratch(call, call->inputs[1].count, sizeof(float), &self->zeros_offset);
}

static fer_status reshape_quantise(fer_call* call) {
  job* self = call->prepared;
  const fer_dtype input = call->inputs[0].dtype;
  self->saturate = fer_node_integer(call->node, "saturate", 1) != 0;
  self->precision = (fer_dtype)fer_node_integer(call->node, "precision", FER_NO_DTYPE);
  if (self->precision == FER_NO_DTYPE) {
    const fer_dtype shared = input == call->inputs[1].dtype ? input : FER_FLOAT32;
    self->precision = input == FER_INT32 ? FER_FLOAT64 : shared;
  }
  const fer_dtype real = self->precision == input ? input : FER_NO_DTYPE;
  return reshape_shared(call, real, call->outputs[0].dtype, quantise_bytes, quantise_any);
}

static fer_status reshape_dequantise(fer_call* call) {
  return reshape_shared(call, call->outputs[0].dtype, call->inputs[0].dtype, dequantise_bytes,
                        dequantise_any);
}

static const float* floats_of(const fer_call* call, int index, size_t offset) {
  const fer_operand* input = fer_call_input(call, index);
  float* floats = (float*)((char*)call->scratch + offset);
  if (input == NULL) {
    return memset(floats, 0, call->inputs[1].count * sizeof(float));
  }
  if (input->dtype == FER_FLOAT32) {
    return input->data;
  }
  fer_convert(FER_FLOAT32, floats, input->dtype, input->data, input->count);
  return floats;
}

static fer_status run_linear(fer_call* call) {
  job* self = call->prepared;
  self->input = &call->inputs[0];
  self->output = &call->outputs[0];
  self->scales = floats_of(call, 1, self->scales_offset);
  self->zeros = floats_of(call, 2, self->zeros_offset);
  /* The bits after the last element of a packed type are zero. */
  ((uint8_t*)self->output->data)[fer_operand_bytes(self->output) - 1] = 0;
  fer_threads_split(call->threads, fer_divide_up(self->input->count, CHUNK),
                    CHUNK * self->element_cost, handle_chunks, self);
  return FER_OK;
}

const fer_kernel fer_cpu_linear_quantisation_kernels[] = {
    {.op = "QuantizeLinear",
     .prepared_size = sizeof(job),
     .reshape = reshape_quantise,
     .run = run_linear},
    {.op = "DequantizeLinear",
     .prepared_size = sizeof(job),
     .reshape = reshape_dequantise,
     .run = run_linear},
    {0},
};
