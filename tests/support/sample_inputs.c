#include "tests/support/sample_inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/table.h"
#include "core/graph/convert.h"
#include "core/runtime/run.h"

uint64_t next_random(uint64_t* state) {
  *state = (*state * 6364136223846793005U) + 1442695040888963407U;
  return *state >> 33;
}

static fer_shape sample_shape(const fer_port* port) {
  fer_shape shape = port->type.shape;
  if (shape.rank == FER_RANK_UNKNOWN) {
    return (fer_shape){.rank = 1, .dims = {2}};
  }
  for (int axis = 0; axis < shape.rank; axis++) {
    const char* name = port->dim_names[axis];
    if (!fer_dim_is_known(shape.dims[axis])) {
      const bool is_number = name != NULL && name[0] >= '0' && name[0] <= '9';
      shape.dims[axis] = is_number ? strtoll(name, NULL, 10) : 2;
    }
  }
  return shape;
}

static double sample_number(uint64_t seed, uint64_t* state) {
  static const double extremes[] = {0, -1, -3, 255, 3e9, -3e9, 1e19, -1e19, INFINITY, NAN};
  const uint64_t draw = next_random(state);
  if (seed != 0 && draw % 8 == 0) {
    return extremes[(draw / 8) % FER_COUNT_OF(extremes)];
  }
  return (double)((draw / 8) % 16) / 8;
}

static fer_status sample_tensor(const fer_port* port, fer_pool* pool, uint64_t seed,
                                fer_tensor** out_tensor) {
  const fer_shape shape = sample_shape(port);
  fer_tensor* tensor = NULL;
  FER_TRY(fer_tensor_create((fer_allocator*)pool, port->type.dtype, shape.dims,
                            (uint64_t)shape.rank, &tensor));
  const fer_dtype dtype = tensor->dtype;
  const bool is_real = dtype != FER_STRING && dtype != FER_COMPLEX64 && dtype != FER_COMPLEX128;
  uint64_t state = seed + fer_hash(port->name, strlen(port->name));
  for (int64_t index = 0; is_real && index < tensor->count; index++) {
    fer_store_double(dtype, tensor->data, index, sample_number(seed, &state));
  }
  *out_tensor = tensor;
  return FER_OK;
}

static fer_status bind_sample(fer_run* run, int index, const fer_port* port,
                              fer_allocator* allocator, uint64_t seed) {
  fer_tensor* tensor = NULL;
  FER_TRY(sample_tensor(port, (fer_pool*)allocator, seed, &tensor));
  fer_value* value = &tensor->value;
  if (port->type.kind == FER_KIND_SEQUENCE) {
    fer_value* const items[] = {value, value};
    const fer_status status = fer_value_create_sequence(
        allocator, FER_VALUE_SEQUENCE, tensor->dtype, items, FER_COUNT_OF(items), &value);
    fer_tensor_release(tensor);
    FER_TRY(status);
  }
  const fer_status status = fer_run_bind_input_value(run, (uint64_t)index, value);
  fer_value_release(value);
  return status;
}

fer_status bind_sample_inputs(fer_run* run, fer_model* model, fer_allocator* allocator,
                              uint64_t seed) {
  for (int index = 0; index < model->document.required_input_count; index++) {
    const fer_port* port = &model->document.inputs[index];
    if (port->type.kind == FER_KIND_TENSOR || port->type.kind == FER_KIND_SEQUENCE) {
      FER_TRY(bind_sample(run, index, port, allocator, seed));
    }
  }
  return FER_OK;
}

fer_status bind_default_inputs(fer_run* run, fer_model* model) {
  const fer_document* document = &model->document;
  for (int index = document->required_input_count; index < document->input_count; index++) {
    FER_TRY(fer_run_bind_input(run, (uint64_t)index, document->inputs[index].initializer));
  }
  return FER_OK;
}

fer_status sample_shapes(fer_model* model, fer_shapes** out_shapes) {
  FER_TRY(fer_shapes_create(out_shapes));
  for (int index = 0; index < model->document.required_input_count; index++) {
    const fer_port* port = &model->document.inputs[index];
    const fer_shape shape = sample_shape(port);
    FER_TRY(fer_shapes_set(*out_shapes, port->name, shape.dims, (uint64_t)shape.rank));
  }
  return FER_OK;
}

static uint64_t hash_tensor(const fer_tensor* tensor) {
  uint64_t hash = fer_hash(tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
  if (tensor->dtype != FER_STRING) {
    return hash + fer_hash(tensor->data, fer_tensor_bytes(tensor));
  }
  const fer_string* strings = tensor->data;
  for (int64_t index = 0; index < tensor->count; index++) {
    hash = (hash * 31) + fer_hash(strings[index].bytes, strings[index].size);
  }
  return hash;
}

static uint64_t hash_value(const fer_value* value) {
  const fer_sequence* sequence = fer_as_sequence(value);
  const fer_map* map = fer_as_map(value);
  uint64_t hash = 0;
  for (size_t index = 0; sequence != NULL && index < sequence->count; index++) {
    hash = (hash * 31) + hash_value(sequence->items[index]);
  }
  if (map != NULL) {
    return hash_tensor(map->keys) + hash_tensor(map->values);
  }
  return value->kind == FER_KIND_TENSOR ? hash_tensor(fer_as_tensor(value)) : hash;
}

uint64_t hash_outputs(fer_run* run, fer_model* model) {
  uint64_t hash = 0;
  for (int index = 0; index < model->document.output_count; index++) {
    const fer_value* value = fer_run_result(run, index);
    hash = (hash * 31) + (value != NULL ? hash_value(value) : 0);
  }
  return hash;
}
