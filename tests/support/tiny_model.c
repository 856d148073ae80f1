#include "tests/support/tiny_model.h"

#include <string.h>

#include "tests/support/check.h"

/* Any protobuf message. The numbers below are the field numbers of onnx.proto. */
typedef tiny_model message;

static void put_varint(message* to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) {
    to->bytes[to->size++] = (uint8_t)(value | 0x80);
  }
  to->bytes[to->size++] = (uint8_t)value;
}

static void put_number(message* to, uint64_t field, uint64_t value) {
  put_varint(to, field << 3);
  put_varint(to, value);
}

static void put_bytes(message* to, uint64_t field, const void* bytes, size_t size) {
  CHECK(to->size + size + 64 < sizeof(to->bytes));
  put_varint(to, (field << 3) | 2);
  put_varint(to, size);
  memcpy(to->bytes + to->size, bytes, size);
  to->size += size;
}

static void put_text(message* to, uint64_t field, const char* text) {
  put_bytes(to, field, text, strlen(text));
}

static void put_message(message* to, uint64_t field, message inner) {
  put_bytes(to, field, inner.bytes, inner.size);
}

static message node(const char* op, const char* second_input, const char* output) {
  message result = {0};
  put_text(&result, 1, "x");
  if (second_input != NULL) {
    put_text(&result, 1, second_input);
  }
  put_text(&result, 2, output);
  put_text(&result, 3, output);
  put_text(&result, 4, op);
  return result;
}

static message rows_of_three(const char* name) {
  message rows = {0};
  put_text(&rows, 2, "n");
  message columns = {0};
  put_number(&columns, 1, 3);
  message shape = {0};
  put_message(&shape, 1, rows);
  put_message(&shape, 1, columns);
  message tensor = {0};
  put_number(&tensor, 1, 1);
  put_message(&tensor, 2, shape);
  message type = {0};
  put_message(&type, 1, tensor);
  message result = {0};
  put_text(&result, 1, name);
  put_message(&result, 2, type);
  return result;
}

static message weights(const char* data_file) {
  static const float values[] = {10, 20, 30};
  message result = {0};
  put_number(&result, 1, 3);
  put_number(&result, 2, 1);
  put_text(&result, 8, "w");
  if (data_file == NULL) {
    put_bytes(&result, 9, values, sizeof(values));
    return result;
  }
  message location = {0};
  put_text(&location, 1, "location");
  put_text(&location, 2, data_file);
  put_message(&result, 13, location);
  put_number(&result, 14, 1);
  return result;
}

tiny_model tiny_model_make(const char* op, const char* data_file) {
  message graph = {0};
  put_message(&graph, 1, node(op, "w", "y"));
  put_message(&graph, 1, node("Neg", NULL, "negated"));
  put_text(&graph, 2, "tiny");
  put_message(&graph, 5, weights(data_file));
  put_message(&graph, 11, rows_of_three("x"));
  put_message(&graph, 12, rows_of_three("y"));
  put_message(&graph, 12, rows_of_three("negated"));
  message opset = {0};
  put_number(&opset, 2, 18);
  message model = {0};
  put_number(&model, 1, 8);
  put_message(&model, 7, graph);
  put_message(&model, 8, opset);
  return model;
}
