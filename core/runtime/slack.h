/* What lets one plan serve a state as its caches grow.
 *
 * Such a plan is made by comparison with one for another length. Values that differ between the two
 * are loose: they get memory of their own, with room to spare. For a new length, only the steps
 * that touch them are shaped again, and all else stays where it is. */
#ifndef FERRULE_CORE_RUNTIME_SLACK_H_
#define FERRULE_CORE_RUNTIME_SLACK_H_
#include "core/runtime/routine.h"

/* How far a run's caches have got. */
typedef struct fer_growth {
  int64_t length;
  int64_t room; /* the length that they can reach without moving; 0 if nothing grows */
} fer_growth;

typedef struct fer_loose_step {
  int position;
  fer_call* call; /* NULL for shape arithmetic, or a step with nothing to do */
} fer_loose_step;

typedef struct fer_slack {
  fer_growth growth;
  fer_fact* facts; /* by wire */
  size_t* room;    /* by wire: the bytes that a loose value may have; 0 for any other */
  fer_loose_step* steps;
  size_t step_count;
  fer_arena call_arena; /* for what the loose steps' kernels allocate for one length */
} fer_slack;

/* All of it lives in `arena`. */
fer_status fer_slack_new(const fer_stretch* stretch, fer_growth growth, fer_arena* arena,
                         fer_slack** out_slack);

/* Makes the wire loose if it is in `earlier`, or was something other than `fact` there. */
void fer_slack_compare(fer_slack* slack, const fer_slack* earlier, int wire, const fer_fact* fact);

/* Whether the wire can become `fact` with nothing moved. */
bool fer_slack_allows(const fer_slack* slack, int wire, const fer_fact* fact);

/* Whether the step reads or writes a loose value. `slack` may be NULL. */
bool fer_slack_touches(const fer_slack* slack, const fer_step* step);

static inline size_t fer_fact_bytes(const fer_fact* fact) {
  return fer_dtype_bytes(fact->type.dtype, fer_shape_count(&fact->type.shape));
}

#endif
