/* The discrete Fourier transform of any length in O(n log n), in double precision. */
#ifndef FERRULE_BACKENDS_CPU_FFT_H_
#define FERRULE_BACKENDS_CPU_FFT_H_

#include "core/base/arena.h"

typedef struct fer_complex {
  double real;
  double imaginary;
} fer_complex;

typedef struct fer_fft {
  int64_t length;
  int64_t size;          /* `length` if its prime factors are small, else a larger power of two */
  fer_complex* twiddles; /* the `size` roots of unity */
  fer_complex* chirp;    /* these two only where `size` is larger */
  fer_complex* filter;
} fer_fft;

/* For a length from 1 to 2^40. */
FER_MUST_CHECK fer_status fer_fft_prepare(fer_arena* arena, int64_t length, fer_fft* out_fft);

/* Transforms the first `length` of the 2 * `size` items at `work`, and returns where in `work` the
 * result lies. For the inverse, conjugate before and after, and divide by the length. */
const fer_complex* fer_fft_run(const fer_fft* fft, fer_complex* work);

#endif
