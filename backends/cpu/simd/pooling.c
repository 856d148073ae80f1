#include "backends/cpu/simd/pooling.h"

#include <math.h>

#include "backends/cpu/simd/vector.h"

enum { BLOCK_VECTORS = 4, BYTE_BLOCK = 16 };

FER_INLINE fer_vector combine(bool largest, fer_vector result, fer_vector value) {
  return largest ? fer_vector_max(value, result) : result + value;
}

/* Pools `vectors` vectors of channels from `channel` on, each of `lanes` lanes. */
FER_INLINE void pool_block(const fer_pooling_box* box, const bool largest, float scale,
                           int64_t channel, const int vectors, int64_t lanes, float* results) {
  const fer_vector start = fer_vector_splat(largest ? -INFINITY : 0);
  fer_vector totals[BLOCK_VECTORS] = {start, start, start, start};
  for (int64_t i = 0; i < box->counts[0]; i++) {
    for (int64_t j = 0; j < box->counts[1]; j++) {
      const float* row =
          (const float*)box->first + (i * box->steps[0]) + (j * box->steps[1]) + channel;
      /* A sum for each row keeps the rounding error of a large box small. */
      fer_vector parts[BLOCK_VECTORS] = {start, start, start, start};
      for (int64_t k = 0; k < box->counts[2]; k++) {
        for (int v = 0; v < vectors; v++) {
          const float* from = row + (k * box->steps[2]) + (v * FER_LANES);
          parts[v] = combine(largest, parts[v], fer_vector_load_up_to(from, lanes));
        }
      }
      for (int v = 0; v < vectors; v++) {
        totals[v] = combine(largest, totals[v], parts[v]);
      }
    }
  }
  for (int v = 0; v < vectors; v++) {
    fer_vector_store_up_to(results + channel + (v * FER_LANES),
                           largest ? totals[v] : totals[v] * scale, lanes);
  }
}

FER_INLINE void pool(const fer_pooling_box* box, const bool largest, float scale, float* results) {
  const int64_t block = BLOCK_VECTORS * FER_LANES;
  int64_t channel = 0;
  for (; channel + block <= box->channels; channel += block) {
    pool_block(box, largest, scale, channel, BLOCK_VECTORS, FER_LANES, results);
  }
  for (; channel < box->channels; channel += FER_LANES) {
    pool_block(box, largest, scale, channel, 1, box->channels - channel, results);
  }
}

static void largest(const fer_pooling_box* box, float* results) { pool(box, true, 1, results); }

static void scaled_sum(const fer_pooling_box* box, float scale, float* results) {
  pool(box, false, scale, results);
}

/* With a constant `count`, the compiler makes vectors of the inner loops. */
FER_INLINE void pool_byte_block(const fer_pooling_box* box, uint8_t flip, int64_t channel,
                                const int count, uint8_t* results) {
  uint8_t totals[BYTE_BLOCK] = {0};
  for (int64_t i = 0; i < box->counts[0]; i++) {
    for (int64_t j = 0; j < box->counts[1]; j++) {
      const int64_t row = (i * box->steps[0]) + (j * box->steps[1]) + channel;
      for (int64_t k = 0; k < box->counts[2]; k++) {
        const uint8_t* from = (const uint8_t*)box->first + row + (k * box->steps[2]);
#pragma GCC unroll 1
        for (int lane = 0; lane < count; lane++) {
          const uint8_t value = from[lane] ^ flip;
          totals[lane] = value > totals[lane] ? value : totals[lane];
        }
      }
    }
  }
  for (int lane = 0; lane < count; lane++) {
    results[channel + lane] = totals[lane] ^ flip;
  }
}

static void largest_bytes(const fer_pooling_box* box, bool is_signed, uint8_t* results) {
  const uint8_t flip = is_signed ? 0x80 : 0;
  int64_t channel = 0;
  for (; channel + BYTE_BLOCK <= box->channels; channel += BYTE_BLOCK) {
    pool_byte_block(box, flip, channel, BYTE_BLOCK, results);
  }
  for (; channel < box->channels; channel++) {
    pool_byte_block(box, flip, channel, 1, results);
  }
}

const fer_pooling_routines FER_SIMD(fer_box_pooling) = {largest, scaled_sum, largest_bytes};
