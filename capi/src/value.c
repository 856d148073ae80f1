/* Sequences, maps and optionals. */
#include "core/graph/value.h"

#include <inttypes.h>

#include "bodies.h"
#include "capi/src/entry.h"

_Static_assert(FER_VALUE_TENSOR == FER_KIND_TENSOR && FER_VALUE_SEQUENCE == FER_KIND_SEQUENCE &&
                   FER_VALUE_MAP == FER_KIND_MAP &&
                   FER_VALUE_MAP_SEQUENCE == FER_KIND_MAP_SEQUENCE &&
                   FER_VALUE_NOTHING == FER_KIND_NOTHING,
               "the public kinds are the core's");

static fer_text value_text(const fer_value* value) {
  const fer_type type = fer_value_type(value);
  return fer_type_text(&type);
}

static fer_status refuse_kind(const fer_value* value, const char* expected) {
  return fer_fail(FER_INVALID_ARGUMENT, "expected %s, got %s", expected, value_text(value).chars);
}

fer_status fer_api_value_from_tensor(fer_tensor* tensor, fer_value** out_value) {
  *out_value = fer_retain(tensor);
  return FER_OK;
}

static fer_status check_items(fer_kind item_kind, fer_dtype dtype, fer_value* const* items,
                              uint64_t count) {
  for (uint64_t i = 0; i < count; i++) {
    if (items[i] == NULL) {
      return fer_fail(FER_INVALID_ARGUMENT, "item %" PRIu64 " of a sequence is NULL", i);
    }
    const fer_type type = fer_value_type(items[i]);
    if (type.kind != item_kind || type.dtype != dtype ||
        type.key_dtype != fer_value_type(items[0]).key_dtype) {
      return fer_fail(FER_INVALID_ARGUMENT,
                      "item %" PRIu64 " of a sequence: expected %s of %s, got %s", i,
                      item_kind == FER_KIND_MAP ? "like maps" : "a tensor", fer_dtype_name(dtype),
                      fer_type_text(&type).chars);
    }
  }
  return FER_OK;
}

static fer_status require_on_host(const fer_tensor* tensor) {
  if (tensor != NULL && fer_tensor_device(tensor) != NULL) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "sequences and maps hold host tensors only; copy this one to the CPU");
  }
  return FER_OK;
}

fer_status fer_api_value_create_sequence(fer_allocator* allocator, fer_value_kind kind,
                                         fer_dtype dtype, fer_value* const* items,
                                         uint64_t items_count, fer_value** out_value) {
  if ((kind != FER_VALUE_SEQUENCE && kind != FER_VALUE_MAP_SEQUENCE) ||
      !fer_dtype_is_valid(dtype)) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "there is no sequence of kind %" PRId32 " and dtype %" PRId32, kind, dtype);
  }
  const fer_kind item_kind = kind == FER_VALUE_SEQUENCE ? FER_KIND_TENSOR : FER_KIND_MAP;
  FER_TRY(check_items(item_kind, dtype, items, items_count));
  for (uint64_t i = 0; i < items_count; i++) {
    FER_TRY(require_on_host(fer_as_tensor(items[i])));
  }
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_small_pool(allocator, &pool));
  fer_sequence* sequence = NULL;
  FER_TRY(fer_sequence_new(pool, (fer_kind)kind, dtype, (size_t)items_count, &sequence));
  for (size_t i = 0; i < sequence->count; i++) {
    sequence->items[i] = fer_retain(items[i]);
  }
  *out_value = &sequence->value;
  return FER_OK;
}

fer_status fer_api_value_create_map(fer_allocator* allocator, fer_tensor* keys, fer_tensor* values,
                                    fer_value** out_value) {
  if (!fer_dtype_in(keys->dtype, FER_INTEGERS | FER_ONLY(FER_STRING)) || keys->shape.rank != 1 ||
      !fer_shapes_equal(&keys->shape, &values->shape)) {
    return fer_fail(
        FER_INVALID_ARGUMENT,
        "a map takes integer or string keys of rank 1, and as many values; got %s and %s",
        value_text(&keys->value).chars, value_text(&values->value).chars);
  }
  FER_TRY(require_on_host(keys));
  FER_TRY(require_on_host(values));
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_small_pool(allocator, &pool));
  fer_map* map = NULL;
  FER_TRY(fer_map_new(pool, keys, values, &map));
  *out_value = &map->value;
  return FER_OK;
}

fer_status fer_api_value_create_nothing(fer_allocator* allocator, fer_value** out_value) {
  fer_pool* pool = NULL;
  FER_TRY(fer_entry_small_pool(allocator, &pool));
  return fer_nothing_new(pool, out_value);
}

fer_status fer_api_value_get_kind(fer_value* value, fer_value_kind* out_kind) {
  *out_kind = (fer_value_kind)value->kind;
  return FER_OK;
}

fer_status fer_api_value_get_tensor(fer_value* value, fer_tensor** out_tensor) {
  *out_tensor = fer_retain(fer_as_tensor(value));
  return *out_tensor != NULL ? FER_OK : refuse_kind(value, "a tensor");
}

fer_status fer_api_value_get_item_count(fer_value* value, uint64_t* out_count) {
  const fer_sequence* sequence = fer_as_sequence(value);
  if (sequence == NULL) {
    return refuse_kind(value, "a sequence");
  }
  *out_count = sequence->count;
  return FER_OK;
}

fer_status fer_api_value_get_item(fer_value* value, uint64_t index, fer_value** out_item) {
  uint64_t count = 0;
  FER_TRY(fer_api_value_get_item_count(value, &count));
  FER_TRY(fer_entry_check_index("item", index, count));
  *out_item = fer_retain(fer_as_sequence(value)->items[index]);
  return FER_OK;
}

fer_status fer_api_value_get_map(fer_value* value, fer_tensor** out_keys, fer_tensor** out_values) {
  const fer_map* map = fer_as_map(value);
  if (map == NULL) {
    return refuse_kind(value, "a map");
  }
  *out_keys = fer_retain(map->keys);
  *out_values = fer_retain(map->values);
  return FER_OK;
}
