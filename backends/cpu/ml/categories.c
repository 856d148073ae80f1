/* ai.onnx.ml's operators on categories and maps. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/lookup.h"
#include "backends/cpu/slices.h"
#include "core/base/sort.h"
#include "core/graph/convert.h"
#include "core/ops/ml/features.h"

static fer_column column_of_tensor(const fer_tensor* tensor) {
  return (fer_column){tensor->dtype, tensor->count, tensor->data};
}

/* The two types are the same, or both numeric. */
static void put_value(const fer_operand* output, int64_t position, fer_column from, int64_t index) {
  void* target = (char*)output->data + fer_dtype_bytes(output->dtype, position);
  const void* source = (const char*)from.data + fer_dtype_bytes(from.dtype, index);
  if (output->dtype == from.dtype) {
    memcpy(target, source, fer_dtype_size(from.dtype));
  } else {
    fer_convert(output->dtype, target, from.dtype, source, 1);
  }
}

static fer_status one_hot_create(const fer_node* node, fer_arena* arena, void* state) {
  fer_column categories;
  FER_TRY(fer_node_required_column(node, "cats", &categories));
  return fer_lookup_build(arena, categories, state);
}

static fer_status refuse_category(const fer_call* call, int64_t index) {
  const fer_operand* input = &call->inputs[0];
  fer_text value = {""};
  if (input->dtype == FER_STRING) {
    const fer_string text = ((const fer_string*)input->data)[index];
    fer_text_append(value.chars, sizeof(value.chars), "\"%.*s\"",
                    text.size < 100 ? (int)text.size : 100, text.size > 0 ? text.bytes : "");
  } else {
    fer_text_append(value.chars, sizeof(value.chars), "%.17g",
                    fer_load_double(input->dtype, input->data, index));
  }
  return fer_node_fail(call->node, FER_INVALID_INPUT, "%s is not a known category, and zeros is 0",
                       value.chars);
}

static fer_status one_hot_run(fer_call* call) {
  const fer_operand* input = &call->inputs[0];
  const fer_operand* output = &call->outputs[0];
  const int64_t categories = output->count / input->count;
  const bool allow_unknown = fer_node_integer(call->node, "zeros", 1) != 0;
  memset(output->data, 0, fer_operand_bytes(output));
  for (int64_t i = 0; i < input->count; i++) {
    const int64_t category = fer_lookup_find(call->state, input->dtype, input->data, i);
    if (category >= 0) {
      ((float*)output->data)[(i * categories) + category] = 1;
    } else if (!allow_unknown) {
      return refuse_category(call, i);
    }
  }
  return FER_OK;
}

/* ---- LabelEncoder and CategoryMapper ---- */

typedef struct encoder {
  fer_mapping mapping;
  fer_lookup lookup;
} encoder;

static fer_status encoder_create(const fer_node* node, fer_arena* arena, void* state) {
  encoder* encoder = state;
  FER_TRY(fer_mapping_of(node, fer_edge_dtype(fer_node_input(node, 0)), &encoder->mapping));
  return fer_lookup_build(arena, encoder->mapping.keys, &encoder->lookup);
}

static fer_status encoder_run(fer_call* call) {
  const encoder* encoder = call->state;
  const fer_mapping* mapping = &encoder->mapping;
  const fer_operand* input = &call->inputs[0];
  const fer_operand* output = &call->outputs[0];
  for (int64_t i = 0; i < input->count; i++) {
    const int64_t position = mapping->keys.dtype == FER_NO_DTYPE
                                 ? fer_load_integer(input->dtype, input->data, i)
                                 : fer_lookup_find(&encoder->lookup, input->dtype, input->data, i);
    if (position >= 0 && mapping->values.dtype == FER_NO_DTYPE) {
      ((int64_t*)output->data)[i] = position;
    } else if (position >= 0 && position < mapping->values.count) {
      put_value(output, i, mapping->values, position);
    } else {
      put_value(output, i, mapping->fallback, 0);
    }
  }
  return FER_OK;
}

/* ---- From maps ---- */

static fer_status dict_vectorizer_create(const fer_node* node, fer_arena* arena, void* state) {
  const fer_dtype key_dtype = fer_node_input(node, 0)->fact.type.key_dtype;
  return fer_lookup_build(arena, fer_vocabulary_of(node, key_dtype), state);
}

static fer_status dict_vectorizer_run(fer_call* call) {
  const fer_map* map = fer_as_map(call->inputs[0].value);
  const fer_column vocabulary = fer_vocabulary_of(call->node, map->keys->dtype);
  FER_TRY(fer_call_create_output(call, 0, &FER_SHAPE(1, vocabulary.count)));
  const fer_operand* output = &call->outputs[0];
  memset(output->data, 0, fer_operand_bytes(output));
  for (int64_t i = 0; i < map->keys->count; i++) {
    const int64_t position = fer_lookup_find(call->state, map->keys->dtype, map->keys->data, i);
    if (position >= 0) {
      put_value(output, position, column_of_tensor(map->values), i);
    }
  }
  return FER_OK;
}

static fer_status map_values_create(const fer_node* node, fer_arena* arena, void* state) {
  static const char* const forms[] = {"DENSE", "SPARSE", NULL};
  (void)arena;
  const int64_t length = fer_node_integer(node, "max_map", 1);
  FER_TRY(fer_node_choice(node, "map_form", forms, state));
  if (*(const int*)state != 0 && (length < 1 || length > FER_MAX_ELEMENTS)) {
    return fer_node_fail(node, FER_INVALID_MODEL, "max_map must be from 1 to 2^40, not %lld",
                         (long long)length);
  }
  return FER_OK;
}

static bool key_comes_before(const void* a, const void* b, const void* context) {
  return fer_load_integer(FER_INT64, context, *(const int64_t*)a) <
         fer_load_integer(FER_INT64, context, *(const int64_t*)b);
}

static fer_status list_values(fer_call* call, const fer_map* map) {
  const int64_t count = map->keys->count;
  FER_TRY(fer_call_create_output(call, 0, &FER_SHAPE(1, count)));
  int64_t* order = NULL;
  FER_TRY(fer_allocate(fer_call_pool(call), fer_tensor_bytes(map->keys), FER_FOR_SCRATCH,
                       (void*)&order));
  for (int64_t i = 0; i < count; i++) {
    order[i] = i;
  }
  fer_sort(order, (size_t)count, sizeof(*order), key_comes_before, map->keys->data);
  for (int64_t i = 0; i < count; i++) {
    put_value(&call->outputs[0], i, column_of_tensor(map->values), order[i]);
  }
  fer_free(order);
  return FER_OK;
}

static fer_status scatter_values(fer_call* call, const fer_map* map) {
  FER_TRY(
      fer_call_create_output(call, 0, &FER_SHAPE(1, fer_node_integer(call->node, "max_map", 1))));
  const fer_operand* output = &call->outputs[0];
  memset(output->data, 0, fer_operand_bytes(output));
  for (int64_t i = 0; i < output->count && output->dtype == FER_STRING; i++) {
    ((fer_string*)output->data)[i] = (fer_string){"0", 1};
  }
  for (int64_t i = 0; i < map->keys->count; i++) {
    const int64_t key = fer_load_integer(FER_INT64, map->keys->data, i);
    if (key < 0) {
      return fer_node_fail(call->node, FER_INVALID_INPUT, "the key %lld is negative",
                           (long long)key);
    }
    if (key < output->count) {
      put_value(output, key, column_of_tensor(map->values), i);
    }
  }
  return FER_OK;
}

static fer_status map_values_run(fer_call* call) {
  const fer_map* map = fer_as_map(call->inputs[0].value);
  const bool sparse = *(const int*)call->state != 0;
  return sparse ? scatter_values(call, map) : list_values(call, map);
}

/* ---- ZipMap ---- */

static fer_status zip_rows(const fer_call* call, fer_tensor* keys, fer_sequence* maps) {
  fer_pool* pool = fer_call_pool(call);
  const float* row = call->inputs[0].data;
  for (size_t i = 0; i < maps->count; i++, row += keys->count) {
    fer_tensor* values = NULL;
    FER_TRY(fer_tensor_new_from(pool, FER_FOR_TENSORS, FER_FLOAT32, &keys->shape, row, &values));
    fer_map* map = NULL;
    const fer_status status = fer_map_new(pool, keys, values, &map);
    fer_release(values);
    FER_TRY(status);
    maps->items[i] = &map->value;
  }
  return FER_OK;
}

static fer_status zip_map_run(fer_call* call) {
  fer_pool* pool = fer_call_pool(call);
  fer_column labels;
  FER_TRY(fer_node_required_column(call->node, "classlabels", &labels));
  fer_tensor* keys = NULL;
  FER_TRY(fer_tensor_new_from(pool, FER_FOR_TENSORS, labels.dtype, &FER_SHAPE(labels.count),
                              labels.data, &keys));
  fer_sequence* maps = NULL;
  fer_status status = fer_sequence_new(pool, FER_KIND_MAP_SEQUENCE, FER_FLOAT32,
                                       (size_t)(call->inputs[0].count / labels.count), &maps);
  if (status == FER_OK) {
    status = zip_rows(call, keys, maps);
  }
  fer_release(keys);
  return fer_call_give_output(call, 0, status, maps);
}

#define ENCODER .state_size = sizeof(encoder), .create = encoder_create, .run = encoder_run

const fer_kernel fer_cpu_ml_category_kernels[] = {
    {.op = "ai.onnx.ml.OneHotEncoder",
     .state_size = sizeof(fer_lookup),
     .create = one_hot_create,
     .run = one_hot_run},
    {.op = "ai.onnx.ml.LabelEncoder", ENCODER},
    {.op = "ai.onnx.ml.CategoryMapper", ENCODER},
    {.op = "ai.onnx.ml.DictVectorizer",
     .state_size = sizeof(fer_lookup),
     .create = dict_vectorizer_create,
     .run = dict_vectorizer_run},
    {.op = "ferrule.MapValues",
     .state_size = sizeof(int),
     .create = map_values_create,
     .run = map_values_run},
    {.op = "ai.onnx.ml.ZipMap", .run = zip_map_run},
    {0},
};
