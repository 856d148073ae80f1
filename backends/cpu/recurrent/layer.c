#include "backends/cpu/recurrent/layer.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/checked.h"

fer_status fer_layer_read(fer_call* call, fer_layer* out_layer) {
  FER_TRY(fer_recurrent_read(call->node, &out_layer->settings));
  const fer_recurrent* settings = &out_layer->settings;
  const fer_recurrent_sizes sizes =
      fer_recurrent_sizes_of(settings, &call->inputs[FER_RECURRENT_INPUT].shape,
                             &call->inputs[FER_RECURRENT_RECURRENCE].shape);
  out_layer->sizes = sizes;
  const fer_shape all_gates =
      FER_SHAPE(sizes.steps, sizes.batch, sizes.hidden, settings->gate_count);
  int64_t count = 0;
  if (!fer_shape_checked_count(&all_gates, &count)) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "gates of shape %s are too large",
                         fer_shape_text(&all_gates).chars);
  }
  call->operations =
      2.0 * (double)count * settings->directions * (double)(sizes.input + sizes.hidden);
  return FER_OK;
}

fer_status fer_layer_begin(const fer_call* call, const fer_layer* layer) {
  bool any_short = layer->sizes.steps == 0;
  const fer_operand* lengths = fer_call_input(call, FER_RECURRENT_LENGTHS);
  for (int64_t item = 0; lengths != NULL && item < lengths->count; item++) {
    const int64_t length = fer_layer_length(call, layer, item);
    if (length < 0 || length > layer->sizes.steps) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "sequence_lens[%" PRId64 "] is %" PRId64
                           ", but must be from 0 to %" PRId64,
                           item, length, layer->sizes.steps);
    }
    any_short = any_short || length < layer->sizes.steps;
  }
  for (int index = 0; any_short && index < call->output_count; index++) {
    const fer_operand* output = fer_call_output(call, index);
    if (output != NULL) {
      memset(output->data, 0, fer_operand_bytes(output));
    }
  }
  return FER_OK;
}

static size_t row_bytes(const fer_call* call, const fer_layer* layer) {
  return (size_t)layer->sizes.hidden * fer_dtype_size(call->inputs[FER_RECURRENT_INPUT].dtype);
}

void fer_layer_load_state(const fer_call* call, const fer_layer* layer, int index, int64_t row,
                          void* to) {
  const fer_operand* input = fer_call_input(call, index);
  const size_t size = row_bytes(call, layer);
  if (input != NULL) {
    memcpy(to, (const char*)input->data + (row * size), size);
  } else {
    memset(to, 0, size);
  }
}

void fer_layer_store(const fer_call* call, const fer_layer* layer, int index, int64_t row,
                     const void* from) {
  const fer_operand* output = fer_call_output(call, index);
  const size_t size = row_bytes(call, layer);
  if (output != NULL) {
    memcpy((char*)output->data + (row * size), from, size);
  }
}
