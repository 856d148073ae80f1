#include "core/ops/quantised/bytes.h"

#include "core/ops/activation.h"
#include "core/ops/families.h"
#include "core/ops/quantised/integer.h"

static fer_status add_shape(const fer_inference* inference) {
  const fer_node* node = inference->node;
  if (fer_node_floats(node, "scales").count != FER_QUANTISED_ADD_PARAMETERS ||
      fer_node_floats(node, "zeros").count != FER_QUANTISED_ADD_PARAMETERS) {
    return fer_reject(inference, "scales and zeros must have three values each");
  }
  FER_TRY(fer_require_clamp(inference));
  FER_TRY(fer_require_shape(inference, 1, "the second term", fer_input_shape(inference, 0)));
  return fer_shape_like_input(inference);
}

static fer_status map_types(const fer_inference* inference) {
  const fer_dtype dtype = fer_input_dtype(inference, 1);
  if (!fer_dtype_in(dtype, FER_BYTE_INTEGERS)) {
    return fer_reject(inference, "the table must be int8 or uint8, not %s", fer_dtype_name(dtype));
  }
  return FER_OK;
}

static fer_status map_shape(const fer_inference* inference) {
  FER_TRY(fer_require_shape(inference, 1, "the table", &FER_SHAPE(FER_BYTE_LEVELS)));
  return fer_shape_like_input(inference);
}

const fer_op fer_quantised_byte_ops[] = {
    {.type = "ferrule.QuantisedAdd",
     .inputs = "T T",
     .outputs = "T",
     .dtypes = FER_BYTE_INTEGERS,
     .attributes = "scales:floats! zeros:floats! " FER_ACTIVATION_ATTRIBUTES,
     .shape = add_shape},
    {.type = "ferrule.MapBytes",
     .inputs = "T U",
     .outputs = "U",
     .dtypes = FER_BYTE_INTEGERS,
     .types = map_types,
     .shape = map_shape},
    {0},
};
