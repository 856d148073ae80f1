/* What the fuzzers do with an input. Any status is fine; a crash, a leak or memory beyond the limit
 * ends the program. */
#ifndef FERRULE_TESTS_SUPPORT_FUZZ_TARGETS_H_
#define FERRULE_TESTS_SUPPORT_FUZZ_TARGETS_H_

#include "core/base/text.h"
#include "core/formats/onnx/schema.h"

/* Reads the model, lists its problems and makes a session. */
void fuzz_load(fer_string model_bytes);

/* Also estimates and runs it, with rewrites on and off. */
void fuzz_run(fer_string model_bytes);

/* The same for an ncnn .param. Its .bin follows a NUL; without one, all weights are zeros. */
void fuzz_ncnn(fer_string model_bytes);

/* An archive of tests/fuzz/, whose models are the strings of one ONNX tensor. It stays in memory
 * until the program ends. */
enum { ARCHIVE_MODEL = ONNX_TENSOR_STRING_DATA };
fer_string read_archive(const char* name);

#endif
