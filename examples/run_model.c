/* Loads a model with one float32 input, runs it on zeros, and prints its first output.
 * Usage: run_model MODEL.onnx */
#include <stdio.h>
#include <stdlib.h>

#include "ferrule.h"

static void check(fer_status status) {
  if (status != FER_OK) {
    fprintf(stderr, "%s\n", fer_error_get_message());
    exit(EXIT_FAILURE);
  }
}

int main(int argc, char** argv) {
  fer_model* model = NULL;
  fer_session* session = NULL;
  check(fer_model_load_file(argc > 1 ? argv[1] : "model.onnx", NULL, &model));
  check(fer_session_create(model, NULL, &session));

  fer_port_info port = {.struct_size = sizeof(port)};
  check(fer_model_get_input(model, 0, &port));
  int64_t shape[16];
  for (uint64_t axis = 0; axis < port.shape_count; axis++) {
    shape[axis] = port.shape[axis] < 0 ? 1 : port.shape[axis]; /* negative where it may vary */
  }
  fer_tensor* input = NULL;
  check(fer_tensor_create(NULL, FER_DTYPE_FLOAT32, shape, port.shape_count, &input));

  fer_run* run = NULL;
  fer_tensor* output = NULL;
  check(fer_run_create(session, &run));
  check(fer_run_bind_input(run, 0, input));
  check(fer_run_execute(run));
  check(fer_run_get_output(run, 0, &output));

  fer_tensor_info info = {.struct_size = sizeof(info)};
  void* data = NULL;
  check(fer_tensor_get_info(output, &info));
  check(fer_tensor_map(output, 0, &data));
  printf("%llu %s values:", (unsigned long long)info.count, fer_dtype_get_name(info.dtype));
  for (uint64_t i = 0; info.dtype == FER_DTYPE_FLOAT32 && i < info.count && i < 10; i++) {
    printf(" %g", ((const float*)data)[i]);
  }
  printf("\n");
  check(fer_tensor_unmap(output));

  /* Handles can be released in any order. */
  fer_model_release(model);
  fer_session_release(session);
  fer_run_release(run);
  fer_tensor_release(input);
  fer_tensor_release(output);
  return EXIT_SUCCESS;
}
