/* Writes ONNX files for the C tests. Each call gives one field of a message, numbered as in
 * schema.h. The bytes live in a static buffer until onnx_reset(). */
#ifndef FERRULE_TESTS_SUPPORT_ONNX_WRITER_H_
#define FERRULE_TESTS_SUPPORT_ONNX_WRITER_H_

#include "core/base/text.h"
#include "core/formats/onnx/schema.h"

void onnx_reset(void);

fer_string onnx_number(int field, uint64_t value);
fer_string onnx_bytes(int field, const void* data, size_t size);
fer_string onnx_text(int field, const char* value);

/* Field 0 just joins the parts, as a whole file does. */
fer_string onnx_join(int field, const fer_string* parts, size_t count);

#define ONNX_MESSAGE(field, ...)                  \
  onnx_join((field), (fer_string[]){__VA_ARGS__}, \
            sizeof((fer_string[]){__VA_ARGS__}) / sizeof(fer_string))

/* An input or output of type float32[n,2]. */
fer_string onnx_port(int field, const char* name);

/* A tensor of rank 1, whose elements are in the field `data`. */
fer_string onnx_tensor(int field, const char* name, int32_t dtype, int count, fer_string data);

/* A node with one output. `rest` holds its inputs and attributes. */
fer_string onnx_node(int field, const char* type, const char* output, fer_string rest);
fer_string onnx_input(const char* name);
fer_string onnx_attribute(const char* name, fer_string value);

#endif
