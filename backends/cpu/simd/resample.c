#include "backends/cpu/simd/resample.h"

#include "backends/cpu/simd/vector.h"

FER_INLINE void filter_elements(fer_filter filter, float* to, const float* from, int64_t begin,
                                int64_t end, int64_t taps) {
  for (int64_t row = begin; row < end; row++) {
    const int64_t* positions = filter.positions + (row * taps);
    const float* weights = filter.weights + (row * taps);
    float sum = filter.outside;
    if (positions[0] >= 0) {
      sum = weights[0] * from[positions[0]];
      for (int64_t tap = 1; tap < taps; tap++) {
        sum += weights[tap] * from[positions[tap]];
      }
    }
    to[row] = sum;
  }
}

FER_INLINE void filter_rows(fer_filter filter, float* to, const float* from, int64_t begin,
                            int64_t end, int64_t taps) {
  const int64_t width = filter.width;
  for (int64_t row = begin; row < end; row++) {
    const int64_t* positions = filter.positions + (row * taps);
    const float* weights = filter.weights + (row * taps);
    for (int64_t column = 0; column < width; column += FER_LANES) {
      const int64_t count = width - column;
      fer_vector sum = fer_vector_splat(filter.outside);
      if (positions[0] >= 0) {
        sum = weights[0] * fer_vector_load_up_to(from + (positions[0] * width) + column, count);
        for (int64_t tap = 1; tap < taps; tap++) {
          const float* source = from + (positions[tap] * width) + column;
          sum += weights[tap] * fer_vector_load_up_to(source, count);
        }
      }
      fer_vector_store_up_to(to + (row * width) + column, sum, count);
    }
  }
}

/* Linear filters get loops of their own, with a constant number of taps. */
static void run_filter(const fer_filter* filter, float* to, const float* from, int64_t begin,
                       int64_t end) {
  if (filter->width == 1 && filter->taps == 2) {
    filter_elements(*filter, to, from, begin, end, 2);
  } else if (filter->width == 1) {
    filter_elements(*filter, to, from, begin, end, filter->taps);
  } else if (filter->taps == 2) {
    filter_rows(*filter, to, from, begin, end, 2);
  } else {
    filter_rows(*filter, to, from, begin, end, filter->taps);
  }
}

static void round_to_bytes(uint8_t* to, const float* from, int64_t count, float lowest) {
  typedef uint8_t byte_vector __attribute__((vector_size(FER_LANES)));
  const fer_vector low = fer_vector_splat(lowest);
  for (int64_t index = 0; index < count; index += FER_LANES) {
    const fer_vector x = fer_vector_round(fer_vector_load_up_to(from + index, count - index));
    const fer_vector raised = fer_vector_select(fer_vector_less(low, x), x, low); /* NaN too */
    const fer_int_vector integers = fer_vector_to_ints(fer_vector_min(low + 255, raised));
    const byte_vector bytes = __builtin_convertvector(integers, byte_vector);
    if (count - index >= FER_LANES) {
      memcpy(to + index, &bytes, FER_LANES);
    } else {
      memcpy(to + index, &bytes, (size_t)(count - index));
    }
  }
}

const fer_resample_routines FER_SIMD(fer_resample) = {run_filter, round_to_bytes};
