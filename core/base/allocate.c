/* Host allocations that remember their pool and size, in a header just before them. */
#include <string.h>

#include "core/base/checked.h"
#include "core/base/poison.h"
#include "core/base/pool.h"

typedef struct header {
  fer_pool* pool;
  fer_block block;
} header;

_Static_assert(sizeof(header) <= FER_ALIGNMENT, "the header must keep what follows it aligned");

size_t fer_allocation_size(size_t size) {
  return size > SIZE_MAX / 2 ? size : fer_round_up(size, FER_ALIGNMENT) + FER_ALIGNMENT;
}

fer_status fer_allocate_dirty(fer_pool* pool, size_t size, fer_purpose purpose, void* out_pointer) {
  fer_block block;
  FER_TRY(fer_pool_acquire(pool, fer_allocation_size(size), purpose, &block));
  *(header*)block.memory = (header){fer_retain(pool), block};
  void* pointer = (char*)block.memory + FER_ALIGNMENT;
  fer_poison((char*)pointer + size, block.size - FER_ALIGNMENT - size);
  memcpy(out_pointer, (const void*)&pointer, sizeof pointer);
  return FER_OK;
}

fer_status fer_allocate(fer_pool* pool, size_t size, fer_purpose purpose, void* out_pointer) {
  void* pointer = NULL;
  FER_TRY(fer_allocate_dirty(pool, size, purpose, (void*)&pointer));
  memset(pointer, 0, size);
  memcpy(out_pointer, (const void*)&pointer, sizeof pointer);
  return FER_OK;
}

void fer_free(void* pointer) {
  if (pointer == NULL) {
    return;
  }
  header owner = *(header*)((char*)pointer - FER_ALIGNMENT);
  fer_unpoison(owner.block.memory, owner.block.size);
  fer_pool_release(owner.pool, &owner.block);
  fer_release(owner.pool);
}
