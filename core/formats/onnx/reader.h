/* Reads ONNX models. */
#ifndef FERRULE_CORE_FORMATS_ONNX_READER_H_
#define FERRULE_CORE_FORMATS_ONNX_READER_H_

#include "core/base/file.h"
#include "core/formats/source.h"

/* Of the default domain. A file that uses that without importing it is taken to mean this one. */
enum { FER_NEWEST_OPSET = 29 };

/* `bytes` are the source's. They lie in `mapping`, or are only lent if that is NULL. `document` has
 * a new module. */
fer_status fer_onnx_read(const fer_source* source, fer_mapping* mapping, fer_string bytes,
                         fer_document* document);

#endif
