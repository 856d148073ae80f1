#include "backends/cpu/simd/binary.h"

#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/math/arithmetic.h"
#include "backends/cpu/math/wide.h"

typedef struct binary_plan {
  fer_broadcast_loop loop;
  fer_tile_function function;
  fer_arithmetic arithmetic;
} binary_plan;

static int64_t offset_in(const fer_tile* tile, int input, int64_t row, int64_t column) {
  return (row * tile->row_strides[input]) + (column * tile->steps[input]);
}

static void equal_strings_tile(const fer_tile* tile, const void* context) {
  (void)context;
  uint8_t* to = tile->output;
  for (int64_t row = 0; row < tile->rows; row++) {
    for (int64_t column = 0; column < tile->columns; column++) {
      const fer_string a = ((const fer_string*)tile->inputs[0])[offset_in(tile, 0, row, column)];
      const fer_string b = ((const fer_string*)tile->inputs[1])[offset_in(tile, 1, row, column)];
      *to++ = a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
    }
  }
}

static inline void choose_elements(const fer_tile* tile, size_t size) {
  char* to = tile->output;
  for (int64_t row = 0; row < tile->rows; row++) {
    for (int64_t column = 0; column < tile->columns; column++, to += size) {
      const uint8_t condition = ((const uint8_t*)tile->inputs[0])[offset_in(tile, 0, row, column)];
      const int input = condition != 0 ? 1 : 2;
      memmove(to, (const char*)tile->inputs[input] + (offset_in(tile, input, row, column) * size),
              size);
    }
  }
}

/* A constant size turns each copy into one instruction. */
static void where_tile(const fer_tile* tile, const void* context) {
  const size_t size = fer_dtype_size(((const fer_arithmetic*)context)->output);
  if (size == 1) {
    choose_elements(tile, 1);
  } else if (size == 2) {
    choose_elements(tile, 2);
  } else if (size == 8) {
    choose_elements(tile, 8);
  } else {
    choose_elements(tile, size);
  }
}

static binary_plan* prepare_loop(fer_call* call) {
  binary_plan* plan = call->prepared;
  const fer_operand* inputs[FER_MAX_BROADCAST_INPUTS] = {0};
  for (int i = 0; i < call->input_count; i++) {
    inputs[i] = &call->inputs[i];
  }
  fer_broadcast_prepare(&plan->loop, &call->outputs[0], inputs, call->input_count);
  plan->arithmetic.output = call->outputs[0].dtype;
  call->operations = (double)call->outputs[0].count;
  return plan;
}

static fer_tile_function fast_function(const fer_call* call, fer_binary_kind kind) {
  const fer_binary_routines* routines = FER_SIMD_SELECT(fer_binary);
  const fer_operand* second = &call->inputs[1];
  if (kind == FER_BINARY_POW && second->constant && second->count == 1) {
    const double exponent = fer_load_double(second->dtype, second->data, 0);
    if (exponent == 2 || exponent == 3) {
      return exponent == 2 ? routines->square : routines->cube;
    }
  }
  return routines->of_kind[kind];
}

static fer_status reshape_binary(fer_call* call) {
  binary_plan* plan = prepare_loop(call);
  const fer_dtype dtype = call->inputs[0].dtype;
  plan->arithmetic.kind = fer_binary_kind_of(call->node);
  plan->arithmetic.inputs[0] = dtype;
  plan->arithmetic.inputs[1] = call->inputs[1].dtype;
  plan->function = dtype == FER_FLOAT32 ? fast_function(call, plan->arithmetic.kind) : NULL;
  if (dtype == FER_BOOL && plan->arithmetic.kind != FER_BINARY_EQUAL) {
    plan->function = FER_SIMD_SELECT(fer_binary)->logic;
  } else if (plan->function == NULL) {
    plan->function = dtype == FER_STRING ? equal_strings_tile : fer_arithmetic_tile;
  }
  return FER_OK;
}

static fer_status reshape_where(fer_call* call) {
  binary_plan* plan = prepare_loop(call);
  const bool is_fast = plan->loop.output_size == sizeof(float);
  plan->function = is_fast ? FER_SIMD_SELECT(fer_binary)->where : where_tile;
  return FER_OK;
}

static fer_status run_loop(fer_call* call) {
  const binary_plan* plan = call->prepared;
  const void* inputs[FER_MAX_BROADCAST_INPUTS] = {0};
  for (int i = 0; i < call->input_count; i++) {
    inputs[i] = call->inputs[i].data;
  }
  fer_broadcast_run(&plan->loop, call->threads, call->outputs[0].data, inputs, plan->function,
                    &plan->arithmetic);
  return FER_OK;
}

static bool has_two_inputs(const fer_node* node) { return node->input_count == 2; }

#define BINARY(type)                                  \
  {.op = (type),                                      \
   .dtypes = FER_PLAIN_DTYPES | FER_ONLY(FER_STRING), \
   .accepts = has_two_inputs,                         \
   .prepared_size = sizeof(binary_plan),              \
   .in_place_inputs = FER_INPUT(0) | FER_INPUT(1),    \
   .reshape = reshape_binary,                         \
   .run = run_loop}

const fer_kernel fer_cpu_binary_kernels[] = {
    BINARY("Add"),
    BINARY("And"),
    BINARY("BitShift"),
    BINARY("BitwiseAnd"),
    BINARY("BitwiseOr"),
    BINARY("BitwiseXor"),
    BINARY("Div"),
    BINARY("Equal"),
    BINARY("Greater"),
    BINARY("GreaterOrEqual"),
    BINARY("Less"),
    BINARY("LessOrEqual"),
    BINARY("Max"),
    BINARY("Min"),
    BINARY("Mod"),
    BINARY("Mul"),
    BINARY("Or"),
    BINARY("Pow"),
    BINARY("PRelu"),
    BINARY("Sub"),
    BINARY("Xor"),
    {.op = "Where",
     .prepared_size = sizeof(binary_plan),
     .in_place_inputs = FER_INPUT(1) | FER_INPUT(2),
     .reshape = reshape_where,
     .run = run_loop},
    {0},
};
