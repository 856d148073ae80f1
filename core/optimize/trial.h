/* Runs documents on sample inputs, and compares what they give. */
#ifndef FERRULE_CORE_OPTIMIZE_TRIAL_H
#define FERRULE_CORE_OPTIMIZE_TRIAL_H

#include "core/optimize/job.h"

typedef struct fer_trial {
  const fer_document* document;
  fer_value** inputs;   /* one for each of its inputs, or NULL */
  fer_value** expected; /* one for each output; NULL if the document did not run */
  const char* failure;  /* why not */
} fer_trial;

/* Runs the document that others will be compared with, which must have the same ports. Inputs that
 * are not given are seeded. If it runs on none of those, the trial only says why. */
FER_MUST_CHECK fer_status fer_trial_begin(fer_job* job, const fer_document* document,
                                          fer_trial* out_trial);

FER_MUST_CHECK fer_status fer_trial_compare(fer_job* job, const fer_trial* trial,
                                            const fer_document* document,
                                            fer_difference* out_difference);

/* ---- samples.c ---- */

enum { FER_SIZE_GUESSES = 7 };

/* Gives the inputs for one guess at the open sizes. They live as long as the job. */
FER_MUST_CHECK fer_status fer_make_samples(fer_job* job, const fer_document* document, int guess,
                                           fer_value** out_inputs);

/* ---- pieces.c ---- */

/* Runs a document a few layers at a time, so that its weights are never all in memory. The outputs
 * live as long as `arena`. */
FER_MUST_CHECK fer_status fer_run_in_pieces(fer_job* job, const fer_document* document,
                                            fer_value* const* inputs, fer_arena* arena,
                                            fer_value** out_outputs);

/* A model that takes over the module of `document`, and frees it if this call fails. */
FER_MUST_CHECK fer_status fer_model_of_document(const fer_job* job, fer_document* document,
                                                fer_model** out_model);

#endif
