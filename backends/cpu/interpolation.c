#include "backends/cpu/interpolation.h"

#include <math.h>

#include "backends/cpu/elements.h"

void fer_linear_taps(double coordinate, int64_t size, fer_tap* out_taps) {
  if (!(coordinate > -1 && coordinate < (double)size)) {
    out_taps[0] = out_taps[1] = (fer_tap){-1, 0};
    return;
  }
  const int64_t low = coordinate < 0 ? -1 : (int64_t)coordinate;
  const double fraction = coordinate - (double)low;
  out_taps[0] = (fer_tap){low < size ? low : -1, 1 - fraction};
  out_taps[1] = (fer_tap){low + 1 < size ? low + 1 : -1, fraction};
}

static inline void apply_to_floats(const float* channel, const fer_tap* taps, int tap_count,
                                   int64_t points, float* results) {
  for (int64_t point = 0; point < points; point++, taps += tap_count) {
    double sum = 0;
    for (int i = 0; i < tap_count; i++) {
      if (taps[i].index >= 0) {
        sum += taps[i].weight * channel[taps[i].index];
      }
    }
    results[point] = (float)sum;
  }
}

void fer_apply_taps(const fer_operand* input, int64_t input_index, const fer_tap* taps,
                    int tap_count, int64_t points, const fer_operand* output,
                    int64_t output_index) {
  if (input->dtype == FER_FLOAT32) {
    const float* channel = (const float*)input->data + input_index;
    float* results = (float*)output->data + output_index;
    if (tap_count == 4) {
      apply_to_floats(channel, taps, 4, points, results);
    } else {
      apply_to_floats(channel, taps, tap_count, points, results);
    }
    return;
  }
  for (int64_t point = 0; point < points; point++) {
    double sum = 0;
    for (const fer_tap* end = taps + tap_count; taps < end; taps++) {
      sum += taps->index >= 0 ? taps->weight * fer_element(input, input_index + taps->index) : 0;
    }
    fer_set_element(output, output_index + point, sum);
  }
}
