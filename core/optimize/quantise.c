#include "core/optimize/quantise.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/graph/convert.h"

#define LARGEST_HALF 65504.0f
#define SMALLEST_NORMAL_HALF 0x1p-14f
#define SMALLEST_HALF 0x1p-24f

/* The largest magnitude of the finite values. */
static float largest_of(const fer_tensor* floats, bool* out_all_finite) {
  const float* values = floats->data;
  float largest = 0;
  *out_all_finite = true;
  for (int64_t index = 0; index < floats->count; index++) {
    const float size = fabsf(values[index]);
    if (!(size <= FLT_MAX)) {
      *out_all_finite = false;
    } else if (size > largest) {
      largest = size;
    }
  }
  return largest;
}

typedef struct halving {
  const float* floats;
  uint16_t* halves;
} halving;

static void halve_range(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const halving* self = context;
  fer_convert(FER_FLOAT16, self->halves + begin, FER_FLOAT32, self->floats + begin, end - begin);
}

fer_status fer_halve(fer_job* job, const fer_tensor* tensor, fer_tensor** out_halves) {
  enum { COST = 8 };
  fer_tensor* floats = NULL;
  FER_TRY(fer_job_floats(job, tensor, &floats));
  bool all_finite = false;
  const float largest = largest_of(floats, &all_finite);
  fer_status status = FER_OK;
  if (largest <= LARGEST_HALF && (largest >= SMALLEST_NORMAL_HALF || largest == 0)) {
    status = fer_tensor_new(job->pool, FER_FOR_WEIGHTS, FER_FLOAT16, &tensor->shape, out_halves);
  }
  if (*out_halves != NULL) {
    fer_threads_split(job->threads, floats->count, COST, halve_range,
                      &(halving){floats->data, (*out_halves)->data});
  }
  fer_release(floats);
  return status;
}

/* The values as rows, and each run of rows with one row of scales. Runs do not cross from one slab
 * of rows into the next, and the rows of scales start again after the last. */
typedef struct layout {
  int64_t slabs;
  int64_t rows; /* in a slab */
  int64_t run;
  int64_t width;
  fer_shape scales;
} layout;

static layout layout_of(const fer_shape* shape, fer_scaling scaling) {
  const int64_t before = fer_shape_product(shape, 0, scaling.axis);
  const int64_t length = shape->dims[scaling.axis];
  const int64_t after = fer_shape_product(shape, scaling.axis + 1, shape->rank);
  if (scaling.block > 0) {
    layout blocks = {before, length, scaling.block, after, *shape};
    blocks.scales.dims[scaling.axis] = fer_divide_up(length, scaling.block);
    return blocks;
  }
  return after == 1 ? (layout){1, before, before, length, FER_SHAPE(length)}
                    : (layout){before * length, after, after, 1, FER_SHAPE(length)};
}

typedef struct quantiser {
  layout layout;
  const float* values;
  float* scales;
  int8_t* integers;
  float lowest;
  float highest;
} quantiser;

static void widen_scales(const quantiser* self, int64_t first, int64_t rows, float* scales) {
  const int64_t width = self->layout.width;
  const float upwards = 1 / self->highest;
  const float downwards = 1 / self->lowest;
  const float* values = self->values + first;
  for (int64_t row = 0; row < rows; row++, values += width) {
    for (int64_t column = 0; column < width; column++) {
      const float up = values[column] * upwards;
      const float down = values[column] * downwards;
      const float needed = up > down ? up : down;
      scales[column] = needed > scales[column] ? needed : scales[column];
    }
  }
}

static void round_values(const quantiser* self, int64_t first, int64_t rows, float* scales) {
  const int64_t width = self->layout.width;
  const int lowest = (int)self->lowest;
  const int highest = (int)self->highest;
  const float* values = self->values + first;
  int8_t* integers = self->integers + first;
  for (int64_t row = 0; row < rows; row++, values += width, integers += width) {
    for (int64_t column = 0; column < width; column++) {
      const float level = values[column] / scales[column];
      integers[column] = (int8_t)fer_clamp((int)(level + copysignf(0.5f, level)), lowest, highest);
    }
  }
}

static void for_each_run(const quantiser* self,
                         void (*step)(const quantiser*, int64_t, int64_t, float*)) {
  const layout* shape = &self->layout;
  const int64_t scale_count = fer_shape_count(&shape->scales);
  int64_t scale = 0;
  for (int64_t slab = 0; slab < shape->slabs; slab++) {
    for (int64_t row = 0; row < shape->rows; row += shape->run) {
      step(self, ((slab * shape->rows) + row) * shape->width,
           fer_min(shape->run, shape->rows - row), self->scales + scale);
      scale = (scale + shape->width) % scale_count;
    }
  }
}

/* Values are rounded against the scales as they are stored, none of which is 0. */
static void store_scales(float* scales, fer_tensor* stored) {
  const float least = stored->dtype == FER_FLOAT16 ? SMALLEST_HALF : FLT_MIN;
  for (int64_t index = 0; index < stored->count; index++) {
    const float scale = scales[index] == 0 ? 1 : fmaxf(scales[index], least);
    fer_store_double(stored->dtype, stored->data, index, scale);
    scales[index] = (float)fer_load_double(stored->dtype, stored->data, index);
  }
}

static void pack_pairs(const int8_t* integers, fer_tensor* packed) {
  enum { BITS = 4, MASK = 15 };
  uint8_t* pairs = packed->data;
  for (int64_t index = 0; index < packed->count; index += 2) {
    const unsigned second = index + 1 < packed->count ? (uint8_t)integers[index + 1] : 0;
    pairs[index / 2] = (uint8_t)(((uint8_t)integers[index] & MASK) | (second << BITS));
  }
}

static fer_status quantise_floats(fer_arena* scratch, const fer_tensor* floats, layout shape,
                                  fer_tensor* integers, fer_tensor* scales) {
  /* Without -128, a kernel may negate the weights. */
  const bool is_packed = integers->dtype == FER_INT4;
  quantiser self = {shape, floats->data, .integers = integers->data,
                    .lowest = is_packed ? -8 : -INT8_MAX, .highest = is_packed ? 7 : INT8_MAX};
  FER_TRY(fer_arena_new(scratch, scales->count, &self.scales));
  FER_TRY(is_packed ? fer_arena_new(scratch, floats->count, &self.integers) : FER_OK);
  for_each_run(&self, widen_scales);
  store_scales(self.scales, scales);
  for_each_run(&self, round_values);
  if (is_packed) {
    pack_pairs(self.integers, integers);
  }
  return FER_OK;
}

static fer_status quantise_in(fer_arena* scratch, fer_job* job, const fer_tensor* tensor,
                              fer_dtype dtype, fer_scaling scaling, fer_tensor** out_integers,
                              fer_tensor** out_scales) {
  fer_tensor* floats = NULL;
  FER_TRY(fer_job_floats(job, tensor, &floats));
  FER_TRY(fer_arena_defer(scratch, fer_release, floats));
  bool all_finite = false;
  largest_of(floats, &all_finite);
  if (!all_finite) {
    return FER_OK;
  }
  const layout shape = layout_of(&tensor->shape, scaling);
  FER_TRY(fer_tensor_new(job->pool, FER_FOR_WEIGHTS, dtype, &tensor->shape, out_integers));
  FER_TRY(fer_tensor_new(job->pool, FER_FOR_WEIGHTS, tensor->dtype, &shape.scales, out_scales));
  return quantise_floats(scratch, floats, shape, *out_integers, *out_scales);
}

fer_status fer_quantise(fer_job* job, const fer_tensor* tensor, fer_dtype dtype,
                        fer_scaling scaling, fer_tensor** out_integers, fer_tensor** out_scales) {
  fer_arena scratch = fer_arena_make(job->pool, FER_FOR_WEIGHTS);
  const fer_status status =
      quantise_in(&scratch, job, tensor, dtype, scaling, out_integers, out_scales);
  fer_arena_clear(&scratch);
  return status;
}
