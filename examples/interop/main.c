/* Runs an image model on each frame of a renderer, on the renderer's own device and buffers.
 * Usage: interop_demo MODEL.onnx PICTURE.ppm
 *
 * The model takes and gives float32[1,3,height,width], from 0 to 1. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "renderer.h"

enum { MODEL_WIDTH = 160, MODEL_HEIGHT = 120 };
enum { TO_TENSOR, MODEL, TO_PICTURE, STAGES };
/* Fewer than the ring's buffers, so that a run meets other ones in every frame. */
enum { IN_FLIGHT = 2 };

typedef struct filter {
  fer_allocator* allocator;
  fer_run* runs[IN_FLIGHT][STAGES];
} filter;

static void load_models(const char* path, fer_model** out_models) {
  const double scale = 1.0 / 255;
  check(fer_model_create_picture_to_tensor(FER_PIXELS_RGBA8, FER_LAYOUT_NCHW, FER_COLOURS_RGB,
                                           FER_DTYPE_FLOAT32, MODEL_HEIGHT, MODEL_WIDTH, NULL, 0,
                                           &scale, 1, NULL, &out_models[TO_TENSOR]));
  check(fer_model_load_file(path, NULL, &out_models[MODEL]));
  check(fer_model_create_tensor_to_picture(FER_PIXELS_RGBA8, FER_LAYOUT_NCHW, FER_COLOURS_RGB,
                                           FER_DTYPE_FLOAT32, HEIGHT, WIDTH, NULL, 0, &scale, 1,
                                           NULL, &out_models[TO_PICTURE]));
}

static void filter_open(filter* self, fer_device* device, const char* model_path) {
  fer_model* models[STAGES] = {0};
  fer_options* options = NULL;
  load_models(model_path, models);
  check(fer_allocator_create(device, 0, &self->allocator));
  check(fer_options_create(&options));
  check(fer_options_set_device(options, device));
  check(fer_options_add_allocator(options, self->allocator));
  for (int stage = 0; stage < STAGES; stage++) {
    fer_session* session = NULL;
    check(fer_session_create(models[stage], options, &session));
    for (int lane = 0; lane < IN_FLIGHT; lane++) {
      check(fer_run_create(session, &self->runs[lane][stage]));
    }
    fer_session_release(session);
    fer_model_release(models[stage]);
  }
  fer_options_release(options);
}

static void filter_close(const filter* self) {
  for (int lane = 0; lane < IN_FLIGHT; lane++) {
    for (int stage = 0; stage < STAGES; stage++) {
      fer_run_release(self->runs[lane][stage]);
    }
  }
  fer_allocator_release(self->allocator);
}

static fer_tensor* wrap(const filter* self, const gpu_buffer* picture) {
  const int64_t shape[] = {HEIGHT, WIDTH, 4};
  fer_tensor* tensor = NULL;
  check(fer_vulkan_wrap_buffer(self->allocator, picture->handle, 0, PICTURE_BYTES, FER_DTYPE_UINT8,
                               shape, 3, &tensor));
  return tensor;
}

/* Queues the three stages between the slot's semaphores. The queue orders them among themselves. */
static void filter_enqueue(const filter* self, const slot* used, uint32_t number) {
  fer_run* const* runs = self->runs[number % IN_FLIGHT];
  fer_tensor* result = wrap(self, &used->result.picture);
  check(fer_run_bind_output(runs[TO_PICTURE], 0, result));
  fer_tensor_release(result);

  fer_tensor* value = wrap(self, &used->frame.picture);
  for (int stage = 0; stage < STAGES; stage++) {
    check(fer_run_bind_input(runs[stage], 0, value));
    fer_tensor_release(value);
    check(fer_vulkan_run_enqueue(runs[stage], &used->drawn, stage == TO_TENSOR, NULL, 0,
                                 &used->processed, stage == TO_PICTURE, NULL, 0));
    check(fer_run_get_output(runs[stage], 0, &value));
  }
  fer_tensor_release(value);
}

static fer_device_info describe(const gpu* device) {
  fer_device_info info = {.struct_size = sizeof info};
  check(fer_device_get_info(device->adopted, &info));
  return info;
}

/* Returns whether each result was its own frame's, with nothing but the weights copied. */
static bool run_frames(const gpu* device, const renderer* scene, const filter* model) {
  uint64_t weights = 0;
  for (uint32_t number = 0; number < FRAMES; number++) {
    filter_enqueue(model, renderer_draw(scene, number), number);
    renderer_check(scene, number);
    weights = number == 0 ? describe(device).bytes_uploaded : weights;
  }
  const int matches = renderer_count_matches(scene);
  const fer_device_info info = describe(device);
  printf("Device: %s\n", info.description);
  printf("Results that show their own frame's number: %d of %d\n", matches, FRAMES);
  printf("Bytes from the host: %" PRIu64 " of weights, then %" PRIu64 "\n", weights,
         info.bytes_uploaded - weights);
  printf("Bytes to the host: %" PRIu64 "\n", info.bytes_downloaded);
  return matches == FRAMES && info.bytes_uploaded == weights && info.bytes_downloaded == 0;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: interop_demo MODEL.onnx PICTURE.ppm\n");
    return EXIT_FAILURE;
  }
  gpu device;
  renderer scene;
  filter model;
  gpu_open(&device);
  renderer_open(&scene, &device);
  filter_open(&model, device.adopted, argv[1]);
  const bool is_right = run_frames(&device, &scene, &model);
  const bool is_saved = renderer_save(&scene, FRAMES - 1, argv[2]);
  printf("The last frame and its result %s %s\n", is_saved ? "are in" : "could not be written to",
         argv[2]);
  filter_close(&model);
  renderer_close(&scene);
  gpu_close(&device);
  if (device.validated) {
    printf("Messages from the validation layers: %u\n", device.complaints);
  } else {
    printf("The validation layers are not installed\n");
  }
  const bool is_valid = device.validated ? device.complaints == 0 : getenv("CI") == NULL;
  return is_right && is_saved && is_valid ? EXIT_SUCCESS : EXIT_FAILURE;
}
