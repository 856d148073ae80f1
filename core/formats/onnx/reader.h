/* Reads ONNX models. */
#ifndef FERRULE_CORE_FORMATS_ONNX_READER_H_
#define FERRULE_CORE_FORMATS_ONNX_READER_H_

#include "core/formats/source.h"

/* Of the default domain. A file that uses that without importing it is taken to mean this one. */
enum { FER_NEWEST_OPSET = 29 };

/* Every byte of the source is treated as hostile. Large weights point into the mapped file, and
 * keep the mapping alive. On success the caller frees `out_document->module`. */
fer_status fer_onnx_read(fer_pool* pool, const fer_source* source, fer_document* out_document);

#endif
