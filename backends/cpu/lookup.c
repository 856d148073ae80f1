#include "backends/cpu/lookup.h"

#include <math.h>

#include "core/graph/convert.h"

typedef struct fer_lookup_key {
  union {
    int64_t integer;
    double real;
  };
} fer_lookup_key;

/* The bytes that stand for an element. Those of a number are put in `storage`. */
static fer_string key_of(const fer_lookup* lookup, fer_dtype dtype, const void* data, int64_t index,
                         fer_lookup_key* storage) {
  if (dtype == FER_STRING) {
    const fer_string text = ((const fer_string*)data)[index];
    return text.size > 0 ? text : (fer_string){"", 0};
  }
  if (fer_dtype_in(lookup->dtype, FER_FLOATS)) {
    const double value = fer_load_double(dtype, data, index);
    storage->real = isnan(value) ? NAN : value + 0.0;
  } else {
    storage->integer = fer_load_integer(dtype, data, index);
  }
  return (fer_string){(const char*)storage, sizeof(*storage)};
}

fer_status fer_lookup_build(fer_arena* arena, fer_column column, fer_lookup* out_lookup) {
  fer_lookup_key* keys = NULL;
  FER_TRY(fer_arena_new(arena, column.count, &keys));
  *out_lookup = (fer_lookup){.dtype = column.dtype, .keys = keys};
  for (int64_t i = 0; i < column.count; i++) {
    const fer_string key = key_of(out_lookup, column.dtype, column.data, i, &keys[i]);
    FER_TRY(fer_table_put(&out_lookup->table, arena, key.bytes, key.size, &keys[i]));
  }
  return FER_OK;
}

int64_t fer_lookup_find(const fer_lookup* lookup, fer_dtype dtype, const void* data,
                        int64_t index) {
  fer_lookup_key storage;
  const fer_string key = key_of(lookup, dtype, data, index, &storage);
  const fer_lookup_key* found = fer_table_find(&lookup->table, key.bytes, key.size);
  return found != NULL ? found - lookup->keys : -1;
}
