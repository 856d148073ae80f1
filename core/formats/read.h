/* Reads a model of any format. */
#ifndef FERRULE_CORE_FORMATS_READ_H_
#define FERRULE_CORE_FORMATS_READ_H_

#include "core/formats/source.h"

/* The contents tell the format. Every byte of the source is treated as hostile. Large weights point
 * into the mapped file, and keep the mapping alive. On success the caller frees
 * `out_document->module`. */
fer_status fer_read_document(fer_pool* pool, const fer_source* source, fer_document* out_document);

#endif
