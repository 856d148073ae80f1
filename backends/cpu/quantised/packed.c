/* DequantizePacked. */
#include "backends/cpu/families.h"
#include "core/graph/convert.h"
#include "core/ops/quantised/gguf.h"

static fer_status create(const fer_node* node, fer_arena* arena, void* state) {
  (void)arena;
  return fer_gguf_format_of(node, state);
}

static const fer_gguf_format* format_of(const fer_call* call) {
  return *(const fer_gguf_format* const*)call->state;
}

static void decode_blocks(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const fer_gguf_format* format = format_of(call);
  const fer_operand* output = &call->outputs[0];
  for (int64_t block = begin; block < end; block++) {
    const uint8_t* bytes = (const uint8_t*)call->inputs[0].data + (block * format->bytes);
    for (int index = 0; index < format->elements; index++) {
      fer_store_double(output->dtype, output->data, (block * format->elements) + index,
                       format->decode(bytes, index));
    }
  }
}

static fer_status run(fer_call* call) {
  const fer_gguf_format* format = format_of(call);
  fer_threads_split(call->threads, call->inputs[0].count / format->bytes, 64 * format->elements,
                    decode_blocks, call);
  return FER_OK;
}

const fer_kernel fer_cpu_packed_quantisation_kernels[] = {
    {.op = "DequantizePacked",
     .state_size = sizeof(const fer_gguf_format*),
     .create = create,
     .run = run},
    {0},
};
