#include "tests/support/tiny_model.h"

#include "core/graph/dtype.h"
#include "tests/support/onnx_writer.h"

static fer_string weight_data(const char* data_file) {
  static const float values[] = {10, 20};
  if (data_file == NULL) {
    return onnx_bytes(ONNX_TENSOR_RAW_DATA, values, sizeof(values));
  }
  return ONNX_MESSAGE(0, onnx_number(ONNX_TENSOR_DATA_LOCATION, ONNX_LOCATION_EXTERNAL),
                      ONNX_MESSAGE(ONNX_TENSOR_EXTERNAL_DATA, onnx_text(ONNX_ENTRY_KEY, "location"),
                                   onnx_text(ONNX_ENTRY_VALUE, data_file)));
}

fer_string tiny_model(const char* op, const char* data_file) {
  onnx_reset();
  const fer_string graph = ONNX_MESSAGE(
      ONNX_MODEL_GRAPH,
      onnx_node(ONNX_GRAPH_NODE, op, "y", ONNX_MESSAGE(0, onnx_input("x"), onnx_input("w"))),
      onnx_node(ONNX_GRAPH_NODE, "Neg", "negated", onnx_input("x")),
      onnx_tensor(ONNX_GRAPH_INITIALIZER, "w", FER_FLOAT32, 2, weight_data(data_file)),
      onnx_port(ONNX_GRAPH_INPUT, "x"), onnx_port(ONNX_GRAPH_OUTPUT, "y"),
      onnx_port(ONNX_GRAPH_OUTPUT, "negated"));
  return ONNX_MESSAGE(0, onnx_number(ONNX_MODEL_IR_VERSION, 8), graph,
                      ONNX_MESSAGE(ONNX_MODEL_OPSET_IMPORT, onnx_number(ONNX_OPSET_VERSION, 18)));
}
