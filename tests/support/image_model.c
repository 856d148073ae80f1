#include "tests/support/image_model.h"

#include "tests/support/check.h"
#include "tests/support/onnx_writer.h"

enum { CHANNELS = 16, WINDOW = 3, TAPS = CHANNELS * WINDOW * WINDOW };

static fer_string weights(void) {
  float values[CHANNELS * TAPS];
  for (size_t index = 0; index < FER_COUNT_OF(values); index++) {
    values[index] = 2.0F / TAPS;
  }
  return ONNX_MESSAGE(
      ONNX_GRAPH_INITIALIZER, onnx_number(ONNX_TENSOR_DIMS, CHANNELS),
      onnx_number(ONNX_TENSOR_DIMS, CHANNELS), onnx_number(ONNX_TENSOR_DIMS, WINDOW),
      onnx_number(ONNX_TENSOR_DIMS, WINDOW), onnx_number(ONNX_TENSOR_DATA_TYPE, FER_DTYPE_FLOAT32),
      onnx_text(ONNX_TENSOR_NAME, "w"), onnx_bytes(ONNX_TENSOR_RAW_DATA, values, sizeof values));
}

static fer_string dimension(fer_string value) { return ONNX_MESSAGE(ONNX_SHAPE_DIM, value); }

static fer_string image_port(void) {
  const fer_string shape = ONNX_MESSAGE(ONNX_TYPE_SHAPE, dimension(onnx_number(ONNX_DIM_VALUE, 1)),
                                        dimension(onnx_number(ONNX_DIM_VALUE, CHANNELS)),
                                        dimension(onnx_text(ONNX_DIM_PARAM, "height")),
                                        dimension(onnx_text(ONNX_DIM_PARAM, "width")));
  const fer_string type =
      ONNX_MESSAGE(ONNX_TYPE_TENSOR, onnx_number(ONNX_TYPE_ELEMENT, FER_DTYPE_FLOAT32), shape);
  return ONNX_MESSAGE(ONNX_GRAPH_INPUT, onnx_text(ONNX_VALUE_NAME, "x"),
                      ONNX_MESSAGE(ONNX_VALUE_TYPE, type));
}

static fer_string convolution(const char* input, const char* output) {
  return onnx_node(ONNX_GRAPH_NODE, "Conv", output,
                   ONNX_MESSAGE(0, onnx_input(input), onnx_input("w")));
}

fer_model* image_model_load(fer_options* options) {
  onnx_reset();
  const fer_string graph =
      ONNX_MESSAGE(ONNX_MODEL_GRAPH, convolution("x", "a"), convolution("a", "b"),
                   onnx_node(ONNX_GRAPH_NODE, "GlobalAveragePool", "y", onnx_input("b")), weights(),
                   image_port(), ONNX_MESSAGE(ONNX_GRAPH_OUTPUT, onnx_text(ONNX_VALUE_NAME, "y")));
  const fer_string file =
      ONNX_MESSAGE(0, onnx_number(ONNX_MODEL_IR_VERSION, 8), graph,
                   ONNX_MESSAGE(ONNX_MODEL_OPSET_IMPORT, onnx_number(ONNX_OPSET_VERSION, 18)));
  fer_model* model = NULL;
  CHECK_EQUAL(fer_model_load_bytes(file.bytes, file.size, options, &model), FER_OK);
  return model;
}

void image_bind(fer_run* run, int size) {
  const int64_t shape[] = {1, CHANNELS, size, size};
  fer_tensor* image = NULL;
  float* pixels = NULL;
  CHECK_EQUAL(fer_tensor_create(NULL, FER_DTYPE_FLOAT32, shape, 4, &image), FER_OK);
  CHECK_EQUAL(fer_tensor_map(image, 1, (void**)&pixels), FER_OK);
  for (int index = 0; index < CHANNELS * size * size; index++) {
    pixels[index] = (float)size;
  }
  CHECK_EQUAL(fer_tensor_unmap(image), FER_OK);
  CHECK_EQUAL(fer_run_bind_input(run, 0, image), FER_OK);
  fer_tensor_release(image);
}

/* Each convolution doubles the value. */
void image_check(fer_run* run, int size) {
  fer_tensor* output = NULL;
  float* means = NULL;
  CHECK_EQUAL(fer_run_get_output(run, 0, &output), FER_OK);
  CHECK_EQUAL(fer_tensor_map(output, 0, (void**)&means), FER_OK);
  for (int channel = 0; channel < CHANNELS; channel++) {
    CHECK_NEAR(means[channel], 4.0 * size, 1e-3 * size);
  }
  CHECK_EQUAL(fer_tensor_unmap(output), FER_OK);
  fer_tensor_release(output);
}

fer_status image_run(fer_run* run, int size) {
  image_bind(run, size);
  FER_TRY(fer_run_execute(run));
  image_check(run, size);
  return FER_OK;
}
