/* A hash table from byte strings to pointers, which lives in an arena. Zero-initialise it. */
#ifndef FERRULE_CORE_BASE_TABLE_H_
#define FERRULE_CORE_BASE_TABLE_H_

#include "core/base/arena.h"

typedef struct fer_table {
  struct fer_table_entry* entries;
  size_t capacity;
  size_t count;
} fer_table;

uint64_t fer_hash(const void* bytes, size_t size);

/* Returns NULL if the key is absent. */
void* fer_table_find(const fer_table* table, const void* key, size_t key_size);

/* Adds or replaces. The key is not copied, and must live as long as the table. */
FER_MUST_CHECK fer_status fer_table_put(fer_table* table, fer_arena* arena, const void* key,
                                        size_t key_size, void* value);

#endif
