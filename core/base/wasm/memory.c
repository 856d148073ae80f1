/* The default source of memory: the C library's heap, in a linear memory that only grows. */
#include <emscripten/heap.h>
#include <stdlib.h>

#include "core/base/checked.h"
#include "core/base/platform.h"
#include "core/base/pool.h"
#include "core/base/wasm/host.h"

enum {
  PAGE_SIZE = 1 << 16,
  /* One short of 4 GiB, so that every size and end address fits 32 bits. */
  MOST_PAGES = (1 << 16) - 1,
  /* Growing interrupts every thread, so it is done in large steps. */
  PAGES_PER_STEP = 128,
};

size_t emscripten_get_heap_max(void) { return (size_t)MOST_PAGES * PAGE_SIZE; }

int emscripten_resize_heap(size_t size) {
  const int64_t pages = (int64_t)__builtin_wasm_memory_size(0);
  const int64_t wanted = fer_divide_up((int64_t)size, PAGE_SIZE);
  const int64_t generous = fer_min(fer_max(wanted, pages + PAGES_PER_STEP), MOST_PAGES);
  return wanted <= MOST_PAGES &&
         (__builtin_wasm_memory_grow(0, (size_t)(generous - pages)) != SIZE_MAX ||
          __builtin_wasm_memory_grow(0, (size_t)(wanted - pages)) != SIZE_MAX);
}

HOST_EXPORT(allocate) void* fer_system_allocate(size_t size) {
  void* memory = NULL;
  return posix_memalign(&memory, FER_ALIGNMENT, size) == 0 ? memory : NULL;
}

HOST_EXPORT(free) void fer_host_free(void* memory) { free(memory); }

void fer_system_free(void* memory, size_t size) {
  (void)size;
  free(memory);
}

void fer_system_trim(void) {}
