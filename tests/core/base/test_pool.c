#include <string.h>

#include "core/base/arena.h"
#include "core/base/meter.h"
#include "core/base/table.h"
#include "tests/support/check.h"

enum { KIB = 1 << 10 };

static fer_pool* pool;

static void open_pool(uint64_t limit) { CHECK_EQUAL(fer_pool_new(NULL, limit, &pool), FER_OK); }

static void close_pool(void) {
  CHECK_EQUAL(fer_pool_get_stats(pool).in_use, 0);
  fer_release(pool);
}

static fer_block take(size_t size, fer_purpose purpose) {
  fer_block block;
  CHECK_EQUAL(fer_pool_acquire(pool, size, purpose, &block), FER_OK);
  CHECK_EQUAL((uintptr_t)block.memory % FER_ALIGNMENT, 0);
  memset(block.memory, 1, size);
  return block;
}

static fer_status probe(size_t size) {
  fer_block block;
  const fer_status status = fer_pool_acquire(pool, size, FER_FOR_SCRATCH, &block);
  fer_pool_release(pool, &block);
  return status;
}

static void statistics_follow_each_purpose(void) {
  open_pool(0);
  fer_block weights = take(100, FER_FOR_WEIGHTS);
  fer_block scratch = take(KIB, FER_FOR_SCRATCH);
  fer_pool_release(pool, &scratch);
  const fer_pool_stats stats = fer_pool_get_stats(pool);
  CHECK_EQUAL(stats.in_use, 128);
  CHECK_EQUAL(stats.in_use_for[FER_FOR_WEIGHTS], 128);
  CHECK_EQUAL(stats.cached, KIB);
  CHECK_EQUAL(stats.peak, KIB + 128);
  CHECK_EQUAL(stats.peak_for[FER_FOR_SCRATCH], KIB);
  CHECK_EQUAL(probe(KIB), FER_OK);
  CHECK_EQUAL(fer_pool_get_stats(pool).source_calls, 2);
  fer_pool_release(pool, &weights);
  fer_pool_trim(pool);
  CHECK_EQUAL(fer_pool_get_stats(pool).cached, 0);
  close_pool();
}

static void the_cache_stays_near_the_most_ever_used(void) {
  open_pool(0);
  for (size_t size = KIB; size < 4096 * (size_t)KIB; size += size / 4) {
    CHECK_EQUAL(probe(size), FER_OK);
    CHECK(fer_pool_get_stats(pool).cached <= (size * 9 / 8) + (1024 * (size_t)KIB));
  }
  close_pool();
}

static void give_back(void* block) { fer_pool_release(pool, block); }

static void the_limit_evicts_first_and_then_gives_its_figures(void) {
  open_pool(8 * (size_t)KIB);
  fer_block kept = take(2 * (size_t)KIB, FER_FOR_WEIGHTS);
  fer_block evictable = take(4 * (size_t)KIB, FER_FOR_PLANS);
  fer_reclaimer reclaimer = {.reclaim = give_back, .context = &evictable};
  fer_pool_add_reclaimer(pool, &reclaimer);
  CHECK_EQUAL(probe(2 * (size_t)KIB), FER_OK);
  CHECK(evictable.memory != NULL);
  CHECK_EQUAL(probe(6 * (size_t)KIB), FER_OK);
  CHECK(evictable.memory == NULL);
  CHECK_EQUAL(probe(7 * (size_t)KIB), FER_OUT_OF_MEMORY);
  const fer_shortage shortage = fer_error_current()->shortage;
  CHECK_EQUAL(shortage.requested, 7 * KIB);
  CHECK_EQUAL(shortage.limit, 8 * KIB);
  CHECK_EQUAL(shortage.needed, 9 * KIB);
  CHECK_CONTAINS(shortage.purpose, "scratch");
  CHECK_EQUAL(probe(SIZE_MAX), FER_OUT_OF_MEMORY);
  CHECK_EQUAL(fer_pool_set_limit(pool, KIB), FER_OUT_OF_MEMORY);
  CHECK_EQUAL(fer_pool_get_stats(pool).limit, 8 * KIB);
  fer_pool_remove_reclaimer(pool, &reclaimer);
  fer_pool_release(pool, &kept);
  close_pool();
}

static void a_reservation_serves_only_whoever_draws_on_it(void) {
  open_pool(8 * (size_t)KIB);
  fer_reservation* reservation = NULL;
  CHECK_EQUAL(fer_reservation_new(pool, 9 * (size_t)KIB, &reservation), FER_OUT_OF_MEMORY);
  CHECK_EQUAL(fer_reservation_new(pool, 6 * (size_t)KIB, &reservation), FER_OK);
  CHECK_EQUAL(probe(4 * (size_t)KIB), FER_OUT_OF_MEMORY);
  CHECK_EQUAL(fer_pool_set_limit(pool, 4 * (size_t)KIB), FER_OUT_OF_MEMORY);
  fer_reservation_draw_on(reservation);
  CHECK_EQUAL(probe(6 * (size_t)KIB), FER_OK);
  fer_block outliving = take(6 * (size_t)KIB, FER_FOR_TENSORS);
  fer_reservation_draw_on(NULL);
  fer_reservation_end(reservation);
  fer_pool_release(pool, &outliving);
  CHECK_EQUAL(probe(8 * (size_t)KIB), FER_OK);
  close_pool();
}

static void the_innermost_meter_counts(void) {
  open_pool(0);
  fer_meter outer;
  fer_meter inner;
  fer_meter_start(&outer);
  fer_block block = take(KIB, FER_FOR_GRAPH);
  fer_meter_start(&inner);
  CHECK_EQUAL(probe(4 * (size_t)KIB), FER_OK);
  fer_meter_stop(&inner);
  fer_meter_stop(&outer);
  fer_pool_release(pool, &block);
  CHECK(outer.held == KIB && outer.peak == KIB);
  CHECK(inner.held == 0 && inner.peak == 4 * (int64_t)KIB);
  close_pool();
}

static void shift_in_one(void* number) { *(int*)number = (*(int*)number * 10) + 1; }
static void shift_in_two(void* number) { *(int*)number = (*(int*)number * 10) + 2; }

static void an_arena_zeroes_aligns_and_cleans_up_newest_first(void) {
  open_pool(0);
  fer_arena arena = fer_arena_make(pool, FER_FOR_SCRATCH);
  char* bytes = NULL;
  for (size_t size = 1; size < 300 * (size_t)KIB; size = (size * 3) + 1) {
    CHECK_EQUAL(fer_arena_new(&arena, size, &bytes), FER_OK);
    CHECK((uintptr_t)bytes % 16 == 0 && bytes[0] == 0 && bytes[size - 1] == 0);
    memset(bytes, 1, size);
  }
  CHECK_EQUAL(fer_arena_allocate(&arena, SIZE_MAX / 2, 4, (void*)&bytes), FER_OUT_OF_MEMORY);
  int order = 0;
  CHECK_EQUAL(fer_arena_defer(&arena, shift_in_one, &order), FER_OK);
  CHECK_EQUAL(fer_arena_defer(&arena, shift_in_two, &order), FER_OK);
  fer_arena_clear(&arena);
  CHECK_EQUAL(order, 21);
  CHECK_EQUAL(fer_pool_set_limit(pool, 1), FER_OK);
  CHECK_EQUAL(fer_arena_defer(&arena, shift_in_two, &order), FER_OUT_OF_MEMORY);
  CHECK_EQUAL(order, 212);
  close_pool();
}

static void arrays_and_tables_keep_their_items_as_they_grow(void) {
  enum { COUNT = 1000 };
  open_pool(0);
  fer_arena arena = fer_arena_make(pool, FER_FOR_GRAPH);
  int* numbers = NULL;
  fer_table table = {0};
  for (int index = 0; index < COUNT; index++) {
    CHECK_EQUAL(fer_arena_grow(&arena, (size_t)index, sizeof(int), (void*)&numbers), FER_OK);
    numbers[index] = index;
    CHECK_EQUAL(fer_table_put(&table, &arena, &numbers[index], sizeof(int), &numbers[index]),
                FER_OK);
  }
  for (int index = 0; index < COUNT; index++) {
    CHECK_EQUAL(numbers[index], index);
    CHECK_EQUAL(*(int*)fer_table_find(&table, &index, sizeof index), index);
  }
  CHECK(fer_table_find(&table, &(int){COUNT}, sizeof(int)) == NULL);
  CHECK(fer_table_find(&table, numbers, 1) == NULL);
  CHECK_EQUAL(fer_table_put(&table, &arena, numbers, sizeof(int), &table), FER_OK);
  CHECK(fer_table_find(&table, numbers, sizeof(int)) == &table && table.count == COUNT);
  fer_arena_clear(&arena);
  close_pool();
}

int main(void) {
  RUN(statistics_follow_each_purpose);
  RUN(the_cache_stays_near_the_most_ever_used);
  RUN(the_limit_evicts_first_and_then_gives_its_figures);
  RUN(a_reservation_serves_only_whoever_draws_on_it);
  RUN(the_innermost_meter_counts);
  RUN(an_arena_zeroes_aligns_and_cleans_up_newest_first);
  RUN(arrays_and_tables_keep_their_items_as_they_grow);
  return 0;
}
