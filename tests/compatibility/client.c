/* An application of the first release, which every later library must run: client MODEL.onnx
 *
 * The model is one node, client.Triple, from float32[2,3] "x0" to "y0". Never edit this file to
 * suit a change of the library. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ferrule.h"

enum { COUNT = 6, UNTOUCHED = 0x5afe };

static const int64_t shape[] = {2, 3};

static void expect(int holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "expected %s; the last error is: %s\n", what, fer_error_get_message());
    exit(EXIT_FAILURE);
  }
}

#define EXPECT(condition) expect(condition, #condition)
#define CHECK(call) expect((call) == FER_OK, #call)

static fer_status triple_shape(void* state, fer_op_call* call) {
  (void)state;
  fer_operand_info x = {.struct_size = sizeof x};
  CHECK(fer_op_call_get_input(call, 0, &x));
  return fer_op_call_set_output(call, 0, x.dtype, x.shape, x.shape_count);
}

static fer_status triple_run(void* state, fer_op_call* call) {
  (void)state;
  fer_operand_info x = {.struct_size = sizeof x};
  fer_operand_info y = {.struct_size = sizeof y};
  CHECK(fer_op_call_get_input(call, 0, &x));
  CHECK(fer_op_call_get_output(call, 0, &y));
  for (uint64_t index = 0; index < x.count; index++) {
    ((float*)y.data)[index] = 3 * ((const float*)x.data)[index];
  }
  return FER_OK;
}

static fer_session* open_session(const char* path, fer_allocator* allocator) {
  fer_registry* registry = NULL;
  fer_options* options = NULL;
  fer_model* model = NULL;
  fer_session* session = NULL;
  CHECK(fer_registry_create(&registry));
  CHECK(fer_registry_add_operator(registry, "client", "Triple", 0, triple_shape, NULL, NULL,
                                  triple_run, NULL, NULL, NULL));
  CHECK(fer_options_create(&options));
  CHECK(fer_options_set_registry(options, registry));
  CHECK(fer_options_set_threads(options, 2));
  CHECK(fer_options_add_allocator(options, allocator));
  CHECK(fer_model_load_file(path, options, &model));
  EXPECT(fer_session_create(model, NULL, &session) == FER_UNSUPPORTED && session == NULL);
  EXPECT(strstr(fer_error_get_message(), "Triple") != NULL);
  CHECK(fer_session_create(model, options, &session));
  fer_registry_release(registry);
  fer_options_release(options);
  fer_model_release(model);
  return session;
}

/* A library whose structs have grown must stop at the size that this program knows. */
static void check_descriptions(fer_session* session) {
  struct {
    fer_port_info port;
    int after_port;
    fer_placement_info place;
    int after_place;
  } found = {{.struct_size = sizeof found.port},
             UNTOUCHED,
             {.struct_size = sizeof found.place},
             UNTOUCHED};
  CHECK(fer_session_get_output(session, 0, &found.port));
  CHECK(fer_session_get_placement(session, 0, &found.place));
  EXPECT(strcmp(found.port.name, "y0") == 0 && found.port.dtype == FER_DTYPE_FLOAT32);
  EXPECT(found.port.shape_count == 2 && memcmp(found.port.shape, shape, sizeof shape) == 0);
  EXPECT(strcmp(found.place.device, "cpu") == 0);
  EXPECT(found.after_port == UNTOUCHED && found.after_place == UNTOUCHED);
}

static void count_release(void* context) { ++*(int*)context; }

static void check_run(fer_session* session) {
  float x[COUNT] = {1, 2, 3, 4, 5, 6};
  int releases = 0;
  fer_tensor* input = NULL;
  fer_tensor* output = NULL;
  fer_run* run = NULL;
  CHECK(fer_tensor_wrap(NULL, FER_DTYPE_FLOAT32, shape, 2, NULL, x, sizeof x, 0, 1, count_release,
                        &releases, &input));
  CHECK(fer_run_create(session, &run));
  EXPECT(fer_run_execute(run) == FER_INVALID_INPUT);
  CHECK(fer_run_bind_input(run, 0, input));
  fer_tensor_release(input);
  CHECK(fer_run_execute(run));
  CHECK(fer_run_get_output(run, 0, &output));
  fer_run_release(run);
  EXPECT(releases == 1);

  void* y = NULL;
  CHECK(fer_tensor_map(output, 0, &y));
  for (int index = 0; index < COUNT; index++) {
    EXPECT(((const float*)y)[index] == 3 * x[index]);
  }
  CHECK(fer_tensor_unmap(output));
  fer_tensor_release(output);
}

static void check_limit(fer_allocator* allocator) {
  const int64_t huge[] = {1 << 30};
  fer_tensor* tensor = NULL;
  fer_shortage_info shortage = {.struct_size = sizeof shortage};
  fer_allocator_stats stats = {.struct_size = sizeof stats};
  EXPECT(fer_tensor_create(allocator, FER_DTYPE_UINT8, huge, 1, &tensor) == FER_OUT_OF_MEMORY);
  CHECK(fer_error_get_shortage(&shortage));
  CHECK(fer_allocator_get_stats(allocator, &stats));
  EXPECT(shortage.limit == stats.limit && shortage.requested >= (uint64_t)huge[0]);
  EXPECT(stats.in_use == 0 && stats.peak > 0);
}

int main(int argc, char** argv) {
  fer_device* cpu = NULL;
  fer_allocator* allocator = NULL;
  EXPECT(argc == 2);
  CHECK(fer_device_open("cpu", &cpu));
  CHECK(fer_allocator_create(cpu, 64 << 20, &allocator));
  fer_session* session = open_session(argv[1], allocator);
  check_descriptions(session);
  check_run(session);
  fer_session_release(session);
  check_limit(allocator);
  fer_allocator_release(allocator);
  fer_device_release(cpu);
  return EXIT_SUCCESS;
}
