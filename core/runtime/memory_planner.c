/* Buffers are placed one by one, each in the tightest gap among those whose lifetimes meet its own.
 * A few orders are tried, since none is best for every graph. To find its neighbours quickly, a
 * buffer is listed in each period of steps that it spans. */
#include "core/runtime/memory_planner.h"

#include <string.h>

#include "core/base/checked.h"
#include "core/base/sort.h"
#include "core/base/text.h"

enum {
  SHORTEST_PERIOD = 32,
  MOST_PERIODS = 1024,
  PERIODS_PER_BUFFER = 8, /* at most, on average, so that the listings grow as the buffers do */
  MOST_NEIGHBOURS = 4096, /* with more, a buffer simply goes on top of them all */
};

typedef struct listing {
  const fer_lifetime* buffer;
  const struct listing* next;
} listing;

typedef struct period {
  const listing* listings;
  size_t count;
  size_t top;
} period;

typedef struct packer {
  fer_arena arena; /* for one attempt */
  period* periods;
  int period_length;
  size_t span;
  const fer_lifetime** neighbours;
} packer;

static fer_status refuse_as_too_large(void) {
  return fer_fail(FER_OUT_OF_MEMORY, "out of memory: the activations exceed the address space");
}

static size_t padded(const fer_lifetime* buffer) {
  return fer_round_up(buffer->size, FER_ALIGNMENT);
}

static const fer_lifetime* buffer_at(const void* item) { return *(const fer_lifetime* const*)item; }

static bool is_lower(const void* a, const void* b, const void* context) {
  (void)context;
  return buffer_at(a)->offset < buffer_at(b)->offset;
}

static bool is_earlier(const void* a, const void* b, const void* context) {
  (void)context;
  const fer_lifetime* left = buffer_at(a);
  const fer_lifetime* right = buffer_at(b);
  return left->first != right->first ? left->first < right->first : left < right;
}

static bool is_larger(const void* a, const void* b, const void* context) {
  const size_t left = buffer_at(a)->size;
  const size_t right = buffer_at(b)->size;
  return left != right ? left > right : is_earlier(a, b, context);
}

static bool is_larger_or_later(const void* a, const void* b, const void* context) {
  return buffer_at(a)->size != buffer_at(b)->size ? is_larger(a, b, context)
                                                  : is_earlier(b, a, context);
}

static double area(const fer_lifetime* buffer) {
  return (double)buffer->size * (buffer->last - buffer->first + 1);
}

static bool covers_more(const void* a, const void* b, const void* context) {
  const double left = area(buffer_at(a));
  const double right = area(buffer_at(b));
  return left != right ? left > right : is_earlier(a, b, context);
}

static bool ends_later(const void* a, const void* b, const void* context) {
  const int left = buffer_at(a)->last;
  const int right = buffer_at(b)->last;
  return left != right ? left > right : is_larger(a, b, context);
}

/* The first offset from `offset` on at which `size` bytes lie within one span. */
static size_t within_span(const packer* self, size_t offset, size_t size) {
  const size_t room = self->span - (offset % self->span);
  return size <= room ? offset : offset + room;
}

static size_t tightest_gap(const packer* self, size_t count, size_t size) {
  const fer_lifetime** neighbours = self->neighbours;
  fer_sort((void*)neighbours, count, sizeof(fer_lifetime*), is_lower, NULL);
  size_t best_offset = SIZE_MAX;
  size_t best_gap = SIZE_MAX;
  size_t end = 0;
  for (size_t index = 0; index < count; index++) {
    const fer_lifetime* neighbour = neighbours[index];
    if (neighbour->offset >= end + size && neighbour->offset - end < best_gap) {
      best_gap = neighbour->offset - end;
      best_offset = end;
    }
    if (neighbour->offset + padded(neighbour) > end) {
      end = within_span(self, neighbour->offset + padded(neighbour), size);
    }
  }
  return best_offset != SIZE_MAX ? best_offset : end;
}

static size_t find_offset(const packer* self, const fer_lifetime* buffer) {
  const period* begin = &self->periods[buffer->first / self->period_length];
  const period* end = &self->periods[buffer->last / self->period_length] + 1;
  size_t listed = 0;
  size_t top = 0;
  for (const period* current = begin; current < end; current++) {
    listed += current->count;
    top = current->top > top ? current->top : top;
  }
  if (listed >= MOST_NEIGHBOURS) {
    return within_span(self, top, padded(buffer));
  }
  size_t count = 0;
  for (const period* current = begin; current < end; current++) {
    for (const listing* entry = current->listings; entry != NULL; entry = entry->next) {
      const fer_lifetime* other = entry->buffer;
      const bool seen =
          current > begin && &self->periods[other->first / self->period_length] < current;
      if (!seen && other->first <= buffer->last && other->last >= buffer->first) {
        self->neighbours[count++] = other;
      }
    }
  }
  return tightest_gap(self, count, padded(buffer));
}

static fer_status list_buffer(packer* self, const fer_lifetime* buffer) {
  const size_t end = buffer->offset + padded(buffer);
  for (int index = buffer->first / self->period_length; index <= buffer->last / self->period_length;
       index++) {
    period* current = &self->periods[index];
    current->top = end > current->top ? end : current->top;
    if (current->count < MOST_NEIGHBOURS) {
      listing* entry = NULL;
      FER_TRY(fer_arena_new(&self->arena, 1, &entry));
      *entry = (listing){buffer, current->listings};
      current->listings = entry;
      current->count++;
    }
  }
  return FER_OK;
}

static fer_status place_all(packer* self, fer_lifetime* const* buffers, size_t count,
                            int step_count, size_t* out_size) {
  FER_TRY(fer_arena_new(&self->arena, (step_count / self->period_length) + 1, &self->periods));
  FER_TRY(fer_arena_new(&self->arena, fer_min((int64_t)count, MOST_NEIGHBOURS), &self->neighbours));
  *out_size = 0;
  for (size_t index = 0; index < count; index++) {
    fer_lifetime* buffer = buffers[index];
    buffer->offset = find_offset(self, buffer);
    if (buffer->offset > (SIZE_MAX / 2) - padded(buffer)) {
      return refuse_as_too_large();
    }
    FER_TRY(list_buffer(self, buffer));
    if (buffer->offset + padded(buffer) > *out_size) {
      *out_size = buffer->offset + padded(buffer);
    }
  }
  return FER_OK;
}

static int period_length_for(fer_lifetime* const* buffers, size_t count, int step_count) {
  int64_t steps = 0;
  for (size_t index = 0; index < count; index++) {
    steps += buffers[index]->last - buffers[index]->first;
  }
  const int64_t mean = steps / fer_max((int64_t)count, 1);
  return (int)fer_max(fer_max(SHORTEST_PERIOD, step_count / MOST_PERIODS),
                      mean / PERIODS_PER_BUFFER);
}

static fer_status attempt(fer_pool* pool, fer_lifetime** buffers, size_t count, int step_count,
                          size_t span, fer_comes_before order, size_t* out_size) {
  packer self = {.span = span,
                 .arena = fer_arena_make(pool, FER_FOR_PLANS),
                 .period_length = period_length_for(buffers, count, step_count)};
  fer_sort((void*)buffers, count, sizeof(fer_lifetime*), order, NULL);
  const fer_status status = place_all(&self, buffers, count, step_count, out_size);
  fer_arena_clear(&self.arena);
  return status;
}

/* Also makes sure that the live set, and so each buffer, is within half the address space. */
static fer_status find_largest_live_set(fer_arena* temporary, fer_lifetime* const* buffers,
                                        size_t count, int step_count, size_t* out_size) {
  int64_t* changes = NULL;
  FER_TRY(fer_arena_new(temporary, step_count + 1, &changes));
  int64_t total = 0;
  for (size_t index = 0; index < count; index++) {
    const size_t size = padded(buffers[index]);
    if (!fer_checked_add(total, size, &total)) {
      return refuse_as_too_large();
    }
    changes[buffers[index]->first] += (int64_t)size;
    changes[buffers[index]->last + 1] -= (int64_t)size;
  }
  int64_t live = 0;
  int64_t largest = 0;
  for (int step = 0; step < step_count; step++) {
    live += changes[step];
    largest = fer_max(largest, live);
  }
  *out_size = (size_t)largest;
  return (uint64_t)largest <= SIZE_MAX / 2 ? FER_OK : refuse_as_too_large();
}

fer_status fer_plan_memory(fer_arena* temporary, fer_lifetime* const* buffers, size_t count,
                           int step_count, size_t span, fer_arena_layout* out_layout) {
  static const fer_comes_before orders[] = {is_larger, covers_more, is_larger_or_later, ends_later,
                                            is_earlier};
  *out_layout = (fer_arena_layout){0};
  if (count == 0) {
    return FER_OK;
  }
  FER_TRY(
      find_largest_live_set(temporary, buffers, count, step_count, &out_layout->largest_live_set));
  for (size_t index = 0; index < count; index++) {
    if (padded(buffers[index]) > span) {
      return fer_fail(FER_OUT_OF_MEMORY,
                      "out of memory: a tensor takes %s, and the device's largest buffer is %s",
                      fer_bytes_text(buffers[index]->size).chars, fer_bytes_text(span).chars);
    }
  }
  fer_lifetime** sorted = NULL;
  FER_TRY(fer_arena_new(temporary, count, &sorted));
  memcpy((void*)sorted, (const void*)buffers, count * sizeof(fer_lifetime*));
  const size_t good_enough = out_layout->largest_live_set + (out_layout->largest_live_set / 50);
  size_t best = 0;
  size_t best_size = SIZE_MAX;
  for (size_t index = 0; index < FER_COUNT_OF(orders); index++) {
    FER_TRY(attempt(temporary->pool, sorted, count, step_count, span, orders[index],
                    &out_layout->size));
    if (out_layout->size <= good_enough) {
      return FER_OK;
    }
    if (out_layout->size < best_size) {
      best = index;
      best_size = out_layout->size;
    }
  }
  return attempt(temporary->pool, sorted, count, step_count, span, orders[best], &out_layout->size);
}
