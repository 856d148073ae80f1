/* Runs a routine, stretch by stretch. */
#ifndef FERRULE_CORE_RUNTIME_EXECUTE_H_
#define FERRULE_CORE_RUNTIME_EXECUTE_H_

#include "core/runtime/workspace.h"

/* The caller has put the graph's inputs in the routine's first slots. On success `out_outputs`,
 * which starts as NULLs, has a reference to each output that was computed. All of the routine's
 * slots are empty afterwards, whatever the status. */
fer_status fer_execute(fer_workspace* workspace, const fer_routine* routine,
                       fer_value** out_outputs);

void fer_clear_slots(fer_workspace* workspace, const fer_routine* routine);

/* Fails unless a tensor that is bound to an output of the model has the shape that it turned out.
 */
fer_status fer_check_bound_shape(const fer_port* port, const fer_tensor* bound,
                                 const fer_shape* shape);

#endif
