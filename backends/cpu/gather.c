/* Kernels that read at positions which another tensor lists. */
#include <inttypes.h>
#include <string.h>

#include "backends/cpu/copy.h"
#include "backends/cpu/families.h"
#include "backends/cpu/indices.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"

static void gather_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const fer_addressing* addressing = call->prepared;
  const int64_t* offsets = call->scratch;
  const size_t unit_size = addressing->unit_size;
  const size_t block_size = fer_operand_bytes(&call->inputs[0]) / (size_t)addressing->repeats;
  const char* block = (const char*)call->inputs[0].data + (begin / addressing->count * block_size);
  int64_t skipped = begin % addressing->count;
  while (begin < end) {
    const int64_t count = fer_min(addressing->count - skipped, end - begin);
    fer_cpu_gather_units((char*)call->outputs[0].data + (begin * unit_size), block,
                         offsets + skipped, count, unit_size);
    begin += count;
    block += block_size;
    skipped = 0;
  }
}

static fer_status gather_run(fer_call* call) {
  const fer_addressing* addressing = call->prepared;
  FER_TRY(addressing->locate(call, addressing));
  fer_call_reads_part(call);
  fer_threads_split(call->threads, addressing->repeats * addressing->count,
                    2 + ((int64_t)addressing->unit_size / 4), gather_task, call);
  return FER_OK;
}

/* One constant index into the outermost axis picks bytes that lie together. */
static fer_status gather_reshape(fer_call* call) {
  FER_TRY(fer_cpu_address_slices(call));
  const fer_addressing* addressing = call->prepared;
  const fer_operand* data = &call->inputs[0];
  const fer_operand* indices = &call->inputs[1];
  if (addressing->repeats == 1 && indices->count == 1 && indices->constant && !data->constant) {
    const int64_t size = data->shape.dims[addressing->axis];
    const int64_t index = fer_load_integer(indices->dtype, indices->data, 0);
    if (index >= -size && index < size) {
      fer_call_offer_view(call, 0,
                          (size_t)(index < 0 ? index + size : index) * addressing->unit_size);
    }
  }
  return FER_OK;
}

static fer_status reverse_sequence_run(fer_call* call) {
  const fer_operand* input = &call->inputs[0];
  const int64_t* lengths = call->inputs[1].data;
  const bool batch_first = fer_node_integer(call->node, "batch_axis", 1) == 0;
  const int64_t batches = input->shape.dims[batch_first ? 0 : 1];
  const int64_t steps = input->shape.dims[batch_first ? 1 : 0];
  const size_t unit_size = fer_operand_bytes(input) / (size_t)(batches * steps);
  const size_t batch_stride = (batch_first ? (size_t)steps : 1) * unit_size;
  const size_t step_stride = (batch_first ? 1 : (size_t)batches) * unit_size;
  for (int64_t batch = 0; batch < batches; batch++) {
    const int64_t length = lengths[batch];
    if (length < 0 || length > steps) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "sequence_lens holds %" PRId64 ", and must be from 0 to %" PRId64,
                           length, steps);
    }
    char* to = (char*)call->outputs[0].data + (batch * batch_stride);
    const char* from = (const char*)input->data + (batch * batch_stride);
    for (int64_t step = 0; step < steps; step++) {
      const int64_t source = step < length ? length - 1 - step : step;
      memcpy(to + (step * step_stride), from + (source * step_stride), unit_size);
    }
  }
  return FER_OK;
}

#define GATHER_KERNEL(type, prepare)        \
  {.op = (type),                            \
   .dtypes = FER_UNPACKED_DTYPES,           \
   .prepared_size = sizeof(fer_addressing), \
   .unaligned_inputs = FER_INPUT(0),        \
   .reshape = (prepare),                    \
   .run = gather_run}

const fer_kernel fer_cpu_gather_kernels[] = {
    GATHER_KERNEL("Gather", gather_reshape),
    GATHER_KERNEL("GatherElements", fer_cpu_address_elements),
    GATHER_KERNEL("GatherND", fer_cpu_address_tuples),
    {.op = "ReverseSequence", .dtypes = FER_UNPACKED_DTYPES, .run = reverse_sequence_run},
    {0},
};
