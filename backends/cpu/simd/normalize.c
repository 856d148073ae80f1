#include "backends/cpu/simd/normalize.h"

#include "backends/cpu/simd/vector.h"
#include "core/base/checked.h"

enum {
  CHAINS = 4,       /* independent accumulators, which hide the latency of each step */
  SUM_BLOCK = 4096, /* elements that are added up in float32 */
};

FER_INLINE fer_vector accumulate(fer_vector total, fer_vector x, bool squared) {
  return squared ? fer_vector_fma(x, x, total) : total + x;
}

FER_INLINE float sum_block(const float* from, int64_t count, float origin, bool squared) {
  fer_vector totals[CHAINS] = {0};
  int64_t i = 0;
  for (; i + (CHAINS * FER_LANES) <= count; i += CHAINS * FER_LANES) {
    for (int chain = 0; chain < CHAINS; chain++) {
      const fer_vector x = fer_vector_load(from + i + (chain * FER_LANES));
      totals[chain] = accumulate(totals[chain], x - origin, squared);
    }
  }
  fer_vector total = (totals[0] + totals[1]) + (totals[2] + totals[3]);
  for (; i + FER_LANES <= count; i += FER_LANES) {
    total = accumulate(total, fer_vector_load(from + i) - origin, squared);
  }
  if (i < count) {
    const fer_vector x = fer_vector_load_padded(from + i, (int)(count - i), origin);
    total = accumulate(total, x - origin, squared);
  }
  return fer_vector_sum(total);
}

/* Each block is read twice while it is in the cache: for its mean, and for its spread about that.
 * So a large mean costs no accuracy. */
static fer_moments moments(const float* from, int64_t count, bool centred) {
  double mean = 0;
  double squares = 0;
  for (int64_t done = 0; done < count; done += SUM_BLOCK) {
    const int64_t size = fer_min(count - done, SUM_BLOCK);
    const float own_mean = centred ? sum_block(from + done, size, 0, false) / (float)size : 0;
    squares += sum_block(from + done, size, own_mean, true);
    if (done == 0) {
      mean = own_mean;
      continue;
    }
    const double change = own_mean - mean;
    const double share = (double)size / (double)(done + size);
    mean += change * share;
    squares += change * change * share * (double)done;
  }
  return (fer_moments){(float)mean, (float)(squares / (double)count)};
}

FER_INLINE fer_vector sum_column(const float* from, int64_t rows, int64_t stride, int64_t width,
                                 fer_vector origin, bool squared) {
  fer_vector totals[CHAINS] = {0};
  int64_t row = 0;
  for (; row + CHAINS <= rows; row += CHAINS) {
    for (int chain = 0; chain < CHAINS; chain++) {
      const fer_vector x = fer_vector_load_up_to(from + ((row + chain) * stride), width);
      totals[chain] = accumulate(totals[chain], x - origin, squared);
    }
  }
  fer_vector total = (totals[0] + totals[1]) + (totals[2] + totals[3]);
  for (; row < rows; row++) {
    total =
        accumulate(total, fer_vector_load_up_to(from + (row * stride), width) - origin, squared);
  }
  return total;
}

static void column_moments(float* means, float* squares, const float* from, int64_t rows,
                           int64_t stride, int64_t columns) {
  for (int64_t i = 0; i < columns; i += FER_LANES) {
    const int64_t width = columns - i;
    const fer_vector mean =
        sum_column(from + i, rows, stride, width, fer_vector_zero(), false) / (float)rows;
    fer_vector_store_up_to(means + i, mean, width);
    fer_vector_store_up_to(squares + i, sum_column(from + i, rows, stride, width, mean, true),
                           width);
  }
}

static void map(float* to, const float* from, int64_t count, float mean, float factor,
                float offset) {
  for (int64_t i = 0; i < count; i += FER_LANES) {
    const fer_vector x = fer_vector_load_up_to(from + i, count - i) - mean;
    const fer_vector y = fer_vector_fma(x, fer_vector_splat(factor), fer_vector_splat(offset));
    fer_vector_store_up_to(to + i, y, count - i);
  }
}

static void map_scaled(float* to, const float* from, int64_t count, float mean, float factor,
                       const float* scales, const float* biases) {
  for (int64_t i = 0; i < count; i += FER_LANES) {
    const int64_t width = count - i;
    const fer_vector x = (fer_vector_load_up_to(from + i, width) - mean) * factor;
    const fer_vector scale = fer_vector_load_up_to(scales + i, width);
    const fer_vector y = biases != NULL
                             ? fer_vector_fma(x, scale, fer_vector_load_up_to(biases + i, width))
                             : x * scale;
    fer_vector_store_up_to(to + i, y, width);
  }
}

static void map_columns(float* to, const float* from, int64_t rows, int64_t columns,
                        const fer_column_maps* shared) {
  const fer_column_maps maps = *shared;
  for (int64_t start = 0; start < rows * columns; start += columns) {
    for (int64_t i = 0; i < columns; i += FER_LANES) {
      const int64_t width = columns - i;
      const fer_vector x = fer_vector_load_up_to(from + start + i, width) -
                           fer_vector_load_up_to(maps.means + i, width);
      const fer_vector y = fer_vector_fma(x, fer_vector_load_up_to(maps.factors + i, width),
                                          fer_vector_load_up_to(maps.offsets + i, width));
      fer_vector_store_up_to(to + start + i, y, width);
    }
  }
}

const fer_normalize_routines FER_SIMD(fer_normalize) = {moments, column_moments, map, map_scaled,
                                                        map_columns};
