/* A small ONNX file for the tests of the C API. */
#ifndef FERRULE_TESTS_SUPPORT_TINY_MODEL_H_
#define FERRULE_TESTS_SUPPORT_TINY_MODEL_H_

#include "core/base/text.h"

/* Takes "x", float32[n,2]. Gives "y" = `op`(x, w) with w = [10, 20], and "negated" = -x. If
 * `data_file` is not NULL, w is read from there instead. The bytes last until the next call. */
fer_string tiny_model(const char* op, const char* data_file);

#endif
