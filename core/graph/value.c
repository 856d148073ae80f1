#include "core/graph/value.h"

#include "core/base/checked.h"

static void destroy_sequence(void* self) {
  fer_sequence* sequence = self;
  for (size_t index = 0; index < sequence->count; index++) {
    fer_release(sequence->items[index]);
  }
  fer_free(sequence);
}

fer_status fer_sequence_new(fer_pool* pool, fer_kind kind, fer_dtype dtype, size_t count,
                            fer_sequence** out_sequence) {
  size_t size = 0;
  if (!fer_checked_multiply(count, sizeof(fer_value*), &size) ||
      !fer_checked_add(size, sizeof(fer_sequence), &size)) {
    return fer_fail(FER_OUT_OF_MEMORY, "out of memory: a sequence of %zu items", count);
  }
  fer_sequence* sequence = NULL;
  FER_TRY(fer_allocate(pool, size, FER_FOR_TENSORS, (void*)&sequence));
  fer_object_init(&sequence->value.object, destroy_sequence);
  sequence->value.kind = kind;
  sequence->dtype = dtype;
  sequence->count = count;
  *out_sequence = sequence;
  return FER_OK;
}

static void destroy_map(void* self) {
  fer_map* map = self;
  fer_release(map->keys);
  fer_release(map->values);
  fer_free(map);
}

fer_status fer_map_new(fer_pool* pool, fer_tensor* keys, fer_tensor* values, fer_map** out_map) {
  if (keys->shape.rank != 1 || !fer_shapes_equal(&keys->shape, &values->shape)) {
    return fer_fail(FER_INVALID_INPUT,
                    "a map's keys and values must be vectors of one length, not %s and %s",
                    fer_shape_text(&keys->shape).chars, fer_shape_text(&values->shape).chars);
  }
  fer_map* map = NULL;
  FER_TRY(fer_allocate(pool, sizeof *map, FER_FOR_TENSORS, (void*)&map));
  fer_object_init(&map->value.object, destroy_map);
  map->value.kind = FER_KIND_MAP;
  map->keys = fer_retain(keys);
  map->values = fer_retain(values);
  *out_map = map;
  return FER_OK;
}

fer_status fer_nothing_new(fer_pool* pool, fer_value** out_value) {
  fer_value* value = NULL;
  FER_TRY(fer_allocate(pool, sizeof *value, FER_FOR_TENSORS, (void*)&value));
  fer_object_init(&value->object, fer_free);
  value->kind = FER_KIND_NOTHING;
  *out_value = value;
  return FER_OK;
}

static fer_status copy_sequence(fer_pool* pool, fer_purpose purpose, const fer_sequence* source,
                                fer_value** out_value) {
  fer_sequence* copy = NULL;
  FER_TRY(fer_sequence_new(pool, source->value.kind, source->dtype, source->count, &copy));
  for (size_t index = 0; index < source->count; index++) {
    const fer_status status =
        fer_value_new_copy(pool, purpose, source->items[index], &copy->items[index]);
    if (status != FER_OK) {
      fer_release(copy);
      return status;
    }
  }
  *out_value = &copy->value;
  return FER_OK;
}

static fer_status copy_map(fer_pool* pool, fer_purpose purpose, const fer_map* source,
                           fer_value** out_value) {
  fer_tensor* keys = NULL;
  fer_tensor* values = NULL;
  fer_map* copy = NULL;
  fer_status status = fer_tensor_new_copy(pool, purpose, source->keys, &keys);
  if (status == FER_OK) {
    status = fer_tensor_new_copy(pool, purpose, source->values, &values);
  }
  if (status == FER_OK) {
    status = fer_map_new(pool, keys, values, &copy);
  }
  fer_release(keys);
  fer_release(values);
  *out_value = (fer_value*)copy;
  return status;
}

fer_status fer_value_new_copy(fer_pool* pool, fer_purpose purpose, const fer_value* source,
                              fer_value** out_value) {
  if (source->kind == FER_KIND_TENSOR) {
    fer_tensor* copy = NULL;
    FER_TRY(fer_tensor_new_copy(pool, purpose, (const fer_tensor*)source, &copy));
    *out_value = &copy->value;
    return FER_OK;
  }
  if (source->kind == FER_KIND_MAP) {
    return copy_map(pool, purpose, (const fer_map*)source, out_value);
  }
  if (source->kind == FER_KIND_NOTHING) {
    return fer_nothing_new(pool, out_value);
  }
  return copy_sequence(pool, purpose, (const fer_sequence*)source, out_value);
}

fer_type fer_value_type(const fer_value* value) {
  fer_type type = {.kind = value->kind, .shape.rank = FER_RANK_UNKNOWN};
  const fer_tensor* tensor = fer_as_tensor(value);
  const fer_sequence* sequence = fer_as_sequence(value);
  const fer_map* map = fer_as_map(value);
  if (tensor != NULL) {
    type.dtype = tensor->dtype;
    type.shape = tensor->shape;
  }
  if (sequence != NULL) {
    type.dtype = sequence->dtype;
    map = sequence->count > 0 ? fer_as_map(sequence->items[0]) : NULL;
  }
  if (map != NULL) {
    type.dtype = map->values->dtype;
    type.key_dtype = map->keys->dtype;
  }
  return type;
}

bool fer_value_has_type(const fer_value* value, const fer_type* type) {
  if (value->kind == FER_KIND_NOTHING) {
    return type->optional;
  }
  if (value->kind != type->kind) {
    return false;
  }
  if (value->kind == FER_KIND_TENSOR) {
    return ((const fer_tensor*)value)->dtype == type->dtype;
  }
  const fer_type actual = fer_value_type(value);
  return actual.dtype == type->dtype &&
         (actual.key_dtype == type->key_dtype || actual.key_dtype == FER_NO_DTYPE);
}
