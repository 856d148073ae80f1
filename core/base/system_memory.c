/* The default source of host memory. Large blocks are mapped one by one, so that freeing one gives
 * its pages back at once. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "core/base/checked.h"
#include "core/base/platform.h"
#include "core/base/poison.h"
#include "core/base/pool.h"

/* The sanitizer checks only what comes from malloc. */
#define SMALLEST_MAPPING (FER_CHECKS_ADDRESSES ? SIZE_MAX : (size_t)128 << 10)

#define HUGE_PAGE ((size_t)2 << 20)

static char* map(size_t size) {
  void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? NULL : memory;
}

/* Huge pages spare most page faults and TLB misses, and only aligned ranges can have them. */
static void* map_huge(size_t size) {
  const size_t length = fer_round_up(size, (size_t)sysconf(_SC_PAGESIZE));
  char* padded = map(length + HUGE_PAGE);
  if (padded == NULL) {
    return NULL;
  }
  const size_t lead = fer_round_up((uintptr_t)padded, HUGE_PAGE) - (uintptr_t)padded;
  if (lead > 0) {
    munmap(padded, lead);
  }
  munmap(padded + lead + length, HUGE_PAGE - lead);
#ifdef MADV_HUGEPAGE
  madvise(padded + lead, length, MADV_HUGEPAGE);
#endif
  return padded + lead;
}

void* fer_system_allocate(size_t size) {
  if (size < SMALLEST_MAPPING) {
    void* memory = NULL;
    return posix_memalign(&memory, FER_ALIGNMENT, size) == 0 ? memory : NULL;
  }
  return size >= HUGE_PAGE ? map_huge(size) : map(size);
}

void fer_system_free(void* memory, size_t size) {
  if (size < SMALLEST_MAPPING) {
    free(memory);
  } else {
    munmap(memory, size);
  }
}

void fer_system_trim(void) {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}
