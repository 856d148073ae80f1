/* ai.onnx.ml's arithmetic on features, and their selection. */
#include <math.h>
#include <string.h>

#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "core/ops/column.h"

static int64_t feature_count(const fer_operand* operand) {
  return operand->shape.rank == 0 ? 1 : operand->shape.dims[operand->shape.rank - 1];
}

static fer_status scaler_run(fer_call* call) {
  const fer_floats offsets = fer_node_floats(call->node, "offset");
  const fer_floats scales = fer_node_floats(call->node, "scale");
  const fer_operand* input = &call->inputs[0];
  const int64_t features = feature_count(input);
  float* output = call->outputs[0].data;
  for (int64_t row = 0; row < input->count; row += features) {
    for (int64_t i = 0; i < features; i++) {
      const float offset = offsets.count == 0 ? 0 : offsets.items[offsets.count == 1 ? 0 : i];
      const float scale = scales.count == 0 ? 1 : scales.items[scales.count == 1 ? 0 : i];
      /* A tree that follows may compare the result exactly, so float32 is rounded at each step. */
      const double centred = fer_element(input, row + i) - offset;
      output[row + i] =
          input->dtype == FER_FLOAT64 ? (float)(centred * scale) : (float)centred * scale;
    }
  }
  return FER_OK;
}

typedef enum norm { NORM_MAX, NORM_L1, NORM_L2 } norm;

static fer_status normalizer_create(const fer_node* node, fer_arena* arena, void* state) {
  static const char* const norms[] = {"MAX", "L1", "L2", NULL};
  (void)arena;
  return fer_node_choice(node, "norm", norms, state);
}

static double norm_of(norm norm, const fer_operand* input, int64_t begin, int64_t end) {
  double result = norm == NORM_MAX ? -INFINITY : 0;
  for (int64_t i = begin; i < end; i++) {
    const double value = fer_element(input, i);
    if (norm == NORM_MAX) {
      result = value > result ? value : result;
    } else {
      result += norm == NORM_L1 ? fabs(value) : value * value;
    }
  }
  return norm == NORM_L2 ? sqrt(result) : result;
}

static fer_status normalizer_run(fer_call* call) {
  const int chosen = *(const int*)call->state;
  const fer_operand* input = &call->inputs[0];
  const int64_t features = feature_count(input);
  float* output = call->outputs[0].data;
  for (int64_t row = 0; row < input->count; row += features) {
    const double size = norm_of((norm)chosen, input, row, row + features);
    for (int64_t i = row; i < row + features; i++) {
      output[i] = (float)(fer_element(input, i) / (size == 0 ? 1 : size));
    }
  }
  return FER_OK;
}

static fer_status imputer_run(fer_call* call) {
  fer_column values;
  FER_TRY(fer_node_required_column(call->node, "imputed_value", &values));
  const int64_t missing_integer = fer_node_integer(call->node, "replaced_value_int64", 0);
  const double missing_real = fer_node_float(call->node, "replaced_value_float", 0);
  const fer_operand* input = &call->inputs[0];
  const fer_operand* output = &call->outputs[0];
  memcpy(output->data, input->data, fer_operand_bytes(output));
  for (int64_t i = 0; i < input->count; i++) {
    if (values.dtype == FER_INT64) {
      if (fer_load_integer(input->dtype, input->data, i) == missing_integer) {
        fer_store_integer(output->dtype, output->data, i,
                          ((const int64_t*)values.data)[i % values.count]);
      }
    } else if (isnan(missing_real) ? isnan(fer_element(input, i))
                                   : fer_element(input, i) == missing_real) {
      fer_set_element(output, i, ((const float*)values.data)[i % values.count]);
    }
  }
  return FER_OK;
}

static fer_status binarizer_run(fer_call* call) {
  const double threshold = fer_node_float(call->node, "threshold", 0);
  for (int64_t i = 0; i < call->inputs[0].count; i++) {
    fer_set_element(&call->outputs[0], i, fer_element(&call->inputs[0], i) > threshold);
  }
  return FER_OK;
}

static fer_status extractor_run(fer_call* call) {
  const fer_operand* input = &call->inputs[0];
  const int64_t* indices = call->inputs[1].data;
  const int64_t count = call->inputs[1].count;
  const int64_t features = feature_count(input);
  for (int64_t i = 0; i < count; i++) {
    if (indices[i] < 0 || indices[i] >= features) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "index %lld is out of range for %lld features", (long long)indices[i],
                           (long long)features);
    }
  }
  const int64_t size = (int64_t)fer_dtype_size(input->dtype);
  char* output = call->outputs[0].data;
  for (int64_t row = 0; row < input->count; row += features) {
    for (int64_t i = 0; i < count; i++, output += size) {
      memcpy(output, (const char*)input->data + ((row + indices[i]) * size), (size_t)size);
    }
  }
  return FER_OK;
}

/* An input's rows are cut, or filled up with zeros, to its declared width. */
static fer_status feature_vectorizer_run(fer_call* call) {
  const int64_t* widths = fer_node_integers(call->node, "inputdimensions").items;
  const int64_t rows = call->outputs[0].shape.dims[0];
  float* output = call->outputs[0].data;
  for (int64_t row = 0; row < rows; row++) {
    for (int index = 0; index < call->input_count; index++) {
      const int64_t features = call->inputs[index].count / rows;
      for (int64_t i = 0; i < widths[index]; i++) {
        *output++ =
            i < features ? (float)fer_element(&call->inputs[index], (row * features) + i) : 0;
      }
    }
  }
  return FER_OK;
}

const fer_kernel fer_cpu_ml_feature_kernels[] = {
    {.op = "ai.onnx.ml.Scaler", .run = scaler_run},
    {.op = "ai.onnx.ml.Normalizer",
     .state_size = sizeof(int),
     .create = normalizer_create,
     .run = normalizer_run},
    {.op = "ai.onnx.ml.Imputer", .run = imputer_run},
    {.op = "ai.onnx.ml.Binarizer", .run = binarizer_run},
    {.op = "ai.onnx.ml.ArrayFeatureExtractor", .run = extractor_run},
    {.op = "ai.onnx.ml.FeatureVectorizer", .run = feature_vectorizer_run},
    {0},
};
