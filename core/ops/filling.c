/* Operators that fill a tensor with a pattern. */
#include <inttypes.h>
#include <math.h>

#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/ops/families.h"
#include "core/ops/lists.h"

static fer_status constant_of_shape_types(const fer_inference* inference) {
  const fer_tensor* value = fer_node_tensor(inference->node, "value");
  if (value != NULL && value->count != 1) {
    return fer_reject(inference, "value has the shape %s, and must hold one element",
                      fer_shape_text(&value->shape).chars);
  }
  fer_set_output_dtype(inference, 0, value != NULL ? value->dtype : FER_FLOAT32);
  return FER_OK;
}

static fer_status constant_of_shape_shape(const fer_inference* inference) {
  return fer_input_as_shape(inference, 0, "the shape", &inference->outputs[0].shape);
}

static void constant_of_shape_elements(const fer_inference* inference, fer_dim* out_elements) {
  const fer_tensor* value = fer_node_tensor(inference->node, "value");
  const int64_t count = fer_shape_count(&inference->outputs[0].shape);
  for (int64_t index = 0; index < count; index++) {
    out_elements[index] = fer_dim_of(fer_load_integer(value->dtype, value->data, 0));
  }
}

static fer_status count_real_range(const fer_inference* inference, fer_dim* out_count) {
  double values[3];
  for (int index = 0; index < 3; index++) {
    const fer_fact* fact = fer_input(inference, index);
    if (fact->data == NULL) {
      return FER_OK;
    }
    values[index] = fer_load_double(fact->type.dtype, fact->data, 0);
  }
  const double count = ceil((values[1] - values[0]) / values[2]);
  if (values[2] == 0 || isnan(count) || count > (double)FER_MAX_ELEMENTS) {
    return fer_reject(inference, "cannot count from %g to %g in steps of %g", values[0], values[1],
                      values[2]);
  }
  *out_count = count > 0 ? (int64_t)count : 0;
  return FER_OK;
}

static fer_status count_integer_range(const fer_inference* inference, fer_dim* out_count) {
  const fer_dim start = fer_input_element(inference, 0, 0);
  const fer_dim limit = fer_input_element(inference, 1, 0);
  const fer_dim delta = fer_input_element(inference, 2, 0);
  if (delta == 0) {
    return fer_reject(inference, "delta is 0");
  }
  if (fer_dim_is_known(delta)) {
    fer_symbols* symbols = inference->symbols;
    const fer_dim distance = delta > 0 ? fer_dim_subtract(symbols, limit, start)
                                       : fer_dim_subtract(symbols, start, limit);
    *out_count = fer_dim_steps(symbols, distance, delta > 0 ? delta : -fer_max(delta, -INT64_MAX));
  }
  return FER_OK;
}

static fer_status range_shape(const fer_inference* inference) {
  static const char* const names[] = {"start", "limit", "delta"};
  bool sized = true;
  for (int index = 0; index < 3; index++) {
    FER_TRY(fer_require_scalar(inference, index, names[index]));
    sized = sized && fer_input_count(inference, index) == 1;
  }
  fer_dim count = FER_DIM_UNKNOWN;
  if (sized) {
    const bool is_real = fer_dtype_in(fer_input_dtype(inference, 0), FER_FLOATS);
    FER_TRY(is_real ? count_real_range(inference, &count) : count_integer_range(inference, &count));
  }
  fer_set_output_shape(inference, 0, &FER_SHAPE(count));
  return FER_OK;
}

static void range_elements(const fer_inference* inference, fer_dim* out_elements) {
  fer_dim value = fer_input_element(inference, 0, 0);
  for (int64_t index = 0; index < inference->outputs[0].shape.dims[0]; index++) {
    out_elements[index] = value;
    value = fer_dim_add(inference->symbols, value, fer_input_element(inference, 2, 0));
  }
}

static fer_status eye_like_types(const fer_inference* inference) {
  fer_dtype dtype = FER_NO_DTYPE;
  FER_TRY(fer_node_dtype(inference->node, "dtype", fer_input_dtype(inference, 0), &dtype));
  if (!fer_dtype_in(dtype, FER_NUMBERS | FER_ONLY(FER_BOOL))) {
    return fer_reject(inference, "cannot make an identity matrix of %s", fer_dtype_name(dtype));
  }
  fer_set_output_dtype(inference, 0, dtype);
  return FER_OK;
}

static fer_status eye_like_shape(const fer_inference* inference) {
  FER_TRY(fer_require_rank(inference, 0, "the input", 2));
  return fer_shape_like_input(inference);
}

static fer_status one_hot_types(const fer_inference* inference) {
  for (int index = 0; index < 2; index++) {
    const fer_dtype dtype = fer_input_dtype(inference, index);
    if (!fer_dtype_in(dtype, FER_NUMBERS)) {
      return fer_reject(inference, "indices and depth must be numbers, not %s",
                        fer_dtype_name(dtype));
    }
  }
  return FER_OK;
}

static fer_dim one_hot_depth(const fer_inference* inference) {
  const fer_fact* depth = fer_input(inference, 1);
  if (depth->data != NULL) {
    return fer_dim_of(fer_load_integer(depth->type.dtype, depth->data, 0));
  }
  return depth->elements != NULL ? depth->elements[0] : FER_DIM_UNKNOWN;
}

static fer_status one_hot_shape(const fer_inference* inference) {
  const fer_shape* indices = fer_input_shape(inference, 0);
  FER_TRY(fer_require_scalar(inference, 1, "depth"));
  FER_TRY(fer_require_shape(inference, 2, "values", &FER_SHAPE(2)));
  FER_TRY(fer_check_output_rank(inference, indices->rank + 1));
  int axis = 0;
  FER_TRY(fer_resolve_axis(inference->node, fer_node_integer(inference->node, "axis", -1),
                           indices->rank + 1, &axis));
  fer_shape output = {0};
  fer_shape_extend(&output, indices, 0, axis);
  FER_TRY(fer_size_from(inference, "depth", one_hot_depth(inference), &output.dims[output.rank++]));
  fer_shape_extend(&output, indices, axis, indices->rank);
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static fer_status trilu_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  if (input->rank < 2) {
    return fer_reject(inference, "the input %s needs at least 2 axes", fer_shape_text(input).chars);
  }
  FER_TRY(fer_require_scalar(inference, 1, "k"));
  return fer_shape_like_input(inference);
}

const fer_op fer_filling_ops[] = {
    {.type = "ConstantOfShape",
     .inputs = "int64",
     .outputs = "tensor",
     .attributes = "value:tensor",
     .shape_inputs = FER_INPUT(0),
     .types = constant_of_shape_types,
     .shape = constant_of_shape_shape,
     .elements = constant_of_shape_elements},
    {.type = "Range",
     .inputs = "T T T",
     .outputs = "T",
     .dtypes = FER_FLOATS | FER_SIGNED_INTEGERS,
     .attributes = "stash_type:int",
     .shape_inputs = FER_INPUT(0) | FER_INPUT(1) | FER_INPUT(2),
     .shape = range_shape,
     .elements = range_elements},
    {.type = "EyeLike",
     .inputs = "T",
     .outputs = "tensor",
     .attributes = "dtype:int k:int",
     .flags = FER_OP_SHAPE_ONLY,
     .types = eye_like_types,
     .shape = eye_like_shape},
    {.type = "OneHot",
     .inputs = "U V T",
     .outputs = "T",
     .dtypes = FER_UNPACKED_DTYPES,
     .attributes = "axis:int",
     .shape_inputs = FER_INPUT(1),
     .types = one_hot_types,
     .shape = one_hot_shape},
    {.type = "Trilu",
     .inputs = "T int64?",
     .outputs = "T",
     .attributes = "upper:int",
     .shape = trilu_shape},
    {0},
};
