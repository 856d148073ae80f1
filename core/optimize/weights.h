/* The constants of a document that can be stored in fewer bits. */
#ifndef FERRULE_CORE_OPTIMIZE_WEIGHTS_H
#define FERRULE_CORE_OPTIMIZE_WEIGHTS_H

#include "core/optimize/quantise.h"

/* A weight in one format. */
typedef struct fer_encoding {
  bool is_possible;
  fer_scaling scaling;
  fer_tensor* values; /* made on first use */
  fer_tensor* scales;
} fer_encoding;

typedef struct fer_weight {
  const char* layer; /* the name of a node that reads it */
  const fer_tensor* tensor;
  fer_storage_format wanted; /* the smallest that it may have */
  fer_storage_format format;
  fer_encoding encodings[FER_STORE_FORMAT_COUNT];
} fer_weight;

typedef struct fer_weights {
  const fer_document* document;
  fer_weight** items; /* in the order of their readers */
  size_t count;
  fer_weight** by_edge; /* of a copy of the document */
} fer_weights;

/* Finds them, and gives each the smallest format that the settings ask for and it can have. */
FER_MUST_CHECK fer_status fer_weights_find(fer_job* job, const fer_document* document,
                                           fer_weights* out_weights);

/* The possible format that is next more precise than `format`. */
fer_storage_format fer_weight_next_format(const fer_weight* weight, fer_storage_format format);

/* Copies the document, with each weight in its format. The caller frees the copy's module, also
 * after a failure. */
FER_MUST_CHECK fer_status fer_weights_apply(fer_job* job, const fer_weights* weights,
                                            fer_document* out_document);

#endif
