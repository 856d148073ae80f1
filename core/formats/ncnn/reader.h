/* Reads ncnn models. Layers become nodes as core/ops/ncnn/layer.h describes them. */
#ifndef FERRULE_CORE_FORMATS_NCNN_READER_H_
#define FERRULE_CORE_FORMATS_NCNN_READER_H_

#include "core/formats/source.h"

/* Whether the bytes start as a .param does. */
bool fer_ncnn_recognise(fer_string bytes);

/* Whether a path ends in ".param". */
bool fer_ncnn_is_param_path(const char* path);

/* Whether this reader made the document. */
bool fer_ncnn_is_document(const fer_document* document);

/* Gives the path of the .bin that goes with a .param, in FER_PATH_CAPACITY bytes. */
void fer_ncnn_weights_path(const char* param_path, char* out_path);

/* `text` is the source's .param. Its weights are the source's `weights`, or else the .bin that its
 * reader or its folder has. Every byte is treated as hostile. `document` has a new module. */
fer_status fer_ncnn_read(const fer_source* source, fer_string text, fer_document* document);

#endif
