#include "core/base/sort.h"

#include <stdint.h>
#include <string.h>

typedef struct heap {
  char* items;
  size_t item_size;
  fer_comes_before comes_before;
  const void* context;
} heap;

static char* item(const heap* self, size_t index) {
  return self->items + (index * self->item_size);
}

static bool is_before(const heap* self, size_t a, size_t b) {
  return self->comes_before(item(self, a), item(self, b), self->context);
}

static void swap(const heap* self, size_t a, size_t b) {
  char* first = item(self, a);
  char* second = item(self, b);
  size_t done = 0;
  for (; done + sizeof(uint64_t) <= self->item_size; done += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, first + done, sizeof word);
    memcpy(first + done, second + done, sizeof word);
    memcpy(second + done, &word, sizeof word);
  }
  for (; done < self->item_size; done++) {
    const char byte = first[done];
    first[done] = second[done];
    second[done] = byte;
  }
}

static void sift_down(const heap* self, size_t parent, size_t count) {
  for (size_t child = (2 * parent) + 1; child < count; child = (2 * parent) + 1) {
    if (child + 1 < count && is_before(self, child, child + 1)) {
      child++;
    }
    if (!is_before(self, parent, child)) {
      return;
    }
    swap(self, parent, child);
    parent = child;
  }
}

void fer_sort(void* items, size_t count, size_t item_size, fer_comes_before comes_before,
              const void* context) {
  const heap self = {items, item_size, comes_before, context};
  for (size_t parent = count / 2; parent > 0; parent--) {
    sift_down(&self, parent - 1, count);
  }
  for (size_t remaining = count; remaining > 1; remaining--) {
    swap(&self, 0, remaining - 1);
    sift_down(&self, 0, remaining - 1);
  }
}
