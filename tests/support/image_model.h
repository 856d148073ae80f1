/* A model with packed weights and activations of any size, and an answer that is known. */
#ifndef FERRULE_TESTS_SUPPORT_IMAGE_MODEL_H_
#define FERRULE_TESTS_SUPPORT_IMAGE_MODEL_H_

#include "ferrule.h"

/* Two convolutions and a mean over "x", float32[1,16,?,?]. `options` may be NULL. */
fer_model* image_model_load(fer_options* options);

/* Binds an image of `size` by `size` pixels, from 5 up, that all have the value `size`. */
void image_bind(fer_run* run, int size);

/* Checks the output of a run of that image. */
void image_check(fer_run* run, int size);

/* Binds, executes and, unless that fails, checks. */
fer_status image_run(fer_run* run, int size);

#endif
