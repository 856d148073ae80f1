#include "core/ops/packing.h"

#include <inttypes.h>

#include "core/base/checked.h"
#include "core/ops/families.h"
#include "core/ops/lists.h"

fer_status fer_read_packing(const fer_node* node, fer_packing* out_packing) {
  fer_packing packing = {.radix = fer_node_integer(node, "radix", 0),
                         .group_size = fer_node_integer(node, "group_size", 0),
                         .code_limit = 1};
  const int64_t bits = fer_node_integer(node, "bits", 0);
  const bool by_bits = bits >= 1 && bits <= 8 && packing.radix == 0 && packing.group_size == 0;
  if (by_bits) {
    packing.radix = (int64_t)1 << bits;
    packing.group_size = 1;
  }
  bool valid = (by_bits || bits == 0) && packing.radix >= 2 && packing.radix <= 256 &&
               packing.group_size > 0;
  for (int64_t digit = 0; valid && digit < packing.group_size; digit++) {
    valid = fer_checked_multiply(packing.code_limit, packing.radix, &packing.code_limit);
  }
  if (!valid) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "give either bits from 1 to 8, or a radix from 2 to 256 and a group_size "
                         "with radix^group_size below 2^63");
  }
  packing.width = 64 - __builtin_clzll((uint64_t)packing.code_limit - 1);
  *out_packing = packing;
  return FER_OK;
}

static fer_status count_words(const fer_inference* inference, fer_dim digits, fer_dtype word,
                              fer_dim* out_words) {
  fer_symbols* symbols = inference->symbols;
  fer_packing packing;
  FER_TRY(fer_read_packing(inference->node, &packing));
  const fer_dim groups = fer_dim_steps(symbols, digits, packing.group_size);
  const fer_dim bits = fer_dim_multiply(symbols, groups, packing.width);
  *out_words = fer_dim_steps(symbols, bits, fer_dtype_bits(word));
  return FER_OK;
}

static fer_dtype packed_dtype(const fer_node* node) {
  const int64_t code = fer_node_integer(node, "output_type", FER_UINT8);
  return code == FER_UINT8 || code == FER_UINT32 ? (fer_dtype)code : FER_NO_DTYPE;
}

static fer_status pack_types(const fer_inference* inference) {
  if (packed_dtype(inference->node) == FER_NO_DTYPE) {
    return fer_reject(inference, "output_type must be uint8 (2) or uint32 (12)");
  }
  fer_set_output_dtype(inference, 0, packed_dtype(inference->node));
  return FER_OK;
}

static fer_status pack_shape(const fer_inference* inference) {
  fer_shape output = *fer_input_shape(inference, 0);
  int axis = 0;
  FER_TRY(fer_input_axis(inference, -1, &axis));
  FER_TRY(
      count_words(inference, output.dims[axis], packed_dtype(inference->node), &output.dims[axis]));
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static fer_status unpack_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  int axis = 0;
  fer_dim count = FER_DIM_UNKNOWN;
  fer_dim words = FER_DIM_UNKNOWN;
  FER_TRY(fer_input_axis(inference, -1, &axis));
  FER_TRY(fer_require_scalar(inference, 1, "count"));
  FER_TRY(fer_size_from(inference, "count", fer_input_element(inference, 1, 0), &count));
  FER_TRY(count_words(inference, count, fer_input_dtype(inference, 0), &words));
  if (fer_dims_conflict(words, input->dims[axis])) {
    return fer_reject(inference, "%" PRId64 " codes take %" PRId64 " words, unlike axis %d of %s",
                      count, words, axis, fer_shape_text(input).chars);
  }
  inference->outputs[0].shape = fer_shape_with(input, axis, count);
  return FER_OK;
}

const fer_op fer_packing_ops[] = {
    {.type = "Pack",
     .inputs = "uint8",
     .outputs = "tensor",
     .attributes = "axis:int bits:int group_size:int output_type:int radix:int",
     .types = pack_types,
     .shape = pack_shape},
    {.type = "Unpack",
     .inputs = "T int64",
     .outputs = "uint8",
     .dtypes = FER_ONLY(FER_UINT8) | FER_ONLY(FER_UINT32),
     .attributes = "axis:int bits:int group_size:int radix:int",
     .shape_inputs = FER_INPUT(1),
     .shape = unpack_shape},
    {0},
};
