/* The files of the result. They are drafts until they have been read again and checked. */
#ifndef FERRULE_CORE_OPTIMIZE_OUTPUT_H
#define FERRULE_CORE_OPTIMIZE_OUTPUT_H

#include "core/optimize/job.h"

typedef struct fer_output {
  fer_job* job;
  fer_draft model;
  fer_draft data; /* a .bin, or external data; closed if there is none */
  int data_number;
  bool replaces_other_model; /* one that is not the source */
} fer_output;

/* Fails early if `path` cannot be written, or belongs to the source without being its model. */
FER_MUST_CHECK fer_status fer_output_open(fer_job* job, const char* path, fer_output* output);

/* Edits `document`. */
FER_MUST_CHECK fer_status fer_output_write(fer_output* output, fer_document* document);

/* Loads what was written. The model lives as long as the job. */
FER_MUST_CHECK fer_status fer_output_read(fer_output* output, fer_model** out_model);

FER_MUST_CHECK fer_status fer_output_publish(fer_output* output);
void fer_output_close(fer_output* output);

#endif
