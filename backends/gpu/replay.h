/* Runs a plan on a GPU. */
#ifndef FERRULE_BACKENDS_GPU_REPLAY_H_
#define FERRULE_BACKENDS_GPU_REPLAY_H_

#include "core/runtime/room.h"

/* As fer_accelerator's `run_plan`. */
fer_status fer_gpu_run_plan(fer_plan* plan, fer_room* room, fer_value* const* slots);

fer_status fer_gpu_enqueue_plan(fer_plan* plan, fer_room* room, fer_value* const* slots,
                                void* sync);
fer_status fer_gpu_await_plan(fer_plan* plan, fer_room* room, int64_t timeout);

#endif
