#include "core/ops/picture.h"

#include <string.h>

#include "backends/gpu/families.h"
#include "shaders/picture.h"

_Static_assert(offsetof(fer_picture_job, scale) - offsetof(fer_picture_job, source_size) ==
                   offsetof(fer_picture_conversion, scale),
               "the shader's parameters are a fer_picture_conversion");

static fer_status convert(fer_call* call) {
  const fer_picture_conversion conversion =
      fer_picture_conversion_of(call->node, &call->inputs[0].shape);
  const int64_t pixels = (int64_t)conversion.target_size[0] * conversion.target_size[1];
  fer_picture_job job = {
      .grid = fer_grid_of_items(call, pixels), .x = fer_bind_input(0), .y = fer_bind_output(0)};
  memcpy((char*)&job + offsetof(fer_picture_job, source_size), &conversion, sizeof conversion);
  return fer_launch_picture(call, &job);
}

const fer_kernel fer_gpu_picture_kernels[] = {
    {.op = "ferrule.PictureToTensor", .name = "picture", .reshape = convert},
    {.op = "ferrule.TensorToPicture", .name = "picture", .reshape = convert},
    {0},
};
