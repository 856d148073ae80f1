#include "core/base/table.h"

#include <string.h>

typedef struct fer_table_entry {
  const void* key; /* NULL for a free entry */
  size_t key_size;
  void* value;
} entry;

static uint64_t mix(uint64_t hash, uint64_t word) {
  const uint64_t product = (hash ^ word) * 0x9E3779B97F4A7C15ULL;
  return product ^ (product >> 29U);
}

uint64_t fer_hash(const void* bytes, size_t size) {
  const char* position = bytes;
  uint64_t hash = size;
  uint64_t word = 0;
  for (; size >= sizeof word; size -= sizeof word, position += sizeof word) {
    memcpy(&word, position, sizeof word);
    hash = mix(hash, word);
  }
  word = 0;
  if (size > 0) {
    memcpy(&word, position, size);
  }
  return mix(mix(hash, word), 0);
}

/* The key's entry, or the free one where it belongs. The table is never full. */
static entry* locate(const fer_table* table, const void* key, size_t key_size) {
  const size_t mask = table->capacity - 1;
  for (size_t index = (size_t)fer_hash(key, key_size) & mask;; index = (index + 1) & mask) {
    entry* candidate = &table->entries[index];
    if (candidate->key == NULL || (candidate->key_size == key_size &&
                                   (key_size == 0 || memcmp(candidate->key, key, key_size) == 0))) {
      return candidate;
    }
  }
}

void* fer_table_find(const fer_table* table, const void* key, size_t key_size) {
  return table->count > 0 ? locate(table, key, key_size)->value : NULL;
}

static fer_status grow(fer_table* table, fer_arena* arena) {
  fer_table grown = {.capacity = table->capacity > 0 ? 2 * table->capacity : 16,
                     .count = table->count};
  FER_TRY(fer_arena_new(arena, grown.capacity, &grown.entries));
  for (size_t index = 0; index < table->capacity; index++) {
    const entry* old = &table->entries[index];
    if (old->key != NULL) {
      *locate(&grown, old->key, old->key_size) = *old;
    }
  }
  *table = grown;
  return FER_OK;
}

fer_status fer_table_put(fer_table* table, fer_arena* arena, const void* key, size_t key_size,
                         void* value) {
  if (4 * (table->count + 1) > 3 * table->capacity) {
    FER_TRY(grow(table, arena));
  }
  entry* place = locate(table, key, key_size);
  table->count += place->key == NULL;
  *place = (entry){key != NULL ? key : "", key_size, value};
  return FER_OK;
}
