#include "core/runtime/slack.h"

#include <string.h>

#include "core/base/checked.h"

static void clear_arena(void* arena) { fer_arena_clear(arena); }

fer_status fer_slack_new(const fer_stretch* stretch, fer_growth growth, fer_arena* arena,
                         fer_slack** out_slack) {
  fer_slack* slack = NULL;
  FER_TRY(fer_arena_new(arena, 1, &slack));
  FER_TRY(fer_arena_new(arena, stretch->wire_count, &slack->facts));
  FER_TRY(fer_arena_new(arena, stretch->wire_count, &slack->room));
  slack->growth = growth;
  slack->call_arena = fer_arena_make(arena->pool, FER_FOR_SCRATCH);
  *out_slack = slack;
  return fer_arena_defer(arena, clear_arena, &slack->call_arena);
}

static bool same_shape(const fer_fact* a, const fer_fact* b) {
  return a->type.dtype == b->type.dtype &&
         (a->type.dtype == FER_NO_DTYPE || fer_shapes_equal(&a->type.shape, &b->type.shape));
}

static bool same_fact(const fer_fact* a, const fer_fact* b) {
  return same_shape(a, b) &&
         (a->data == NULL || (b->data != NULL && memcmp(a->data, b->data, fer_fact_bytes(a)) == 0));
}

void fer_slack_compare(fer_slack* slack, const fer_slack* earlier, int wire, const fer_fact* fact) {
  const fer_fact* before = &earlier->facts[wire];
  if (fact->type.dtype == FER_NO_DTYPE || (earlier->room[wire] == 0 && same_fact(fact, before))) {
    return;
  }
  /* A value is taken to grow as the caches do. One that outgrows its room costs a new plan. */
  const size_t bytes = (size_t)fer_max((int64_t)fer_fact_bytes(fact), 1);
  const int64_t factor = fer_divide_up(slack->growth.room + 1, fer_max(slack->growth.length, 1));
  const bool grows = !same_shape(fact, before) || earlier->room[wire] > fer_fact_bytes(before);
  if (!grows || !fer_checked_multiply(bytes, factor, &slack->room[wire])) {
    slack->room[wire] = bytes;
  }
}

bool fer_slack_allows(const fer_slack* slack, int wire, const fer_fact* fact) {
  const fer_fact* before = &slack->facts[wire];
  if (slack->room[wire] == 0 || fact->type.dtype != before->type.dtype) {
    return same_fact(fact, before);
  }
  /* Empty values have no address, and their steps no call. */
  const size_t bytes = fer_fact_bytes(fact);
  return bytes <= slack->room[wire] && (bytes == 0) == (fer_fact_bytes(before) == 0);
}

bool fer_slack_touches(const fer_slack* slack, const fer_step* step) {
  const int count = step->node->input_count + step->node->output_count;
  for (int index = 0; slack != NULL && index < count; index++) {
    if (step->wires[index] >= 0 && slack->room[step->wires[index]] > 0) {
      return true;
    }
  }
  return false;
}
