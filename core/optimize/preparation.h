/* The steps from the source to a rewritten document, in their order. */
#ifndef FERRULE_CORE_OPTIMIZE_PREPARATION_H
#define FERRULE_CORE_OPTIMIZE_PREPARATION_H

#include "core/optimize/job.h"

/* Gives the inputs the shapes that the settings ask for, and turns weights that the file lists as
 * inputs into constants. */
FER_MUST_CHECK fer_status fer_fix_inputs(fer_job* job, fer_document* document);

/* What a session would find out about a document. */
typedef struct fer_survey {
  fer_type* types; /* by the edges of a copy. Behind a node that cannot run, they have no dtype. */
  const char* obstacle; /* why the model cannot run, or NULL */
} fer_survey;

/* Checks every node. Fails for one that is invalid, and not for one that is only unknown. */
FER_MUST_CHECK fer_status fer_survey_document(fer_job* job, const fer_document* document,
                                              fer_survey* out_survey);

/* Each rewrites a new copy of the document that was surveyed. */
FER_MUST_CHECK fer_status fer_rewrite_as_onnx(fer_job* job, const fer_survey* survey,
                                              fer_document* document);
FER_MUST_CHECK fer_status fer_rewrite_as_ncnn(fer_job* job, const fer_survey* survey,
                                              fer_document* document);

#endif
