/* Stockham's algorithm for lengths with small factors, and Bluestein's for the others. */
#include "backends/cpu/fft.h"

#include <math.h>
#include <string.h>

enum { MAX_RADIX = 13 };

static fer_complex add(fer_complex a, fer_complex b) {
  return (fer_complex){a.real + b.real, a.imaginary + b.imaginary};
}

static fer_complex subtract(fer_complex a, fer_complex b) {
  return (fer_complex){a.real - b.real, a.imaginary - b.imaginary};
}

static fer_complex multiply(fer_complex a, fer_complex b) {
  return (fer_complex){(a.real * b.real) - (a.imaginary * b.imaginary),
                       (a.real * b.imaginary) + (a.imaginary * b.real)};
}

static fer_complex scale(fer_complex a, double factor) {
  return (fer_complex){a.real * factor, a.imaginary * factor};
}

static fer_complex conjugate(fer_complex a) { return (fer_complex){a.real, -a.imaginary}; }

static fer_complex times_minus_i(fer_complex a) { return (fer_complex){a.imaginary, -a.real}; }

/* exp(-2 pi i * numerator / denominator), exact at the quarter turns. */
static fer_complex root_of_unity(int64_t numerator, int64_t denominator) {
  const double angle = M_PI_2 * (double)(4 * numerator % denominator) / (double)denominator;
  fer_complex root = {cos(angle), -sin(angle)};
  for (int64_t quarter = 0; quarter < 4 * numerator / denominator; quarter++) {
    root = times_minus_i(root);
  }
  return root;
}

/* The radix for the next pass over `length` items; 0 if all its factors are large. */
static int radix_of(int64_t length) {
  if (length % 4 == 0) {
    return 4;
  }
  for (int radix = 2; radix <= MAX_RADIX; radix++) {
    if (length % radix == 0) {
      return radix;
    }
  }
  return 0;
}

/* Each of these transforms `radix` values in place. */

static inline void butterfly_2(fer_complex* x) {
  const fer_complex sum = add(x[0], x[1]);
  x[1] = subtract(x[0], x[1]);
  x[0] = sum;
}

static inline void butterfly_4(fer_complex* x) {
  const fer_complex even_sum = add(x[0], x[2]);
  const fer_complex even_difference = subtract(x[0], x[2]);
  const fer_complex odd_sum = add(x[1], x[3]);
  const fer_complex odd_difference = times_minus_i(subtract(x[1], x[3]));
  x[0] = add(even_sum, odd_sum);
  x[1] = add(even_difference, odd_difference);
  x[2] = subtract(even_sum, odd_sum);
  x[3] = subtract(even_difference, odd_difference);
}

/* Values j and radix - j meet conjugate roots, so they are taken in pairs. */
__attribute__((always_inline)) static inline void butterfly_odd(fer_complex* x, int radix,
                                                                const fer_complex* roots) {
  fer_complex sums[(MAX_RADIX / 2) + 1];
  fer_complex differences[(MAX_RADIX / 2) + 1];
  const fer_complex first = x[0];
#pragma GCC unroll 4
  for (int j = 1; 2 * j < radix; j++) {
    sums[j] = add(x[j], x[radix - j]);
    differences[j] = times_minus_i(subtract(x[j], x[radix - j]));
    x[0] = add(x[0], sums[j]);
  }
#pragma GCC unroll 4
  for (int k = 1; 2 * k < radix; k++) {
    fer_complex cosines = first;
    fer_complex sines = {0, 0};
#pragma GCC unroll 4
    for (int j = 1; 2 * j < radix; j++) {
      const fer_complex root = roots[j * k % radix];
      cosines = add(cosines, scale(sums[j], root.real));
      sines = add(sines, scale(differences[j], root.imaginary));
    }
    x[k] = subtract(cosines, sines);
    x[radix - k] = add(cosines, sines);
  }
}

/* Splits each of `stride` interleaved transforms into `radix` shorter ones. */
__attribute__((always_inline)) static inline void run_pass(const fer_fft* fft, int radix,
                                                           int64_t stride,
                                                           const fer_complex* restrict from,
                                                           fer_complex* restrict to) {
  const int64_t span = fft->size / radix;
  fer_complex roots[MAX_RADIX];
  for (int k = 0; k < radix; k++) {
    roots[k] = fft->twiddles[k * span];
  }
  for (int64_t start = 0; start < span; start += stride) {
    for (int64_t lane = 0; lane < stride; lane++) {
      fer_complex x[MAX_RADIX];
      x[0] = from[start + lane];
#pragma GCC unroll 4
      for (int j = 1; j < radix; j++) {
        x[j] = from[start + lane + (j * span)];
      }
      if (radix == 2) {
        butterfly_2(x);
      } else if (radix == 4) {
        butterfly_4(x);
      } else {
        butterfly_odd(x, radix, roots);
      }
      fer_complex* target = &to[(start * radix) + lane];
      target[0] = x[0];
#pragma GCC unroll 4
      for (int k = 1; k < radix; k++) {
        target[k * stride] = multiply(x[k], fft->twiddles[k * start]);
      }
    }
  }
}

/* Transforms `size` items, and returns whichever of the two buffers holds the result. */
static fer_complex* transform(const fer_fft* fft, fer_complex* from, fer_complex* to) {
  for (int64_t stride = 1; stride < fft->size;) {
    const int radix = radix_of(fft->size / stride);
    if (radix == 4) {
      run_pass(fft, 4, stride, from, to);
    } else if (radix == 2) {
      run_pass(fft, 2, stride, from, to);
    } else if (radix == 5) {
      run_pass(fft, 5, stride, from, to);
    } else {
      run_pass(fft, radix, stride, from, to);
    }
    stride *= radix;
    fer_complex* free_buffer = from;
    from = to;
    to = free_buffer;
  }
  return from;
}

static int64_t transform_size(int64_t length) {
  int64_t rest = length;
  for (int radix = radix_of(rest); radix != 0; radix = radix_of(rest)) {
    rest /= radix;
  }
  if (rest == 1) {
    return length;
  }
  int64_t size = 1;
  while (size < (2 * length) - 1) {
    size *= 2;
  }
  return size;
}

static fer_status prepare_chirp(fer_arena* arena, fer_fft* fft) {
  FER_TRY(fer_arena_new(arena, fft->length, &fft->chirp));
  FER_TRY(fer_arena_new(arena, fft->size, &fft->filter));
  const size_t bytes = (size_t)fft->size * sizeof(fer_complex);
  fer_complex* spare = NULL;
  FER_TRY(fer_allocate_dirty(arena->pool, bytes, FER_FOR_SCRATCH, (void*)&spare));
  int64_t square = 0; /* i * i, modulo 2 * length */
  for (int64_t i = 0; i < fft->length; i++) {
    fft->chirp[i] = root_of_unity(square, 2 * fft->length);
    fft->filter[i] = scale(conjugate(fft->chirp[i]), 1 / (double)fft->size);
    fft->filter[(fft->size - i) % fft->size] = fft->filter[i];
    square = (square + (2 * i) + 1) % (2 * fft->length);
  }
  memmove(fft->filter, transform(fft, fft->filter, spare), bytes);
  fer_free(spare);
  return FER_OK;
}

fer_status fer_fft_prepare(fer_arena* arena, int64_t length, fer_fft* out_fft) {
  *out_fft = (fer_fft){.length = length, .size = transform_size(length)};
  if ((uint64_t)out_fft->size > SIZE_MAX / sizeof(fer_complex)) {
    return fer_fail(FER_INVALID_INPUT, "a Fourier transform of %lld samples is too long",
                    (long long)length);
  }
  FER_TRY(fer_arena_new(arena, out_fft->size, &out_fft->twiddles));
  for (int64_t i = 0; i < out_fft->size; i++) {
    out_fft->twiddles[i] = root_of_unity(i, out_fft->size);
  }
  return out_fft->size == length ? FER_OK : prepare_chirp(arena, out_fft);
}

const fer_complex* fer_fft_run(const fer_fft* fft, fer_complex* work) {
  if (fft->chirp == NULL) {
    return transform(fft, work, work + fft->size);
  }
  for (int64_t i = 0; i < fft->size; i++) {
    work[i] = i < fft->length ? multiply(work[i], fft->chirp[i]) : (fer_complex){0, 0};
  }
  const fer_complex* spectrum = transform(fft, work, work + fft->size);
  for (int64_t i = 0; i < fft->size; i++) {
    work[i] = conjugate(multiply(spectrum[i], fft->filter[i]));
  }
  const fer_complex* convolved = transform(fft, work, work + fft->size);
  for (int64_t i = 0; i < fft->length; i++) {
    work[i] = multiply(conjugate(convolved[i]), fft->chirp[i]);
  }
  return work;
}
