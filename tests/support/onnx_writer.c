#include "tests/support/onnx_writer.h"

#include <string.h>

#include "core/graph/dtype.h"
#include "tests/support/check.h"

static char storage[1 << 17];
static size_t stored;

void onnx_reset(void) { stored = 0; }

static void put_varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) {
    storage[stored++] = (char)(value | 0x80);
  }
  storage[stored++] = (char)value;
}

fer_string onnx_number(int field, uint64_t value) {
  const size_t start = stored;
  put_varint((uint64_t)field << 3);
  put_varint(value);
  return (fer_string){storage + start, stored - start};
}

fer_string onnx_join(int field, const fer_string* parts, size_t count) {
  const size_t start = stored;
  size_t size = 0;
  for (size_t i = 0; i < count; i++) {
    size += parts[i].size;
  }
  CHECK(stored + size + 32 < sizeof(storage));
  if (field != 0) {
    put_varint(((uint64_t)field << 3) | 2);
    put_varint(size);
  }
  for (size_t i = 0; i < count; i++) {
    memcpy(storage + stored, parts[i].bytes, parts[i].size);
    stored += parts[i].size;
  }
  return (fer_string){storage + start, stored - start};
}

fer_string onnx_bytes(int field, const void* data, size_t size) {
  return ONNX_MESSAGE(field, {data, size});
}

fer_string onnx_text(int field, const char* value) {
  return onnx_bytes(field, value, strlen(value));
}

fer_string onnx_port(int field, const char* name) {
  const fer_string shape =
      ONNX_MESSAGE(ONNX_TYPE_SHAPE, ONNX_MESSAGE(1, onnx_text(ONNX_DIM_PARAM, "n")),
                   ONNX_MESSAGE(1, onnx_number(ONNX_DIM_VALUE, 2)));
  return ONNX_MESSAGE(
      field, onnx_text(ONNX_VALUE_NAME, name),
      ONNX_MESSAGE(ONNX_VALUE_TYPE,
                   ONNX_MESSAGE(ONNX_TYPE_TENSOR, onnx_number(1, FER_FLOAT32), shape)));
}

fer_string onnx_tensor(int field, const char* name, fer_dtype dtype, int count, fer_string data) {
  return ONNX_MESSAGE(field, onnx_number(ONNX_TENSOR_DIMS, count),
                      onnx_number(ONNX_TENSOR_DATA_TYPE, dtype), onnx_text(ONNX_TENSOR_NAME, name),
                      data);
}

fer_string onnx_node(int field, const char* type, const char* output, fer_string rest) {
  return ONNX_MESSAGE(field, onnx_text(ONNX_NODE_OP_TYPE, type),
                      onnx_text(ONNX_NODE_OUTPUT, output), rest);
}

fer_string onnx_input(const char* name) { return onnx_text(ONNX_NODE_INPUT, name); }

fer_string onnx_attribute(const char* name, fer_string value) {
  return ONNX_MESSAGE(ONNX_NODE_ATTRIBUTE, onnx_text(ONNX_ATTRIBUTE_NAME, name), value);
}
