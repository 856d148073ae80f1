/* The picture conversions. backends/gpu/shaders has the same arithmetic. */
#include "core/ops/picture.h"

#include "backends/cpu/families.h"

/* The two source positions around a target's centre, and the share of the second. */
typedef struct tap {
  size_t first;
  size_t second;
  float share;
} tap;

typedef struct prepared {
  fer_picture_conversion conversion;
  tap* columns;
} prepared;

static tap tap_at(const fer_picture_conversion* conversion, int axis, int64_t position) {
  const int64_t source = conversion->source_size[axis];
  const int64_t target = conversion->target_size[axis];
  const int64_t centre = ((2 * position) + 1) * source;
  const int64_t scaled = centre > target ? centre - target : 0;
  const int64_t first = scaled / (2 * target);
  return (tap){(size_t)first, (size_t)(first + 1 < source ? first + 1 : first),
               (float)(scaled % (2 * target)) / (float)(2 * target)};
}

static float blend(float first, float second, float share) {
  return share == 0 ? first : (first * (1 - share)) + (second * share);
}

static fer_status prepare(fer_call* call) {
  prepared* self = call->prepared;
  self->conversion = fer_picture_conversion_of(call->node, &call->inputs[0].shape);
  FER_TRY(fer_arena_new(call->arena, self->conversion.target_size[1], &self->columns));
  for (uint32_t column = 0; column < self->conversion.target_size[1]; column++) {
    self->columns[column] = tap_at(&self->conversion, 1, column);
  }
  return FER_OK;
}

static float blend_bytes(const uint8_t* row, const tap* column) {
  return blend(row[column->first * FER_PIXEL_BYTES], row[column->second * FER_PIXEL_BYTES],
               column->share);
}

static void write_tensor_row(const fer_call* call, int64_t row) {
  const prepared* self = call->prepared;
  const fer_picture_conversion* conversion = &self->conversion;
  const size_t width = conversion->target_size[1];
  const size_t row_size = (size_t)conversion->source_size[1] * FER_PIXEL_BYTES;
  const tap rows = tap_at(conversion, 0, row);
  const uint8_t* upper = (const uint8_t*)call->inputs[0].data + (rows.first * row_size);
  const uint8_t* lower = (const uint8_t*)call->inputs[0].data + (rows.second * row_size);
  float* to = (float*)call->outputs[0].data + ((size_t)row * width * conversion->pixel_step);
  for (const tap* column = self->columns; column < self->columns + width; column++) {
    float bytes[FER_COLOUR_COUNT];
    for (int byte = 0; byte < FER_COLOUR_COUNT; byte++) {
      bytes[byte] =
          blend(blend_bytes(upper + byte, column), blend_bytes(lower + byte, column), rows.share);
    }
    for (size_t channel = 0; channel < conversion->channels; channel++) {
      const float* weights = conversion->byte_weights + (channel * FER_COLOUR_COUNT);
      const float value =
          (bytes[0] * weights[0]) + (bytes[1] * weights[1]) + (bytes[2] * weights[2]);
      to[channel * conversion->channel_step] =
          (value - conversion->mean[channel]) * conversion->scale[channel];
    }
    to += conversion->pixel_step;
  }
}

static float blend_floats(const float* row, const tap* column, size_t step) {
  return blend(row[column->first * step], row[column->second * step], column->share);
}

/* A NaN gives 0. */
static uint8_t nearest_byte(float value) {
  if (value >= UINT8_MAX) {
    return UINT8_MAX;
  }
  const float raised = value + 0.5F;
  return raised > 0 ? (uint8_t)raised : 0;
}

static void write_picture_row(const fer_call* call, int64_t row) {
  const prepared* self = call->prepared;
  const fer_picture_conversion* conversion = &self->conversion;
  const size_t width = conversion->target_size[1];
  const size_t step = conversion->pixel_step;
  const size_t row_size = conversion->source_size[1] * step;
  const tap rows = tap_at(conversion, 0, row);
  uint8_t* to = (uint8_t*)call->outputs[0].data + ((size_t)row * width * FER_PIXEL_BYTES);
  for (const tap* column = self->columns; column < self->columns + width; column++) {
    for (int byte = 0; byte < FER_COLOUR_COUNT; byte++) {
      const size_t channel = conversion->channel_of_byte[byte];
      const float* plane =
          (const float*)call->inputs[0].data + (channel * conversion->channel_step);
      const float value =
          blend(blend_floats(plane + (rows.first * row_size), column, step),
                blend_floats(plane + (rows.second * row_size), column, step), rows.share);
      *to++ = nearest_byte((value / conversion->scale[channel]) + conversion->mean[channel]);
    }
    *to++ = UINT8_MAX;
  }
}

static void write_rows(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  for (int64_t row = begin; row < end; row++) {
    if (call->outputs[0].dtype == FER_UINT8) {
      write_picture_row(call, row);
    } else {
      write_tensor_row(call, row);
    }
  }
}

static fer_status convert(fer_call* call) {
  enum { OPERATIONS_IN_A_PIXEL = 32 };
  const uint32_t* size = ((const prepared*)call->prepared)->conversion.target_size;
  fer_threads_split(call->threads, size[0], (int64_t)size[1] * OPERATIONS_IN_A_PIXEL, write_rows,
                    call);
  return FER_OK;
}

const fer_kernel fer_cpu_picture_kernels[] = {
    {.op = "ferrule.PictureToTensor",
     .prepared_size = sizeof(prepared),
     .reshape = prepare,
     .run = convert},
    {.op = "ferrule.TensorToPicture",
     .prepared_size = sizeof(prepared),
     .reshape = prepare,
     .run = convert},
    {0},
};
