/* Writes ONNX files. */
#ifndef FERRULE_CORE_FORMATS_ONNX_WRITER_H
#define FERRULE_CORE_FORMATS_ONNX_WRITER_H

#include "core/base/file_writing.h"
#include "core/formats/source.h"

/* The nodes of `document` must have the forms of its opsets. It is edited: names become unique.
 * If `data` is not NULL, large constants go there, as external data beside the model. */
FER_MUST_CHECK fer_status fer_onnx_write(fer_document* document, fer_draft* model, fer_draft* data);

/* The first step of that. Gives each edge and node a name of its own, and the ports theirs. Joins
 * equal constants, and adds an Identity where an output cannot be its edge. */
FER_MUST_CHECK fer_status fer_onnx_settle_names(fer_document* document);

#endif
