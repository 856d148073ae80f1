/* A small ONNX file for the tests of the C API. */
#ifndef FERRULE_TESTS_SUPPORT_TINY_MODEL_H_
#define FERRULE_TESTS_SUPPORT_TINY_MODEL_H_

#include <stddef.h>
#include <stdint.h>

typedef struct tiny_model {
  uint8_t bytes[1024];
  size_t size;
} tiny_model;

/* Takes "x", float32[n,3]. Gives "y" = `op`(x, w) with w = [10, 20, 30], and "negated" = -x.
 * If `data_file` is not NULL, w is read from there instead. */
tiny_model tiny_model_make(const char* op, const char* data_file);

#endif
