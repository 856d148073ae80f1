/* ai.onnx.ml's operators that prepare features and present results. */
#include "core/ops/ml/features.h"

#include "core/ops/control.h"
#include "core/ops/families.h"
#include "core/ops/ml/predictors.h"
#include "core/ops/rules.h"

static fer_status require_rows(const fer_inference* inference) {
  const fer_shape* shape = fer_input_shape(inference, 0);
  if (shape->rank != 1 && shape->rank != 2) {
    return fer_reject(inference, "X must be one row or a batch of rows, not %s",
                      fer_shape_text(shape).chars);
  }
  return FER_OK;
}

static fer_status require_per_feature(const fer_inference* inference, const char* name,
                                      int64_t count) {
  const fer_shape* shape = fer_input_shape(inference, 0);
  if (count > 1 && (shape->rank == 0 || fer_dims_conflict(shape->dims[shape->rank - 1], count))) {
    return fer_reject(inference, "%s has %lld values, but X has the shape %s", name,
                      (long long)count, fer_shape_text(shape).chars);
  }
  return FER_OK;
}

static fer_status scaler_shape(const fer_inference* inference) {
  const fer_node* node = inference->node;
  FER_TRY(require_per_feature(inference, "offset", (int64_t)fer_node_floats(node, "offset").count));
  FER_TRY(require_per_feature(inference, "scale", (int64_t)fer_node_floats(node, "scale").count));
  return fer_shape_like_input(inference);
}

static fer_status normalizer_shape(const fer_inference* inference) {
  FER_TRY(require_rows(inference));
  return fer_shape_like_input(inference);
}

static fer_status imputer_shape(const fer_inference* inference) {
  fer_column values;
  FER_TRY(fer_node_required_column(inference->node, "imputed_value", &values));
  const bool integral = fer_dtype_in(fer_input_dtype(inference, 0), FER_INTEGERS);
  if (values.dtype != (integral ? FER_INT64 : FER_FLOAT32)) {
    return fer_reject(inference, "X is %s, so it needs imputed_value_%s",
                      fer_dtype_name(fer_input_dtype(inference, 0)),
                      integral ? "int64s" : "floats");
  }
  FER_TRY(require_per_feature(inference, "imputed_value", values.count));
  return fer_shape_like_input(inference);
}

static fer_status require_comparable(const fer_node* node, fer_dtype input, fer_dtype keys) {
  if ((input == FER_STRING) != (keys == FER_STRING)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "X is %s, but the node's keys are %s",
                         fer_dtype_name(input), fer_dtype_name(keys));
  }
  return FER_OK;
}

static fer_status one_hot_shape(const fer_inference* inference) {
  fer_column categories;
  FER_TRY(fer_node_required_column(inference->node, "cats", &categories));
  FER_TRY(require_comparable(inference->node, fer_input_dtype(inference, 0), categories.dtype));
  fer_shape shape = *fer_input_shape(inference, 0);
  FER_TRY(fer_shape_insert_axis(inference->node, &shape, -1, categories.count));
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

/* ---- LabelEncoder and CategoryMapper ---- */

static fer_column fallback_of(const fer_node* node, fer_dtype dtype) {
  static const fer_string unused = {"_Unused", 7};
  static const float negative_zero = -0.0F;
  static const int64_t minus_one = -1;
  const char* name = "default_int64";
  fer_column fallback = {FER_INT64, 1, &minus_one};
  if (dtype == FER_STRING) {
    name = "default_string";
    fallback = (fer_column){FER_STRING, 1, &unused};
  } else if (fer_dtype_in(dtype, FER_FLOATS)) {
    name = "default_float";
    fallback = (fer_column){FER_FLOAT32, 1, &negative_zero};
  }
  const fer_attribute* given = fer_node_attribute(node, "default_tensor");
  given = given != NULL ? given : fer_node_attribute(node, name);
  return given != NULL ? fer_column_of(given) : fallback;
}

/* These two go from strings to integers or back, as the input's type decides. */
static fer_status read_two_way(const fer_node* node, fer_dtype input_dtype, fer_mapping* mapping) {
  const bool by_position = fer_node_is(node, "ai.onnx.ml.LabelEncoder");
  const char* name = by_position ? "classes_strings" : "cats_strings";
  const fer_strings texts = fer_node_strings(node, name);
  const fer_column strings = {FER_STRING, (int64_t)texts.count, texts.items};
  fer_column integers = {0};
  if (!by_position) {
    const fer_integers numbers = fer_node_integers(node, "cats_int64s");
    integers = (fer_column){FER_INT64, (int64_t)numbers.count, numbers.items};
    FER_TRY(fer_require_length(node, "cats_int64s", integers.count, strings.count, false));
  }
  const bool from_strings = input_dtype == FER_STRING;
  mapping->keys = from_strings ? strings : integers;
  mapping->values = from_strings ? integers : strings;
  mapping->dtype = from_strings ? FER_INT64 : FER_STRING;
  return FER_OK;
}

fer_status fer_mapping_of(const fer_node* node, fer_dtype input_dtype, fer_mapping* out_mapping) {
  if (fer_node_is(node, "ai.onnx.ml.CategoryMapper") ||
      fer_node_attribute(node, "classes_strings") != NULL) {
    FER_TRY(read_two_way(node, input_dtype, out_mapping));
  } else {
    FER_TRY(fer_node_required_column(node, "keys", &out_mapping->keys));
    FER_TRY(fer_node_required_column(node, "values", &out_mapping->values));
    FER_TRY(fer_require_length(node, "values", out_mapping->values.count, out_mapping->keys.count,
                               false));
    FER_TRY(require_comparable(node, input_dtype, out_mapping->keys.dtype));
    out_mapping->dtype = out_mapping->values.dtype;
  }
  out_mapping->fallback = fallback_of(node, out_mapping->dtype);
  const fer_dtype_set allowed =
      out_mapping->dtype == FER_STRING ? FER_ONLY(FER_STRING) : FER_NUMBERS;
  if (out_mapping->fallback.count != 1 || !fer_dtype_in(out_mapping->fallback.dtype, allowed)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "default_tensor must hold one %s",
                         fer_dtype_name(out_mapping->dtype));
  }
  return FER_OK;
}

static fer_status mapping_types(const fer_inference* inference) {
  fer_mapping mapping;
  FER_TRY(fer_mapping_of(inference->node, fer_input_dtype(inference, 0), &mapping));
  fer_set_output_dtype(inference, 0, mapping.dtype);
  return FER_OK;
}

/* ---- Selecting and joining features ---- */

static fer_status extractor_shape(const fer_inference* inference) {
  fer_shape shape = *fer_input_shape(inference, 0);
  if (shape.rank == 0) {
    return fer_reject(inference, "X must not be a scalar");
  }
  if (shape.rank == 1) {
    shape = FER_SHAPE(1, 0);
  }
  const fer_shape* indices = fer_input_shape(inference, 1);
  shape.dims[shape.rank - 1] = fer_dims_product(inference, indices, 0, indices->rank);
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

static fer_status feature_vectorizer_shape(const fer_inference* inference) {
  const fer_integers widths = fer_node_integers(inference->node, "inputdimensions");
  FER_TRY(fer_require_length(inference->node, "inputdimensions", (int64_t)widths.count,
                             inference->node->input_count, false));
  fer_shape shape = FER_SHAPE(FER_DIM_UNKNOWN, 0);
  for (int i = 0; i < inference->node->input_count; i++) {
    const fer_shape* input = fer_input_shape(inference, i);
    const fer_dim rows = input->rank < 2 ? 1 : input->dims[0];
    if (fer_dims_conflict(rows, shape.dims[0]) || widths.items[i] < 0 ||
        widths.items[i] > FER_MAX_ELEMENTS ||
        !fer_dtype_in(fer_input_dtype(inference, i), FER_ML_FEATURE_DTYPES)) {
      return fer_reject(inference, "input %d, %s, cannot add %lld numbers to each row", i,
                        fer_type_text(&inference->inputs[i]->type).chars,
                        (long long)widths.items[i]);
    }
    shape.dims[0] = fer_dims_merge(shape.dims[0], rows);
    shape.dims[1] += widths.items[i];
  }
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

/* ---- Maps ---- */

static fer_status require_map(const fer_inference* inference, fer_dtype_set keys) {
  const fer_type* type = &inference->inputs[0]->type;
  if (type->kind != FER_KIND_MAP || type->optional || !fer_dtype_in(type->key_dtype, keys) ||
      !fer_dtype_in(type->dtype, FER_NUMBERS | FER_ONLY(FER_STRING))) {
    return fer_reject(inference, "X must be a map with keys of int64%s, not %s",
                      fer_dtype_in(FER_STRING, keys) ? " or string" : "",
                      fer_type_text(type).chars);
  }
  fer_set_output_dtype(inference, 0, type->dtype);
  return FER_OK;
}

fer_column fer_vocabulary_of(const fer_node* node, fer_dtype key_dtype) {
  return fer_column_of(
      fer_node_attribute(node, key_dtype == FER_STRING ? "string_vocabulary" : "int64_vocabulary"));
}

static fer_status dict_vectorizer_types(const fer_inference* inference) {
  FER_TRY(require_map(inference, FER_ONLY(FER_INT64) | FER_ONLY(FER_STRING)));
  const fer_dtype key_dtype = inference->inputs[0]->type.key_dtype;
  const fer_column vocabulary = fer_vocabulary_of(inference->node, key_dtype);
  if (vocabulary.dtype != key_dtype) {
    return fer_reject(inference, "it needs the attribute %s_vocabulary", fer_dtype_name(key_dtype));
  }
  fer_set_output_shape(inference, 0, &FER_SHAPE(1, vocabulary.count));
  return FER_OK;
}

static fer_status map_values_types(const fer_inference* inference) {
  fer_set_output_shape(inference, 0, &FER_SHAPE(1, FER_DIM_UNKNOWN));
  return require_map(inference, FER_ONLY(FER_INT64));
}

static fer_status cast_map_types(const fer_inference* inference) {
  static const char* const names[] = {"TO_FLOAT", "TO_STRING", "TO_INT64", NULL};
  static const fer_dtype dtypes[] = {FER_FLOAT32, FER_STRING, FER_INT64};
  int choice = 0;
  FER_TRY(map_values_types(inference));
  FER_TRY(fer_node_choice(inference->node, "cast_to", names, &choice));
  fer_set_output_dtype(inference, 0, dtypes[choice]);
  return FER_OK;
}

static fer_status cast_map_expand(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* values = fer_build(&builder, "ferrule.MapValues", fer_node_input(node, 0));
  fer_copy_attributes(&builder, fer_built(values), node);
  return fer_builder_replace(&builder,
                             fer_build_cast(&builder, values, fer_edge_dtype(node->outputs[0])));
}

static fer_status zip_map_types(const fer_inference* inference) {
  fer_column labels;
  FER_TRY(fer_node_required_column(inference->node, "classlabels", &labels));
  inference->outputs[0].kind = FER_KIND_MAP_SEQUENCE;
  inference->outputs[0].key_dtype = labels.dtype;
  inference->outputs[0].dtype = FER_FLOAT32;
  return FER_OK;
}

static fer_status zip_map_shape(const fer_inference* inference) {
  fer_column labels;
  FER_TRY(fer_node_required_column(inference->node, "classlabels", &labels));
  FER_TRY(require_rows(inference));
  fer_shape shape = *fer_input_shape(inference, 0);
  shape.dims[shape.rank - 1] = labels.count;
  return fer_require_shape(inference, 0, "X", &shape);
}

#define NUMERIC .inputs = "T", .dtypes = FER_ML_FEATURE_DTYPES
#define DEFAULTS \
  "default_int64:int default_float:float default_string:string default_tensor:tensor "
#define MAP_FORM "map_form:string max_map:int "

const fer_op fer_ml_feature_ops[] = {
    {.type = "ai.onnx.ml.Scaler",
     NUMERIC,
     .outputs = "float32",
     .attributes = "offset:floats scale:floats",
     .shape = scaler_shape},
    {.type = "ai.onnx.ml.Normalizer",
     NUMERIC,
     .outputs = "float32",
     .attributes = "norm:string",
     .shape = normalizer_shape},
    {.type = "ai.onnx.ml.Imputer",
     NUMERIC,
     .outputs = "T",
     .attributes = "imputed_value_floats:floats imputed_value_int64s:ints "
                   "replaced_value_float:float replaced_value_int64:int",
     .shape = imputer_shape},
    {.type = "ai.onnx.ml.Binarizer",
     NUMERIC,
     .outputs = "T",
     .attributes = "threshold:float",
     .shape = fer_shape_like_input},
    {.type = "ai.onnx.ml.OneHotEncoder",
     .inputs = "T",
     .outputs = "float32",
     .dtypes = FER_ML_FEATURE_DTYPES | FER_ONLY(FER_STRING),
     .attributes = "cats_int64s:ints cats_strings:strings zeros:int",
     .shape = one_hot_shape},
    {.type = "ai.onnx.ml.LabelEncoder",
     .inputs = "T",
     .outputs = "tensor",
     .dtypes = FER_ML_FEATURE_DTYPES | FER_ONLY(FER_INT16) | FER_ONLY(FER_STRING),
     .attributes = DEFAULTS "classes_strings:strings keys_floats:floats keys_int64s:ints "
                            "keys_strings:strings keys_tensor:tensor values_floats:floats "
                            "values_int64s:ints values_strings:strings values_tensor:tensor",
     .types = mapping_types,
     .shape = fer_shape_like_input},
    {.type = "ai.onnx.ml.CategoryMapper",
     .inputs = "T",
     .outputs = "tensor",
     .dtypes = FER_ONLY(FER_INT64) | FER_ONLY(FER_STRING),
     .attributes = DEFAULTS "cats_int64s:ints cats_strings:strings",
     .types = mapping_types,
     .shape = fer_shape_like_input},
    {.type = "ai.onnx.ml.ArrayFeatureExtractor",
     .inputs = "T int64",
     .outputs = "T",
     .dtypes = FER_UNPACKED_DTYPES,
     .shape = extractor_shape},
    {.type = "ai.onnx.ml.FeatureVectorizer",
     .inputs = "tensor tensor...",
     .outputs = "float32",
     .attributes = "inputdimensions:ints!",
     .shape = feature_vectorizer_shape},
    {.type = "ai.onnx.ml.DictVectorizer",
     .inputs = "value",
     .outputs = "tensor",
     .attributes = "int64_vocabulary:ints string_vocabulary:strings",
     .flags = FER_OP_DYNAMIC,
     .types = dict_vectorizer_types},
    {.type = "ai.onnx.ml.CastMap",
     .inputs = "value",
     .outputs = "tensor",
     .attributes = MAP_FORM "cast_to:string",
     .flags = FER_OP_DYNAMIC,
     .types = cast_map_types,
     .expand = cast_map_expand},
    /* CastMap without its cast. */
    {.type = "ferrule.MapValues",
     .inputs = "value",
     .outputs = "tensor",
     .attributes = MAP_FORM,
     .flags = FER_OP_DYNAMIC,
     .types = map_values_types},
    {.type = "ai.onnx.ml.ZipMap",
     .inputs = "float32",
     .outputs = "value",
     .attributes = "classlabels_int64s:ints classlabels_strings:strings",
     .flags = FER_OP_DYNAMIC,
     .types = zip_map_types,
     .shape = zip_map_shape},
    {0},
};
