/* Goes through a run's planning without running anything. */
#ifndef FERRULE_CORE_RUNTIME_REHEARSAL_H_
#define FERRULE_CORE_RUNTIME_REHEARSAL_H_

#include "core/runtime/session_state.h"

typedef struct fer_rehearsal {
  bool complete;       /* false if it stopped at a shape that depends on data */
  fer_meter meter;     /* what the run would allocate, and hold at its end */
  size_t scratch_size; /* this and the next: of the stretch that needs the most */
  size_t largest_live_set;
  int64_t tensor_peak; /* the most bytes in tensors outside the arena */
} fer_rehearsal;

/* The inputs are given by their shapes, or by a run's own bindings. */
typedef struct fer_scenario {
  const fer_input_shape_entry* shapes;
  size_t shape_count;
  fer_value* const* inputs;           /* NULL, or by input of the model */
  const fer_output_request* requests; /* with `inputs`: by output */
  const fer_program* program;         /* NULL for the session's usual one */
} fer_scenario;

/* With a `workspace`, which must be for the host alone, its plans, packed weights and arena are
 * really made. Without one they are only counted, as for a first run. One meter counts for all
 * devices, so its peak is enough for each. */
fer_status fer_rehearse(const fer_session* session, const fer_scenario* scenario,
                        fer_workspace* workspace, fer_rehearsal* out_rehearsal);

#endif
