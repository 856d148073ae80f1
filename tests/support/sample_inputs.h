/* Inputs for any model, made from its ports alone. */
#ifndef FERRULE_TESTS_SUPPORT_SAMPLE_INPUTS_H_
#define FERRULE_TESTS_SUPPORT_SAMPLE_INPUTS_H_

#include "ferrule.h"

/* Binds every required input that is a tensor or a sequence to values drawn from `seed`. A dynamic
 * dimension whose name is a number has that size, and any other has size 2. With a seed of 0 the
 * values are small and positive; with others they include each type's extremes. */
fer_status bind_sample_inputs(fer_run* run, fer_model* model, fer_allocator* allocator,
                              uint64_t seed);

/* Binds each input that has a default to that very default, so that it is no constant. */
fer_status bind_default_inputs(fer_run* run, fer_model* model);

/* The shapes of those required inputs. */
fer_status sample_shapes(fer_model* model, fer_shapes** out_shapes);

/* Reads every byte of every output, and sums them up in a hash. */
uint64_t hash_outputs(fer_run* run, fer_model* model);

/* A step of a small generator of pseudo-random numbers. */
uint64_t next_random(uint64_t* state);

#endif
