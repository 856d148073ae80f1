/* Choosing by measurement among several ways to compute one thing.
 *
 * A kernel lists the dispatches of every way. Before the plan is recorded, the ways are timed on
 * the device, or the earlier result is read from the cache folder, and the slower ones are dropped.
 */
#ifndef FERRULE_BACKENDS_GPU_TUNING_H_
#define FERRULE_BACKENDS_GPU_TUNING_H_

#include "backends/gpu/dispatch.h"
#include "core/runtime/plan.h"

/* Whether the session has asked for tuning. */
bool fer_gpu_may_tune(const fer_call* call);

/* Calls `launch` to list each of `count` ways. They share their scratch. They are timed on
 * arbitrary data, so none may take an address or a loop's length from an operand. */
FER_MUST_CHECK fer_status fer_gpu_offer_ways(fer_call* call, int count,
                                             fer_status (*launch)(fer_call* call, int way,
                                                                  const void* context),
                                             const void* context);

/* Leaves one way of each offer in the plan. Working memory is left in `temporary`. */
fer_status fer_gpu_keep_fastest_ways(fer_plan* plan, const fer_call_context* context,
                                     fer_arena* temporary);

#endif
