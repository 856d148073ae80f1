/* Writes ncnn models. */
#ifndef FERRULE_CORE_FORMATS_NCNN_WRITER_H
#define FERRULE_CORE_FORMATS_NCNN_WRITER_H

#include "core/base/file_writing.h"
#include "core/formats/source.h"

/* The nodes of `document` must be layers, as the reader gives them. Each tagged weight is stored
 * in the type that it has. */
FER_MUST_CHECK fer_status fer_ncnn_write(fer_document* document, fer_draft* param, fer_draft* bin);

#endif
