#include "core/ops/compact.h"

#include "core/base/checked.h"
#include "core/ops/activation.h"
#include "core/ops/compose.h"
#include "core/ops/families.h"
#include "core/ops/window.h"

enum { RESIDUAL = 3, SMALLEST_BLOCK = 16 };

static bool read_scaling(const fer_node* node, const fer_shape* weights, fer_compact_form* form) {
  const fer_tensor* scale = fer_node_constant(node, FER_COMPACT_SCALE);
  const fer_edge* zero = fer_node_input(node, FER_COMPACT_ZERO);
  if (scale == NULL || !fer_dtype_in(scale->dtype, FER_ONLY(FER_FLOAT32) | FER_HALVES) ||
      (zero != NULL && zero->constant == NULL)) {
    return false;
  }
  if (fer_shape_count(&scale->shape) == 1) {
    return zero == NULL || fer_shape_count(fer_edge_shape(zero)) == 1;
  }
  const int64_t signed_axis = fer_node_integer(node, "axis", 1);
  const int64_t axis = signed_axis < 0 ? signed_axis + weights->rank : signed_axis;
  const int64_t block = fer_node_integer(node, "block_size", 0);
  if (block < 0 || axis != (block > 0 ? 1 - form->column_axis : form->column_axis)) {
    return false;
  }
  fer_shape expected = FER_SHAPE(weights->dims[axis]);
  if (block > 0) {
    expected = *weights;
    expected.dims[axis] = fer_divide_up(weights->dims[axis], block);
  }
  form->by_column = true;
  form->block = block;
  return block % SMALLEST_BLOCK == 0 && fer_shapes_equal(&scale->shape, &expected) &&
         (zero == NULL || fer_shapes_equal(fer_edge_shape(zero), &expected));
}

bool fer_compact_form_of(const fer_node* node, fer_compact_form* out_form) {
  const fer_tensor* weights = fer_node_constant(node, FER_COMPACT_WEIGHTS);
  if (weights == NULL || fer_shape_count(&weights->shape) == 0) {
    return false;
  }
  const int rank = weights->shape.rank;
  const bool is_matmul = fer_node_is(node, "ferrule.CompactMatMul");
  const bool fits = is_matmul ? rank == 2 && fer_node_integer(node, "transA", 0) == 0
                              : (rank == 3 || rank == 4) && fer_node_integer(node, "group", 1) == 1;
  *out_form =
      (fer_compact_form){.column_axis = is_matmul && fer_node_integer(node, "transB", 0) == 0};
  if (weights->dtype == FER_FLOAT16) {
    return fits && fer_node_input(node, FER_COMPACT_SCALE) == NULL &&
           fer_node_input(node, FER_COMPACT_ZERO) == NULL;
  }
  return fits && read_scaling(node, &weights->shape, out_form);
}

/* A row's detail is the type of the float32 operator. */
static fer_status shape(const fer_inference* inference) {
  return fer_op_find(inference->node->op->detail)->shape(inference);
}

static fer_edge* build_in_floats(fer_builder* builder, fer_edge* weights) {
  const fer_node* node = builder->anchor;
  fer_edge* result =
      fer_build(builder, node->op->detail, fer_compose_float_input(builder, 0), weights,
                fer_node_input(node, 2), fer_compose_float_input(builder, RESIDUAL));
  fer_copy_attributes(builder, fer_built(result), node);
  return result;
}

static fer_status expand_compact(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* weights = fer_node_input(node, FER_COMPACT_WEIGHTS);
  fer_edge* scale = fer_node_input(node, FER_COMPACT_SCALE);
  if (scale == NULL) {
    weights = fer_build_cast(&builder, weights, FER_FLOAT32);
  } else {
    weights = fer_build(&builder, "DequantizeLinear", weights, scale,
                        fer_node_input(node, FER_COMPACT_ZERO));
    fer_with_attributes(&builder, weights, (const char*[]){"axis", "block_size", NULL});
    fer_with_integer(&builder, weights, "output_dtype", FER_FLOAT32);
  }
  return fer_builder_replace(&builder, build_in_floats(&builder, weights));
}

static fer_dtype result_dtype(const fer_node* node) {
  return fer_node_integer(node, "narrow_result", 0) != 0 ? FER_BFLOAT16 : FER_FLOAT32;
}

static fer_status bfloat16_types(const fer_inference* inference) {
  const fer_dtype dtype = result_dtype(inference->node);
  fer_set_output_dtype(inference, 0, dtype);
  if (fer_input(inference, RESIDUAL) != NULL && fer_input_dtype(inference, RESIDUAL) != dtype) {
    return fer_reject(inference, "the residual must be %s, as the result is",
                      fer_dtype_name(dtype));
  }
  return FER_OK;
}

static fer_status expand_bfloat16(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* result = build_in_floats(&builder, fer_node_input(node, 1));
  return fer_builder_replace(&builder, fer_build_cast(&builder, result, result_dtype(node)));
}

#define OF_MATMUL "alpha:float transA:int transB:int " FER_ACTIVATION_ATTRIBUTES
#define OF_CONVOLUTION \
  FER_WINDOW_ATTRIBUTES "group:int kernel_shape:ints " FER_ACTIVATION_ATTRIBUTES

#define COMPACT(type, in_floats, its_attributes) \
  {type,                                         \
   "float32 T float32? float32? tensor? T?",     \
   "float32",                                    \
   FER_COMPACT_INTEGERS | FER_ONLY(FER_FLOAT16), \
   its_attributes " axis:int block_size:int",    \
   .shape = shape,                               \
   .expand = expand_compact,                     \
   .detail = (in_floats)}

#define BFLOAT16(type, in_floats, its_attributes) \
  {type,                                          \
   "bfloat16 float32 float32? tensor?",           \
   "tensor",                                      \
   0,                                             \
   its_attributes " narrow_result:int",           \
   .types = bfloat16_types,                       \
   .shape = shape,                                \
   .expand = expand_bfloat16,                     \
   .detail = (in_floats)}

const fer_op fer_compact_ops[] = {
    COMPACT("ferrule.CompactMatMul", "ferrule.MatMul", OF_MATMUL),
    COMPACT("ferrule.CompactConvolution", "ferrule.Convolution", OF_CONVOLUTION),
    BFLOAT16("ferrule.Bfloat16MatMul", "ferrule.MatMul", OF_MATMUL),
    BFLOAT16("ferrule.Bfloat16Convolution", "ferrule.Convolution", OF_CONVOLUTION),
    {0},
};
