#include "core/ops/math/cast.h"

#include "core/ops/families.h"
#include "core/ops/rules.h"

#define CASTABLE (FER_ALL_DTYPES & ~(FER_ONLY(FER_COMPLEX64) | FER_ONLY(FER_COMPLEX128)))

fer_status fer_cast_mode_of(const fer_node* node, fer_cast_mode* out_mode) {
  static const char* const roundings[] = {"up", "down", "nearest", NULL};
  int rounding = 0;
  FER_TRY(fer_node_choice(node, "round_mode", roundings, &rounding));
  *out_mode = (fer_cast_mode){fer_node_integer(node, "saturate", 1) != 0, (fer_rounding)rounding};
  return FER_OK;
}

/* Before opset 6, `to` is the type's name. */
static fer_status upgrade_cast(fer_node* node) {
  static const char* const names[] = {"UNDEFINED", "FLOAT",  "UINT8",  "INT8",   "UINT16",
                                      "INT16",     "INT32",  "INT64",  "STRING", "BOOL",
                                      "FLOAT16",   "DOUBLE", "UINT32", "UINT64", NULL};
  if (node->opset >= 6 || fer_node_string(node, "to", NULL) == NULL) {
    return FER_OK;
  }
  int code = 0;
  FER_TRY(fer_node_choice(node, "to", names, &code));
  fer_builder builder = fer_builder_before(node);
  fer_set_integer(&builder, node, "to", code);
  return builder.status;
}

static fer_status cast_types(const fer_inference* inference) {
  fer_dtype to = FER_NO_DTYPE;
  FER_TRY(fer_node_dtype(inference->node, "to", FER_NO_DTYPE, &to));
  if (!fer_dtype_in(to, CASTABLE)) {
    return fer_reject(inference, "cannot cast to %s", fer_dtype_name(to));
  }
  fer_set_output_dtype(inference, 0, to);
  fer_cast_mode mode;
  return fer_cast_mode_of(inference->node, &mode);
}

/* A size that a model casts to int32 is taken to fit. */
static void cast_elements(const fer_inference* inference, fer_dim* out_elements) {
  const fer_dtype_set tracked = FER_ONLY(FER_INT64) | FER_ONLY(FER_INT32) | FER_ONLY(FER_BOOL);
  const fer_dtype to = inference->outputs[0].dtype;
  if (!fer_dtype_in(fer_input_dtype(inference, 0), tracked)) {
    return;
  }
  for (int64_t i = 0; i < fer_input_count(inference, 0); i++) {
    const fer_dim x = fer_input_element(inference, 0, i);
    if (!fer_dim_is_known(x)) {
      out_elements[i] = to == FER_BOOL ? FER_DIM_UNKNOWN : x;
    } else if (to == FER_BOOL) {
      out_elements[i] = x != 0;
    } else if (to == FER_INT64 || x == (int32_t)x) {
      out_elements[i] = x;
    }
  }
}

static fer_status expand_cast_like(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* cast = fer_build(&builder, "Cast", fer_node_input(node, 0));
  fer_copy_attributes(&builder, fer_built(cast), node);
  fer_set_integer(&builder, fer_built(cast), "to", fer_edge_dtype(fer_node_input(node, 1)));
  return fer_builder_replace(&builder, cast);
}

static fer_status bit_cast_types(const fer_inference* inference) {
  const fer_dtype from = fer_input_dtype(inference, 0);
  fer_dtype to = FER_NO_DTYPE;
  FER_TRY(fer_node_dtype(inference->node, "to", FER_NO_DTYPE, &to));
  if (from == FER_STRING || to == FER_STRING || fer_dtype_bits(from) != fer_dtype_bits(to)) {
    return fer_reject(inference,
                      "cannot take the bits of %s as %s: both must be numbers of one width",
                      fer_dtype_name(from), fer_dtype_name(to));
  }
  fer_set_output_dtype(inference, 0, to);
  return FER_OK;
}

const fer_op fer_cast_ops[] = {
    {.type = "Cast",
     .inputs = "T",
     .outputs = "tensor",
     .dtypes = CASTABLE,
     .attributes = "to:int! saturate:int round_mode:string",
     .flags = FER_OP_ELEMENTWISE,
     .upgrade = upgrade_cast,
     .types = cast_types,
     .shape = fer_shape_like_input,
     .elements = cast_elements},
    {.type = "CastLike",
     .inputs = "T U",
     .outputs = "U",
     .dtypes = CASTABLE,
     .attributes = "saturate:int round_mode:string",
     .expand = expand_cast_like},
    {.type = "BitCast",
     .inputs = "tensor",
     .outputs = "tensor",
     .attributes = "to:int!",
     .flags = FER_OP_ELEMENTWISE,
     .types = bit_cast_types,
     .shape = fer_shape_like_input},
    {0},
};
