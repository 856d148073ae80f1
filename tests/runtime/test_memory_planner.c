#include "core/base/checked.h"
#include "core/runtime/memory_planner.h"
#include "tests/support/check.h"
#include "tests/support/sample_inputs.h"

enum { MOST_BUFFERS = 5000 };

static fer_lifetime buffers[MOST_BUFFERS];

static fer_status plan(int count, size_t span, fer_arena_layout* out_layout) {
  static fer_lifetime* pointers[MOST_BUFFERS];
  for (int index = 0; index < count; index++) {
    pointers[index] = &buffers[index];
  }
  fer_pool* pool = NULL;
  CHECK_EQUAL(fer_pool_new(NULL, 0, &pool), FER_OK);
  fer_arena arena = fer_arena_make(pool, FER_FOR_PLANS);
  const fer_status status =
      fer_plan_memory(&arena, pointers, (size_t)count, count, span, out_layout);
  fer_arena_clear(&arena);
  fer_release(pool);
  return status;
}

/* Buffer i is made at step i. Checks the layout by brute force, and returns its size over the
 * largest live set. */
static double check_layout(int count, size_t span) {
  fer_arena_layout layout;
  CHECK_EQUAL(plan(count, span, &layout), FER_OK);
  size_t largest = 0;
  for (const fer_lifetime* made = buffers; made < buffers + count; made++) {
    const size_t end = made->offset + made->size;
    size_t live = made->size;
    CHECK(made->offset % FER_ALIGNMENT == 0 && end <= layout.size);
    CHECK_EQUAL(made->offset / span, (end - 1) / span);
    for (const fer_lifetime* other = buffers; other < made; other++) {
      if (other->last >= made->first) {
        live += other->size;
        CHECK(other->offset >= end || other->offset + other->size <= made->offset);
      }
    }
    largest = live > largest ? live : largest;
  }
  CHECK_EQUAL(layout.largest_live_set, largest);
  return (double)layout.size / (double)largest;
}

/* Most values are read at once, and some are kept as skip connections are. */
static void draw_network(uint64_t seed, int count) {
  for (int index = 0; index < count; index++) {
    const size_t size = (size_t)FER_ALIGNMENT << (next_random(&seed) % 6);
    const uint64_t life = next_random(&seed) % 4 == 0 ? next_random(&seed) % 70 : 1;
    buffers[index] = (fer_lifetime){size, index, (int)fer_min(index + (int)life, count - 1), 0};
  }
}

static void layouts_are_sound_and_near_the_live_set(void) {
  for (int seed = 0; seed < 50; seed++) {
    draw_network((uint64_t)seed, 20 + (5 * seed));
    CHECK(check_layout(20 + (5 * seed), SIZE_MAX) <= 1.15);
  }
}

static void no_buffer_crosses_a_span(void) {
  draw_network(1, 300);
  check_layout(300, 3072);
  CHECK_EQUAL(plan(300, 1024, &(fer_arena_layout){0}), FER_OUT_OF_MEMORY);
}

static void thousands_alive_at_once_waste_nothing(void) {
  for (int index = 0; index < MOST_BUFFERS; index++) {
    buffers[index] = (fer_lifetime){FER_ALIGNMENT, index, MOST_BUFFERS - 1, 0};
  }
  CHECK_NEAR(check_layout(MOST_BUFFERS, SIZE_MAX), 1, 0);
}

static void sizes_beyond_the_address_space_are_refused(void) {
  for (int index = 0; index < 8; index++) {
    buffers[index] = (fer_lifetime){SIZE_MAX / 4, index, 7, 0};
  }
  CHECK_EQUAL(plan(8, SIZE_MAX, &(fer_arena_layout){0}), FER_OUT_OF_MEMORY);
}

int main(void) {
  RUN(layouts_are_sound_and_near_the_live_set);
  RUN(no_buffer_crosses_a_span);
  RUN(thousands_alive_at_once_waste_nothing);
  RUN(sizes_beyond_the_address_space_are_refused);
  return 0;
}
