/* Runs models for a test in another process, which may be of another architecture.
 *
 * Both directions are streams of blobs: a 64-bit size, then that many bytes. A tensor is three: its
 * dtype, its shape and its data. A request is a model, whether to optimise, the number of inputs,
 * and a name and a tensor for each. The answer is an error message, or an empty one and then a
 * tensor for each output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ferrule.h"

typedef struct blob {
  char* bytes; /* ends with a NUL */
  uint64_t size;
} blob;

static void require(int condition) {
  if (!condition) {
    fprintf(stderr, "serve_runs: %s\n", fer_error_get_message());
    exit(EXIT_FAILURE);
  }
}

static blob receive(void) {
  blob result = {0};
  if (fread(&result.size, sizeof result.size, 1, stdin) != 1) {
    exit(EXIT_SUCCESS);
  }
  result.bytes = calloc(result.size + 1, 1);
  require(result.bytes != NULL && fread(result.bytes, 1, result.size, stdin) == result.size);
  return result;
}

static int64_t receive_number(void) {
  const blob received = receive();
  int64_t number = 0;
  memcpy(&number, received.bytes, sizeof number);
  free(received.bytes);
  return number;
}

static fer_tensor* receive_tensor(void) {
  const fer_dtype dtype = (fer_dtype)receive_number();
  const blob shape = receive();
  const blob data = receive();
  fer_tensor* tensor = NULL;
  require(fer_tensor_create_from(NULL, dtype, (const int64_t*)shape.bytes,
                                 shape.size / sizeof(int64_t), data.bytes, data.size,
                                 &tensor) == FER_OK);
  free(shape.bytes);
  free(data.bytes);
  return tensor;
}

static void send(const void* bytes, uint64_t size) {
  require(fwrite(&size, sizeof size, 1, stdout) == 1 && fwrite(bytes, 1, size, stdout) == size);
}

static void send_output(fer_run* run, uint64_t index) {
  fer_tensor* tensor = NULL;
  fer_tensor_info info = {.struct_size = sizeof info};
  void* data = NULL;
  require(fer_run_get_output(run, index, &tensor) == FER_OK &&
          fer_tensor_get_info(tensor, &info) == FER_OK &&
          fer_tensor_map(tensor, 0, &data) == FER_OK);
  send(&(int64_t){info.dtype}, sizeof(int64_t));
  send(info.shape, info.shape_count * sizeof(int64_t));
  send(data, info.size);
  fer_tensor_release(tensor);
}

static fer_status prepare(fer_model** out_model, fer_run** out_run) {
  const blob file = receive();
  fer_options* options = NULL;
  fer_session* session = NULL;
  require(fer_options_create(&options) == FER_OK &&
          fer_options_set_optimize(options, (int32_t)receive_number()) == FER_OK);
  fer_status status = fer_model_load_bytes(file.bytes, file.size, options, out_model);
  status = status != FER_OK ? status : fer_session_create(*out_model, options, &session);
  status = status != FER_OK ? status : fer_run_create(session, out_run);
  fer_session_release(session);
  fer_options_release(options);
  free(file.bytes);
  return status;
}

static void serve(void) {
  fer_model* model = NULL;
  fer_run* run = NULL;
  fer_status status = prepare(&model, &run);
  for (int64_t remaining = receive_number(); remaining > 0; remaining--) {
    const blob name = receive();
    fer_tensor* tensor = receive_tensor();
    uint64_t index = 0;
    status = status != FER_OK ? status : fer_model_find_input(model, name.bytes, &index);
    status = status != FER_OK ? status : fer_run_bind_input(run, index, tensor);
    fer_tensor_release(tensor);
    free(name.bytes);
  }
  status = status != FER_OK ? status : fer_run_execute(run);
  const char* message = status != FER_OK ? fer_error_get_message() : "";
  send(message, strlen(message));
  fer_model_info info = {.struct_size = sizeof info};
  require(status != FER_OK || fer_model_get_info(model, &info) == FER_OK);
  for (uint64_t index = 0; index < info.output_count; index++) {
    send_output(run, index);
  }
  require(fflush(stdout) == 0);
  fer_run_release(run);
  fer_model_release(model);
}

int main(void) {
  for (;;) {
    serve();
  }
}
