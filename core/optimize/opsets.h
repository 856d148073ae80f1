/* Analysis gives nodes their newest meaning, but a file keeps the opset of its source. */
#ifndef FERRULE_CORE_OPTIMIZE_OPSETS_H
#define FERRULE_CORE_OPTIMIZE_OPSETS_H

#include "core/optimize/job.h"

/* The opset to write: the source's, unless the settings need a later one. */
int fer_choose_opset(const fer_job* job, const fer_document* document);

/* Whether `opset` has no way to say what analysis would make of a node of the file, which must
 * then stay as it is. `rank` is that of its first input. */
bool fer_must_stay_as_read(const fer_node* node, int rank, int opset);

/* Gives all nodes, opaque ones too, the forms of `opset` or of a later one that some of them need,
 * and the document its imports. */
FER_MUST_CHECK fer_status fer_settle_opsets(fer_document* document, int opset);

/* The version that the document imports of the default domain, or 0. */
int fer_default_opset(const fer_document* document);

#endif
