/* GatherBlockQuantized. Only the gathered elements are ever dequantised. */
#include <string.h>

#include "backends/cpu/families.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/vendor/low_bits.h"

enum { DATA, INDICES, SCALES, ZEROS };
enum { MAX_RUN = 256 };

typedef struct prepared {
  fer_block_gather gather;
  int64_t inner;               /* elements of one gathered slice */
  float levels[UINT8_MAX + 1]; /* the value of each bit pattern */
} prepared;

static fer_status reshape(fer_call* call) {
  fer_call_reads_part(call);
  prepared* self = call->prepared;
  const fer_operand* data = &call->inputs[DATA];
  FER_TRY(fer_block_gather_of(call->node, NULL, data->dtype, &data->shape, &self->gather));
  self->inner =
      fer_shape_product(&self->gather.shape, self->gather.gather_axis + 1, data->shape.rank);
  for (int code = 0; code < 1 << self->gather.bits; code++) {
    self->levels[code] = (float)fer_load_double(data->dtype, &(uint8_t){(uint8_t)code}, 0);
  }
  return FER_OK;
}

static double load_element(const fer_block_gather* gather, const fer_operand* from, int64_t index) {
  return from->dtype == FER_UINT8 ? (double)fer_load_bits(gather->bits, from->data, index)
                                  : fer_load_double(from->dtype, from->data, index);
}

/* The position of the scale of the data's element at `index`. */
static int64_t scale_index(const fer_block_gather* gather, const fer_shape* scales, int64_t index) {
  int64_t result = 0;
  int64_t stride = 1;
  for (int axis = scales->rank - 1; axis >= 0; axis--) {
    const int64_t position = index % gather->shape.dims[axis];
    index /= gather->shape.dims[axis];
    if (scales->dims[axis] > 1) {
      result += stride * (axis == gather->block_axis ? position / gather->block : position);
    }
    stride *= scales->dims[axis];
  }
  return result;
}

static double zero_at(const fer_call* call, const fer_block_gather* gather, int64_t parameter) {
  const fer_operand* zeros = fer_call_input(call, ZEROS);
  if (zeros == NULL) {
    return call->inputs[DATA].dtype == FER_UINT8 ? 1 << (gather->bits - 1) : 0;
  }
  /* Each row of packed zero points fills whole bytes. */
  const int last = zeros->shape.rank - 1;
  const int64_t length = call->inputs[SCALES].shape.dims[last];
  const int64_t stride = zeros->shape.dims[last] * gather->per_element;
  return load_element(gather, zeros, (parameter / length * stride) + (parameter % length));
}

/* Dequantises at most `count` elements from `first` on, while they share a scale, and gives their
 * number. */
static int64_t dequantise_run(const fer_call* call, int64_t first, int64_t count, char* to) {
  const prepared* self = call->prepared;
  const fer_block_gather* gather = &self->gather;
  const int64_t length = gather->shape.dims[gather->shape.rank - 1];
  const int64_t position = first % length;
  const int64_t sharing = gather->block_axis == gather->shape.rank - 1 ? gather->block : 1;
  count =
      fer_min(fer_min(count, MAX_RUN), fer_min(length - position, sharing - (position % sharing)));
  const fer_operand* scales = &call->inputs[SCALES];
  const int64_t parameter = scale_index(gather, &scales->shape, first);
  const float scale = (float)fer_load_double(scales->dtype, scales->data, parameter);
  const float zero = (float)zero_at(call, gather, parameter);
  const uint8_t* bytes = call->inputs[DATA].data;
  const unsigned mask = (1U << gather->bits) - 1;
  float values[MAX_RUN];
  for (int64_t index = 0; index < count; index++) {
    const uint64_t bit = (uint64_t)(first + index) * gather->bits;
    values[index] = (self->levels[(bytes[bit / 8] >> (bit % 8)) & mask] - zero) * scale;
  }
  fer_convert(scales->dtype, to, FER_FLOAT32, values, count);
  return count;
}

/* An index out of range gives zeros, by the operator's definition. */
static void gather_slices(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const prepared* self = call->prepared;
  const fer_operand* indices = &call->inputs[INDICES];
  const fer_operand* output = &call->outputs[0];
  const size_t size = fer_dtype_size(output->dtype);
  const int64_t length = self->gather.shape.dims[self->gather.gather_axis];
  for (int64_t slice = begin; slice < end; slice++) {
    const int64_t given = fer_load_integer(indices->dtype, indices->data, slice % indices->count);
    const bool inside = given >= -length && given < length;
    const int64_t position = inside ? (given + length) % length : 0;
    const int64_t first = ((slice / indices->count * length) + position) * self->inner;
    char* to = (char*)output->data + (slice * self->inner * size);
    if (!inside) {
      memset(to, 0, self->inner * size);
    }
    for (int64_t done = 0; inside && done < self->inner;) {
      done += dequantise_run(call, first + done, self->inner - done, to + (done * size));
    }
  }
}

static fer_status run(fer_call* call) {
  const prepared* self = call->prepared;
  fer_threads_split(call->threads, call->outputs[0].count / self->inner, 8 * self->inner,
                    gather_slices, call);
  return FER_OK;
}

const fer_kernel fer_cpu_low_bit_gather_kernels[] = {
    {.op = "com.microsoft.GatherBlockQuantized",
     .prepared_size = sizeof(prepared),
     .unaligned_inputs = FER_INPUT(SCALES),
     .reshape = reshape,
     .run = run},
    {0},
};
