#include "core/ops/quantised/integer.h"

#include "core/ops/activation.h"
#include "core/ops/compose.h"
#include "core/ops/convolution.h"
#include "core/ops/families.h"
#include "core/ops/matmul.h"

const char* const fer_conv_window_attributes[] = {
    "auto_pad", "dilations", "group", "kernel_shape", "pads", "strides", NULL,
};

static fer_status require_bytes(const fer_inference* inference, int index, const char* what) {
  const fer_dtype dtype = fer_input_dtype(inference, index);
  if (!fer_dtype_in(dtype, FER_BYTE_INTEGERS)) {
    return fer_reject(inference, "%s must be int8 or uint8, not %s", what, fer_dtype_name(dtype));
  }
  return FER_OK;
}

fer_status fer_require_clamp(const fer_inference* inference) {
  fer_activation activation;
  FER_TRY(fer_node_fused_activation(inference->node, &activation));
  if (activation.kind != FER_ACTIVATION_NONE && !fer_is_clamp(&activation)) {
    return fer_reject(inference, "an output of 8 bits takes no activation but Relu and Clip");
  }
  return FER_OK;
}

static fer_status integer_types(const fer_inference* inference) {
  FER_TRY(require_bytes(inference, FER_INTEGER_WEIGHTS, "the weights"));
  const bool scaled = fer_input(inference, FER_INTEGER_WEIGHT_SCALE) != NULL;
  const bool requantised = fer_input(inference, FER_INTEGER_OUTPUT_SCALE) != NULL;
  if (requantised != (fer_input(inference, FER_INTEGER_OUTPUT_ZERO) != NULL)) {
    return fer_reject(inference, "the output's scale and zero point must be given together");
  }
  if (!scaled && (requantised || fer_input(inference, FER_INTEGER_DATA_SCALE) != NULL)) {
    return fer_reject(inference, "the weights' scale is missing");
  }
  fer_dtype dtype = scaled ? FER_FLOAT32 : FER_INT32;
  if (requantised) {
    FER_TRY(require_bytes(inference, FER_INTEGER_OUTPUT_ZERO, "the output's zero point"));
    FER_TRY(fer_require_clamp(inference));
    dtype = fer_input_dtype(inference, FER_INTEGER_OUTPUT_ZERO);
  }
  const fer_fact* bias = fer_input(inference, FER_INTEGER_BIAS);
  if (bias != NULL && bias->type.dtype != FER_INT32 &&
      (bias->type.dtype != FER_FLOAT32 || !scaled)) {
    return fer_reject(inference, "a bias of %s cannot be added to an output of %s",
                      fer_dtype_name(bias->type.dtype), fer_dtype_name(dtype));
  }
  if (fer_node_attribute(inference->node, "activation") != NULL && !scaled) {
    return fer_reject(inference, "an output of %s takes no activation", fer_dtype_name(dtype));
  }
  fer_set_output_dtype(inference, 0, dtype);
  return FER_OK;
}

/* Whether a parameter of known shape is the last axes of `full`, after any leading ones. */
static bool is_tail_of(const fer_shape* shape, const fer_shape* full) {
  int first = 0;
  while (first < shape->rank && shape->dims[first] == 1) {
    first++;
  }
  if (shape->rank - first > full->rank) {
    return false;
  }
  for (int axis = first; axis < shape->rank; axis++) {
    if (fer_dims_conflict(shape->dims[axis], full->dims[axis + full->rank - shape->rank])) {
      return false;
    }
  }
  return true;
}

/* A parameter is one value, a vector of `length`, or a tail of `full`. So it repeats along the
 * rows or columns of all matrices, and a kernel indexes it modulo its count. */
static fer_status require_parameter(const fer_inference* inference, int index, const char* what,
                                    fer_dim length, const fer_shape* full) {
  if (fer_input(inference, index) == NULL || fer_input_count(inference, index) < 0) {
    return FER_OK;
  }
  const fer_shape* shape = fer_input_shape(inference, index);
  if (is_tail_of(shape, full) || (shape->rank == 1 && !fer_dims_conflict(shape->dims[0], length))) {
    return FER_OK;
  }
  return fer_reject(inference, "%s must be one value or have shape %s, not %s", what,
                    fer_shape_text(full).chars, fer_shape_text(shape).chars);
}

static fer_status require_parameters(const fer_inference* inference, fer_dim rows,
                                     const fer_shape* by_row, fer_dim columns,
                                     const fer_shape* by_column) {
  const fer_shape one = FER_SHAPE(1);
  FER_TRY(
      require_parameter(inference, FER_INTEGER_DATA_ZERO, "the data's zero point", rows, by_row));
  FER_TRY(require_parameter(inference, FER_INTEGER_DATA_SCALE, "the data's scale", rows, by_row));
  FER_TRY(require_parameter(inference, FER_INTEGER_WEIGHT_ZERO, "the weights' zero point", columns,
                            by_column));
  FER_TRY(require_parameter(inference, FER_INTEGER_WEIGHT_SCALE, "the weights' scale", columns,
                            by_column));
  FER_TRY(require_parameter(inference, FER_INTEGER_BIAS, "the bias", columns, by_column));
  FER_TRY(require_parameter(inference, FER_INTEGER_OUTPUT_SCALE, "the output's scale", 1, &one));
  return require_parameter(inference, FER_INTEGER_OUTPUT_ZERO, "the output's zero point", 1, &one);
}

static fer_status matmul_shape(const fer_inference* inference) {
  fer_shape by_row = *fer_input_shape(inference, FER_INTEGER_DATA);
  fer_shape by_column = *fer_input_shape(inference, FER_INTEGER_WEIGHTS);
  fer_product product;
  FER_TRY(fer_product_of(inference->node, inference->symbols, &by_row, &by_column, &product));
  if (product.transpose_a || product.transpose_b) {
    return fer_reject(inference, "it takes neither transA nor transB");
  }
  fer_set_output_shape(inference, 0, &product.output);
  by_row.dims[by_row.rank - 1] = 1;
  by_column.dims[by_column.rank > 1 ? by_column.rank - 2 : 0] = 1;
  return require_parameters(inference, product.rows, &by_row, product.columns, &by_column);
}

static fer_status conv_shape(const fer_inference* inference) {
  fer_convolution convolution;
  FER_TRY(fer_convolution_of(inference->node, inference->symbols, fer_input_shape(inference, 0),
                             fer_input_shape(inference, 1), &convolution));
  const fer_shape output = fer_convolution_output_shape(&convolution);
  fer_set_output_shape(inference, 0, &output);
  const fer_dim channels = convolution.output_channels;
  return require_parameters(inference, 1, &FER_SHAPE(1), channels, &FER_SHAPE(channels));
}

/* From the order of inputs that QLinearMatMul and QLinearConv share. */
static fer_edge* build_from_linear(fer_builder* builder, const char* type) {
  const fer_node* node = builder->anchor;
  return fer_build(builder, type, fer_node_input(node, 0), fer_node_input(node, 3),
                   fer_node_input(node, 2), fer_node_input(node, 5),
                   fer_compose_float_input(builder, 1), fer_compose_float_input(builder, 4),
                   fer_node_input(node, 8), fer_compose_float_input(builder, 6),
                   fer_node_input(node, 7));
}

/* A parameter as floats, where a vector stands upright if it is `by_row`. */
static fer_edge* build_parameter(fer_builder* builder, int index, bool by_row) {
  fer_edge* parameter = fer_compose_float_input(builder, index);
  const bool is_vector = fer_edge_shape(fer_node_input(builder->anchor, index))->rank == 1;
  if (by_row && is_vector && fer_edge_shape(fer_node_input(builder->anchor, 0))->rank != 1) {
    return fer_build(builder, "Unsqueeze", parameter, fer_build_list(builder, 1));
  }
  return parameter;
}

static fer_edge* build_real_operand(fer_builder* builder, int first, bool by_row) {
  fer_edge* centred = fer_build(builder, "Sub", fer_compose_float_input(builder, first),
                                build_parameter(builder, first + 2, by_row));
  return fer_build(builder, "Mul", centred, build_parameter(builder, first + 1, by_row));
}

static fer_status expand_linear_matmul(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_dtype_set used = FER_ONLY(fer_edge_dtype(fer_node_input(node, 0))) |
                             FER_ONLY(fer_edge_dtype(fer_node_input(node, 3))) |
                             FER_ONLY(fer_edge_dtype(fer_node_input(node, 7)));
  if ((used & ~FER_BYTE_INTEGERS) == 0) {
    return fer_builder_replace(&builder, build_from_linear(&builder, "ferrule.IntegerMatMul"));
  }
  fer_edge* product = fer_build(&builder, "MatMul", build_real_operand(&builder, 0, true),
                                build_real_operand(&builder, 3, false));
  return fer_builder_replace(
      &builder, fer_build(&builder, "QuantizeLinear", product, fer_compose_float_input(&builder, 6),
                          fer_node_input(node, 7)));
}

static fer_status expand_linear_conv(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* output = build_from_linear(&builder, "ferrule.IntegerConv");
  return fer_builder_replace(&builder,
                             fer_with_attributes(&builder, output, fer_conv_window_attributes));
}

#define FUSED_INPUTS "T U T? U? float32? float32? tensor? float32? tensor?"

const fer_op fer_integer_product_ops[] = {
    {.type = "MatMulInteger",
     .inputs = "T U T? U?",
     .outputs = "int32",
     .dtypes = FER_BYTE_INTEGERS,
     .types = integer_types,
     .shape = matmul_shape},
    {.type = "ConvInteger",
     .inputs = "T U T? U?",
     .outputs = "int32",
     .dtypes = FER_BYTE_INTEGERS,
     .attributes = FER_CONV_WINDOW_SIGNATURE,
     .types = integer_types,
     .shape = conv_shape},
    {.type = "ferrule.IntegerMatMul",
     .inputs = FUSED_INPUTS,
     .outputs = "tensor",
     .dtypes = FER_BYTE_INTEGERS,
     .attributes = FER_ACTIVATION_ATTRIBUTES,
     .types = integer_types,
     .shape = matmul_shape},
    {.type = "ferrule.IntegerConv",
     .inputs = FUSED_INPUTS,
     .outputs = "tensor",
     .dtypes = FER_BYTE_INTEGERS,
     .attributes = FER_CONV_WINDOW_SIGNATURE " channels_last:int " FER_ACTIVATION_ATTRIBUTES,
     .types = integer_types,
     .shape = conv_shape},
    {.type = "QLinearMatMul",
     .inputs = "U T U V T V T W",
     .outputs = "W",
     .dtypes = FER_FLOATS,
     .expand = expand_linear_matmul},
    {.type = "QLinearConv",
     .inputs = "T float32 T U float32 U float32 V int32?",
     .outputs = "V",
     .dtypes = FER_BYTE_INTEGERS,
     .attributes = FER_CONV_WINDOW_SIGNATURE,
     .expand = expand_linear_conv},
    {0},
};
