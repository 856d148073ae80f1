/* Follows shape arithmetic through the binary operators. */
#include "core/ops/math/binary.h"
#include "core/ops/rules.h"

/* The element of an input that broadcasts to a position of the output. */
static fer_dim element_at(const fer_inference* inference, int index, int64_t position) {
  const fer_shape* output = &inference->outputs[0].shape;
  const fer_shape* input = fer_input_shape(inference, index);
  const fer_dtype_set tracked = FER_ONLY(FER_INT64) | FER_ONLY(FER_INT32) | FER_ONLY(FER_BOOL);
  if (!fer_shape_is_known(input) || !fer_dtype_in(fer_input_dtype(inference, index), tracked)) {
    return FER_DIM_UNKNOWN;
  }
  int64_t offset = 0;
  int64_t stride = 1;
  for (int back = 1; back <= input->rank; back++) {
    const int64_t size = input->dims[input->rank - back];
    offset += size == 1 ? 0 : position % size * stride;
    stride *= size;
    position /= output->dims[output->rank - back];
  }
  return fer_input_element(inference, index, offset);
}

/* Whether a + margin <= b on every run. */
static bool is_below(fer_symbols* symbols, fer_dim a, fer_dim b, int margin) {
  const fer_dim gap = fer_dim_subtract(symbols, b, fer_dim_add(symbols, a, margin));
  return fer_dim_is_size(symbols, gap);
}

static fer_dim decide(bool is_true, bool is_false) {
  return is_true || is_false ? is_true : FER_DIM_UNKNOWN;
}

static fer_dim combine(fer_symbols* symbols, fer_binary_kind kind, fer_dim a, fer_dim b) {
  const bool known = fer_dim_is_known(a) && fer_dim_is_known(b);
  switch (kind) {
    case FER_BINARY_ADD:
      return fer_dim_add(symbols, a, b);
    case FER_BINARY_SUB:
      return fer_dim_subtract(symbols, a, b);
    case FER_BINARY_MUL:
      return fer_dim_multiply(symbols, a, b);
    case FER_BINARY_DIV:
      return fer_dim_divide(symbols, a, b);
    case FER_BINARY_MIN:
      return fer_dim_min(symbols, a, b);
    case FER_BINARY_MAX:
      return fer_dim_max(symbols, a, b);
    case FER_BINARY_MOD:
    case FER_BINARY_FMOD:
      return known && a >= 0 && b > 0 ? a % b : FER_DIM_UNKNOWN;
    case FER_BINARY_AND:
      return decide(a == 1 && b == 1, a == 0 || b == 0);
    case FER_BINARY_OR:
      return decide(a == 1 || b == 1, a == 0 && b == 0);
    case FER_BINARY_EQUAL:
      return decide(fer_dims_equal(a, b), is_below(symbols, a, b, 1) || is_below(symbols, b, a, 1));
    case FER_BINARY_LESS:
      return decide(is_below(symbols, a, b, 1), is_below(symbols, b, a, 0));
    case FER_BINARY_LESS_OR_EQUAL:
      return decide(is_below(symbols, a, b, 0), is_below(symbols, b, a, 1));
    case FER_BINARY_GREATER:
      return decide(is_below(symbols, b, a, 1), is_below(symbols, a, b, 0));
    case FER_BINARY_GREATER_OR_EQUAL:
      return decide(is_below(symbols, b, a, 0), is_below(symbols, a, b, 1));
    default:
      return FER_DIM_UNKNOWN;
  }
}

void fer_binary_elements(const fer_inference* inference, fer_dim* out_elements) {
  const fer_binary_kind kind = fer_binary_kind_of(inference->node);
  const fer_type* output = &inference->outputs[0];
  for (int64_t i = 0; i < fer_shape_count(&output->shape); i++) {
    fer_dim result = element_at(inference, 0, i);
    for (int input = 1; input < inference->node->input_count; input++) {
      result = combine(inference->symbols, kind, result, element_at(inference, input, i));
    }
    const bool wraps =
        output->dtype == FER_INT32 && fer_dim_is_known(result) && result != (int32_t)result;
    out_elements[i] = wraps ? FER_DIM_UNKNOWN : result;
  }
}

void fer_where_elements(const fer_inference* inference, fer_dim* out_elements) {
  for (int64_t i = 0; i < fer_shape_count(&inference->outputs[0].shape); i++) {
    const fer_dim condition = element_at(inference, 0, i);
    const fer_dim yes = element_at(inference, 1, i);
    const fer_dim no = element_at(inference, 2, i);
    if (fer_dim_is_known(condition) || yes == no) {
      out_elements[i] = condition != 0 ? yes : no;
    }
  }
}
