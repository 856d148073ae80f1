/* The small models that convert pictures. core/ops/picture.h has their arithmetic. */
#ifndef FERRULE_CORE_FORMATS_PICTURE_H_
#define FERRULE_CORE_FORMATS_PICTURE_H_

#include "core/formats/source.h"
#include "core/ops/picture.h"

/* Its values have been checked. */
typedef struct fer_picture_recipe {
  bool gives_picture;
  bool channels_last;
  bool reversed;
  fer_dtype dtype; /* of the tensor */
  int64_t height;
  int64_t width;
  size_t channels;
  float mean[FER_COLOUR_COUNT];
  float scale[FER_COLOUR_COUNT];
} fer_picture_recipe;

FER_MUST_CHECK fer_status fer_picture_write_model(fer_pool* pool, const fer_picture_recipe* recipe,
                                                  fer_document* out_document);

#endif
