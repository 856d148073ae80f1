#include "backends/cpu/simd/attention.h"

#include <float.h>
#include <math.h>

#include "backends/cpu/simd/vector_math.h"
#include "core/base/checked.h"

enum { FEW_ROWS = 8, FEW_KEYS = 4 };

static void multiply_row(float* row, int64_t count, float factor) {
  for (int64_t i = 0; i < count; i += FER_LANES) {
    fer_vector_store_up_to(row + i, fer_vector_load_up_to(row + i, count - i) * factor, count - i);
  }
}

/* Also pads the row with minus infinity, which gets no weight. */
FER_INLINE float largest_score(float* row, int64_t keys, float so_far) {
  fer_vector largest = fer_vector_splat(so_far);
  int64_t i = 0;
  for (; i + FER_LANES <= keys; i += FER_LANES) {
    largest = fer_vector_max(largest, fer_vector_load(row + i));
  }
  if (i < keys) {
    const fer_vector last = fer_vector_load_padded(row + i, (int)(keys - i), -INFINITY);
    fer_vector_store(row + i, last);
    largest = fer_vector_max(largest, last);
  }
  return fer_vector_largest(largest);
}

FER_INLINE float exponentiate(float* row, int64_t keys, float largest) {
  fer_vector sum = fer_vector_zero();
  for (int64_t i = 0; i < keys; i += FER_LANES) {
    const fer_vector power = fer_vector_exp_bounded(fer_vector_load(row + i) - largest);
    fer_vector_store(row + i, power);
    sum += power;
  }
  return fer_vector_sum(sum);
}

/* Each step of a row waits for a reduction, so it is taken for several rows before the next is.
 * The largest score starts finite, so that a block that is all hidden gets zeros and not NaN. */
static void weigh(const fer_score_block* block) {
  const bool is_first = block->sums == NULL;
  for (int64_t first = 0; first < block->rows; first += FEW_ROWS) {
    const int64_t end = fer_min(first + FEW_ROWS, block->rows);
    float largest[FEW_ROWS];
    for (int64_t row = first; row < end; row++) {
      largest[row - first] = largest_score(block->scores + (row * block->score_step), block->keys,
                                           is_first ? -FLT_MAX : block->states[row].largest);
    }
    for (int64_t row = first; row < end; row++) {
      fer_running_softmax* state = &block->states[row];
      const float shift = largest[row - first];
      float sum = exponentiate(block->scores + (row * block->score_step), block->keys, shift);
      if (!is_first && state->largest == shift) {
        sum += state->sum;
      } else if (!is_first) {
        const float decay = fer_vector_exp_bounded(fer_vector_splat(state->largest - shift))[0];
        multiply_row(block->sums + (row * block->sum_step), block->value_size, decay);
        sum += state->sum * decay;
      }
      *state = (fer_running_softmax){shift, sum};
    }
  }
}

FER_INLINE void add_dots(fer_vector* sums, int count, const float* query, const float* keys,
                         int64_t key_step, int64_t lanes) {
  const fer_vector part = fer_vector_load_up_to(query, lanes);
#pragma GCC unroll 4
  for (int key = 0; key < count; key++) {
    sums[key] =
        fer_vector_fma(part, fer_vector_load_up_to(keys + (key * key_step), lanes), sums[key]);
  }
}

FER_INLINE void few_dots(float* to, const float* query, const float* keys, int64_t key_step,
                         int count, int64_t size, float scale) {
  fer_vector sums[FEW_KEYS] = {0};
  int64_t i = 0;
  for (; i + FER_LANES <= size; i += FER_LANES) {
    add_dots(sums, count, query + i, keys + i, key_step, FER_LANES);
  }
  if (i < size) {
    add_dots(sums, count, query + i, keys + i, key_step, size - i);
  }
#pragma GCC unroll 4
  for (int key = 0; key < count; key++) {
    to[key] = fer_vector_sum(sums[key]) * scale;
  }
}

static void dots(float* to, const float* query, const float* keys, int64_t key_step, int64_t count,
                 int64_t size, float scale) {
  int64_t key = 0;
  for (; key + FEW_KEYS <= count; key += FEW_KEYS) {
    few_dots(to + key, query, keys + (key * key_step), key_step, FEW_KEYS, size, scale);
  }
  for (; key < count; key++) {
    few_dots(to + key, query, keys + (key * key_step), key_step, 1, size, scale);
  }
}

static void copy_rows(float* to, int64_t to_step, const float* from, int64_t from_step,
                      int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; row++, to += to_step, from += from_step) {
    for (int64_t i = 0; i < count; i += FER_LANES) {
      fer_vector_store(to + i, fer_vector_load_up_to(from + i, count - i));
    }
  }
}

const fer_attention_routines FER_SIMD(fer_attention_steps) = {weigh, dots, multiply_row, copy_rows};
