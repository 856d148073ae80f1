/* Keeps the most sensitive weights precise enough for a bound on the error. */
#ifndef FERRULE_CORE_OPTIMIZE_SEARCH_H
#define FERRULE_CORE_OPTIMIZE_SEARCH_H

#include "core/optimize/trial.h"
#include "core/optimize/weights.h"

/* Raises the formats of as few bytes of weights as it can find for which `max_error` holds. If it
 * does not hold even with all of them as they were, it leaves them so. */
FER_MUST_CHECK fer_status fer_meet_error_bound(fer_job* job, const fer_trial* trial,
                                               const fer_weights* weights);

#endif
