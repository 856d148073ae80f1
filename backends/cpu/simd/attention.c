#include "backends/cpu/simd/attention.h"

#include <float.h>
#include <math.h>

#include "backends/cpu/simd/vector_math.h"
#include "core/base/checked.h"

enum { FEW_ROWS = 8 };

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

static void dots(float* to, const float* query, const float* keys, int64_t key_step, int64_t count,
                 int64_t size, float scale) {
  for (int64_t key = 0; key < count; key++, keys += key_step) {
    fer_vector sum = fer_vector_zero();
    for (int64_t i = 0; i < size; i += FER_LANES) {
      sum = fer_vector_fma(fer_vector_load_up_to(query + i, size - i),
                           fer_vector_load_up_to(keys + i, size - i), sum);
    }
    to[key] = fer_vector_sum(sum) * scale;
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
