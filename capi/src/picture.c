/* The models that convert pictures. */
#include "core/formats/picture.h"

#include <inttypes.h>

#include "bodies.h"
#include "capi/src/entry.h"
#include "capi/src/options.h"
#include "core/runtime/model.h"

typedef struct request {
  bool gives_picture;
  fer_pixel_format format;
  fer_layout layout;
  fer_colours colours;
  fer_dtype dtype;
  int64_t height;
  int64_t width;
  const double* mean;
  uint64_t mean_count;
  const double* scale;
  uint64_t scale_count;
} request;

static fer_status check_code(int32_t code, int32_t last, const char* prefix) {
  if (code < 0 || code > last) {
    return fer_fail(FER_INVALID_ARGUMENT, "%" PRId32 " is no %s code", code, prefix);
  }
  return FER_OK;
}

static fer_status read_factors(const char* name, const double* given, uint64_t count,
                               float fallback, size_t channels, float* out_factors) {
  if (count > 1 && count != channels) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "%s has %" PRIu64 " items; give one, or one for each of the %zu channels", name,
                    count, channels);
  }
  for (size_t channel = 0; channel < channels; channel++) {
    out_factors[channel] = count == 0 ? fallback : (float)given[channel % count];
  }
  return FER_OK;
}

static fer_status read_request(const request* asked, fer_picture_recipe* recipe) {
  FER_TRY(check_code(asked->format, FER_PIXELS_BGRA8, "FER_PIXELS_"));
  FER_TRY(check_code(asked->layout, FER_LAYOUT_NHWC, "FER_LAYOUT_"));
  FER_TRY(check_code(asked->colours, FER_COLOURS_GREY, "FER_COLOURS_"));
  if (asked->dtype != FER_FLOAT32 && asked->dtype != FER_FLOAT16) {
    return fer_fail(FER_INVALID_ARGUMENT, "the tensor must be float32 or float16, not %s",
                    fer_dtype_name(asked->dtype));
  }
  *recipe = (fer_picture_recipe){
      .gives_picture = asked->gives_picture,
      .channels_last = asked->layout == FER_LAYOUT_NHWC,
      .reversed = (asked->format == FER_PIXELS_BGRA8) != (asked->colours == FER_COLOURS_BGR),
      .dtype = asked->dtype,
      .height = asked->height,
      .width = asked->width,
      .channels = asked->colours == FER_COLOURS_GREY ? 1 : FER_COLOUR_COUNT};
  FER_TRY(read_factors("mean", asked->mean, asked->mean_count, 0, recipe->channels, recipe->mean));
  FER_TRY(
      read_factors("scale", asked->scale, asked->scale_count, 1, recipe->channels, recipe->scale));
  return fer_picture_check_settings(FER_INVALID_ARGUMENT, recipe->height, recipe->width,
                                    recipe->mean, recipe->scale, recipe->channels);
}

static fer_status write_model(fer_pool* pool, const void* recipe, fer_document* out_document) {
  return fer_picture_write_model(pool, recipe, out_document);
}

static fer_status create(const request* asked, const fer_options* options, fer_model** out_model) {
  fer_picture_recipe recipe;
  fer_pool* pool = NULL;
  FER_TRY(read_request(asked, &recipe));
  FER_TRY(fer_entry_retain_pool((fer_allocator*)fer_options_config(options).pool, &pool));
  const fer_status status = fer_model_new_by(pool, write_model, &recipe, out_model);
  fer_release(pool);
  return status;
}

fer_status fer_api_model_create_picture_to_tensor(fer_pixel_format format, fer_layout layout,
                                                  fer_colours colours, fer_dtype dtype,
                                                  int64_t height, int64_t width, const double* mean,
                                                  uint64_t mean_count, const double* scale,
                                                  uint64_t scale_count, fer_options* options,
                                                  fer_model** out_model) {
  return create(&(request){false, format, layout, colours, dtype, height, width, mean, mean_count,
                           scale, scale_count},
                options, out_model);
}

fer_status fer_api_model_create_tensor_to_picture(fer_pixel_format format, fer_layout layout,
                                                  fer_colours colours, fer_dtype dtype,
                                                  int64_t height, int64_t width, const double* mean,
                                                  uint64_t mean_count, const double* scale,
                                                  uint64_t scale_count, fer_options* options,
                                                  fer_model** out_model) {
  return create(&(request){true, format, layout, colours, dtype, height, width, mean, mean_count,
                           scale, scale_count},
                options, out_model);
}
