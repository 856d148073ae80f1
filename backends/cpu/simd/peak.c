#include "backends/cpu/simd/peak.h"

#include "backends/cpu/simd/vector.h"

enum { CHAINS = FER_VECTOR_REGISTERS * 3 / 4, STREAMS = 4 };

static float total_of(const fer_vector* sums, int count) {
  fer_vector total = fer_vector_zero();
  for (int index = 0; index < count; index++) {
    total += sums[index];
  }
  return fer_vector_sum(total);
}

static float multiply_and_add(int64_t rounds, float factor) {
  const fer_vector factors = fer_vector_splat(factor);
  fer_vector sums[CHAINS];
  for (int chain = 0; chain < CHAINS; chain++) {
    sums[chain] = factors * (float)chain;
  }
  for (int64_t round = 0; round < rounds; round++) {
#pragma GCC unroll 24
    for (int chain = 0; chain < CHAINS; chain++) {
      sums[chain] = fer_vector_fma(sums[chain], factors, factors);
    }
  }
  return total_of(sums, CHAINS);
}

/* Several streams keep more reads in flight than one. */
static float read_floats(const float* values, int64_t count) {
  const int64_t length = count / STREAMS;
  fer_vector sums[STREAMS] = {0};
  for (int64_t index = 0; index < length; index += FER_LANES) {
    for (int stream = 0; stream < STREAMS; stream++) {
      sums[stream] += fer_vector_load(values + (stream * length) + index);
    }
  }
  return total_of(sums, STREAMS);
}

const fer_peak_routines FER_SIMD(fer_peak_loops) = {2 * CHAINS * FER_LANES, multiply_and_add,
                                                    read_floats};
