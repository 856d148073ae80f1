#include "backends/cpu/simd/cast.h"

#include <string.h>

#include "backends/cpu/families.h"
#include "core/base/checked.h"
#include "core/base/number_text.h"
#include "core/graph/convert.h"
#include "core/ops/math/cast.h"

enum { GRAIN = 1024 }; /* elements; fills whole bytes of every packed type */

#define EIGHT_BIT_FLOATS (FER_TINY_FLOATS & ~FER_PACKED_DTYPES)

typedef struct cast_plan {
  fer_cast_mode mode;
  fer_conversion fast;
  bool keeps_bits;
} cast_plan;

static fer_status reshape_cast(fer_call* call) {
  cast_plan* plan = call->prepared;
  const fer_dtype from = call->inputs[0].dtype;
  const fer_dtype to = call->outputs[0].dtype;
  plan->keeps_bits = from == to || fer_node_is(call->node, "BitCast");
  if (plan->keeps_bits) {
    /* A complex number is aligned only as its parts are. */
    if (from != FER_COMPLEX64) {
      fer_call_offer_view(call, 0, 0);
    }
    return FER_OK;
  }
  if (to == FER_FLOAT32) {
    plan->fast = FER_SIMD_SELECT(fer_cast)->to_float[from];
  } else if (from == FER_FLOAT32) {
    plan->fast = FER_SIMD_SELECT(fer_cast)->from_float[to];
  }
  return fer_cast_mode_of(call->node, &plan->mode);
}

static void store_real(const fer_call* call, int64_t index, double value) {
  const fer_cast_mode mode = ((const cast_plan*)call->prepared)->mode;
  const fer_operand* output = &call->outputs[0];
  uint8_t* bytes = output->data;
  if (output->dtype == FER_FLOAT8_E8M0) {
    bytes[index] = (uint8_t)fer_e8m0_encode(value, mode.saturate, mode.rounding);
  } else if (fer_dtype_in(output->dtype, EIGHT_BIT_FLOATS)) {
    bytes[index] = (uint8_t)fer_narrow_float_encode(output->dtype, value, mode.saturate);
  } else {
    fer_store_double(output->dtype, output->data, index, value);
  }
}

static void convert_grains(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const cast_plan* plan = call->prepared;
  const fer_operand* input = &call->inputs[0];
  const fer_operand* output = &call->outputs[0];
  const int64_t start = begin * GRAIN;
  const int64_t count = fer_min(end * GRAIN, input->count) - start;
  const char* from = (const char*)input->data + fer_dtype_bytes(input->dtype, start);
  char* to = (char*)output->data + fer_dtype_bytes(output->dtype, start);
  if (plan->fast != NULL) {
    plan->fast(to, from, count);
  } else if (fer_dtype_in(output->dtype, EIGHT_BIT_FLOATS)) {
    for (int64_t i = 0; i < count; i++) {
      store_real(call, start + i, fer_load_double(input->dtype, from, i));
    }
  } else {
    fer_convert(output->dtype, to, input->dtype, from, count);
  }
}

static fer_status parse_strings(fer_call* call) {
  enum { MAX_QUOTED = 60 };
  const fer_operand* output = &call->outputs[0];
  const fer_string* strings = call->inputs[0].data;
  const bool wants_whole = fer_dtype_in(output->dtype, FER_INTEGERS);
  memset(output->data, 0, fer_operand_bytes(output));
  for (int64_t i = 0; i < output->count; i++) {
    const fer_string text = strings[i];
    int64_t whole = 0;
    double real = 0;
    if (wants_whole && fer_parse_whole(text, &whole)) {
      fer_store_integer(output->dtype, output->data, i, whole);
    } else if (fer_parse_real(text, &real)) {
      store_real(call, i, real);
    } else {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "cannot cast element %lld, \"%.*s\", to %s: it is not a number",
                           (long long)i, (int)fer_min((int64_t)text.size, MAX_QUOTED),
                           text.size != 0 ? text.bytes : "", fer_dtype_name(output->dtype));
    }
  }
  return FER_OK;
}

static fer_text element_text(const fer_operand* input, int64_t index) {
  if (!fer_dtype_in(input->dtype, FER_WHOLE_DTYPES)) {
    return fer_real_text(fer_load_double(input->dtype, input->data, index),
                         input->dtype != FER_FLOAT64);
  }
  const int64_t value = fer_load_integer(input->dtype, input->data, index);
  fer_text text = {0};
  if (input->dtype == FER_UINT64) {
    fer_text_append(text.chars, sizeof text.chars, "%llu", (unsigned long long)value);
  } else {
    fer_text_append(text.chars, sizeof text.chars, "%lld", (long long)value);
  }
  return text;
}

static fer_status write_strings(fer_call* call) {
  fer_string* strings = call->outputs[0].data;
  for (int64_t i = 0; i < call->inputs[0].count; i++) {
    const fer_text text = element_text(&call->inputs[0], i);
    const size_t size = strlen(text.chars);
    char* bytes = NULL;
    FER_TRY(fer_call_allocate_text(call, size, &bytes));
    memcpy(bytes, text.chars, size); /* NOLINT(bugprone-not-null-terminated-result) */
    strings[i] = (fer_string){bytes, size};
  }
  return FER_OK;
}

static fer_status run_cast(fer_call* call) {
  const cast_plan* plan = call->prepared;
  const fer_operand* input = &call->inputs[0];
  const fer_operand* output = &call->outputs[0];
  if (plan->keeps_bits) {
    memmove(output->data, input->data, fer_operand_bytes(output));
    return FER_OK;
  }
  if (input->dtype == FER_STRING) {
    return parse_strings(call);
  }
  if (output->dtype == FER_STRING) {
    return write_strings(call);
  }
  fer_threads_split(call->threads, fer_divide_up(input->count, GRAIN),
                    (int64_t)GRAIN * (plan->fast != NULL ? 2 : 8), convert_grains, call);
  return FER_OK;
}

static bool converts_numbers(const fer_node* node) {
  const fer_dtype from = fer_edge_dtype(fer_node_input(node, 0));
  const int64_t to = fer_node_integer(node, "to", 0);
  return from != to && from != FER_STRING && to != FER_STRING;
}

#define CAST(type) \
  .op = (type), .prepared_size = sizeof(cast_plan), .reshape = reshape_cast, .run = run_cast

const fer_kernel fer_cpu_cast_kernels[] = {
    {CAST("Cast"), .accepts = converts_numbers, .unaligned_inputs = FER_INPUT(0)},
    {CAST("Cast")},
    {CAST("BitCast")},
    {0},
};
