/* Einsum by its definition, for the equations and types that do not expand into MatMul. */
#include "core/ops/einsum.h"

#include "backends/cpu/families.h"
#include "core/base/checked.h"
#include "core/graph/convert.h"

enum { TERMS_BETWEEN_CHECKS = 1 << 16 };

typedef struct einsum_plan {
  fer_einsum equation;
  int summed_count;
  uint8_t summed[FER_EINSUM_LABELS];
  int64_t terms; /* in each sum */
} einsum_plan;

static bool accepts(const fer_node* node) { return !fer_einsum_can_expand(node); }

static fer_status reshape(fer_call* call) {
  einsum_plan* plan = call->prepared;
  const fer_shape* shapes[FER_EINSUM_MAX_OPERANDS];
  for (int i = 0; i < call->input_count && i < FER_EINSUM_MAX_OPERANDS; i++) {
    shapes[i] = &call->inputs[i].shape;
  }
  FER_TRY(fer_einsum_of(call->node, NULL, shapes, &plan->equation));
  plan->terms = 1;
  for (int label = 0; label < FER_EINSUM_LABELS; label++) {
    const int64_t size = plan->equation.sizes[label];
    if (size == 1 || fer_einsum_find(&plan->equation.result, label) >= 0) {
      continue;
    }
    plan->summed[plan->summed_count++] = (uint8_t)label;
    if (!fer_checked_multiply(plan->terms, size, &plan->terms)) {
      return fer_node_fail(call->node, FER_UNSUPPORTED, "its sums have too many terms");
    }
  }
  call->operations = (double)call->outputs[0].count * (double)plan->terms * call->input_count;
  return FER_OK;
}

static void set_coordinates(const fer_einsum* equation, const uint8_t* labels, int count,
                            int64_t index, int64_t* coordinates) {
  for (int i = count - 1; i >= 0; i--) {
    coordinates[labels[i]] = index % equation->sizes[labels[i]];
    index /= equation->sizes[labels[i]];
  }
}

static int64_t index_in(const fer_operand* operand, const fer_einsum_term* term,
                        const int64_t* coordinates) {
  int64_t index = 0;
  for (int axis = 0; axis < term->rank; axis++) {
    const int64_t size = operand->shape.dims[axis];
    index = (index * size) + (size == 1 ? 0 : coordinates[term->labels[axis]]);
  }
  return index;
}

/* Only one of the two is used. Integers wrap around. */
typedef struct number {
  double real;
  uint64_t integer;
} number;

static number product_at(const fer_call* call, bool integers, const int64_t* coordinates) {
  const einsum_plan* plan = call->prepared;
  number product = {1, 1};
  for (int i = 0; i < call->input_count; i++) {
    const fer_operand* operand = &call->inputs[i];
    const int64_t index = index_in(operand, &plan->equation.operands[i], coordinates);
    if (integers) {
      product.integer *= (uint64_t)fer_load_integer(operand->dtype, operand->data, index);
    } else {
      product.real *= fer_load_double(operand->dtype, operand->data, index);
    }
  }
  return product;
}

static fer_status run(fer_call* call) {
  const einsum_plan* plan = call->prepared;
  const fer_einsum* equation = &plan->equation;
  const fer_operand* output = &call->outputs[0];
  const bool integers = fer_dtype_in(output->dtype, FER_INTEGERS);
  int64_t coordinates[FER_EINSUM_LABELS] = {0};
  uint64_t done = 0;
  for (int64_t index = 0; index < output->count; index++) {
    set_coordinates(equation, equation->result.labels, equation->result.rank, index, coordinates);
    number sum = {0};
    for (int64_t term = 0; term < plan->terms; term++) {
      if (++done % TERMS_BETWEEN_CHECKS == 0) {
        FER_TRY(fer_call_check_cancelled(call));
      }
      set_coordinates(equation, plan->summed, plan->summed_count, term, coordinates);
      const number product = product_at(call, integers, coordinates);
      sum.real += product.real;
      sum.integer += product.integer;
    }
    if (integers) {
      fer_store_integer(output->dtype, output->data, index, (int64_t)sum.integer);
    } else {
      fer_store_double(output->dtype, output->data, index, sum.real);
    }
  }
  return FER_OK;
}

const fer_kernel fer_cpu_einsum_kernels[] = {
    {"Einsum", .dtypes = FER_NUMBERS, .accepts = accepts, .prepared_size = sizeof(einsum_plan),
     .reshape = reshape, .run = run},
    {0},
};
