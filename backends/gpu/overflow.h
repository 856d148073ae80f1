/* Runs a plan whose tensors on the host are together too large for the one buffer that they share.
 * Each then passes through a device tensor of its own. */
#ifndef FERRULE_BACKENDS_GPU_OVERFLOW_H_
#define FERRULE_BACKENDS_GPU_OVERFLOW_H_

#include "core/runtime/room.h"

/* As fer_gpu_run_plan(), which it calls at once if the tensors fit. */
fer_status fer_gpu_run_plan_of_any_size(fer_plan* plan, fer_room* room, fer_value* const* slots);

#endif
