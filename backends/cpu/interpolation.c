#include "backends/cpu/interpolation.h"

#include <math.h>

#include "backends/cpu/elements.h"

enum { CHANNELS_AT_ONCE = 8 };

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

/* Several channels share the cost of reading a tap, and their sums do not wait for each other. */
__attribute__((always_inline)) static inline void apply_to_floats(fer_channel_layout input,
                                                                  fer_channel_layout output,
                                                                  int channels, const fer_tap* taps,
                                                                  int tap_count, int64_t points) {
  const float* pixels = (const float*)input.operand->data + input.first;
  float* results = (float*)output.operand->data + output.first;
  for (int64_t point = 0; point < points; point++) {
    float sums[CHANNELS_AT_ONCE] = {0};
    for (const fer_tap* end = taps + tap_count; taps < end; taps++) {
      if (taps->index < 0) {
        continue;
      }
#pragma GCC unroll 8
      for (int i = 0; i < channels; i++) {
        sums[i] += (float)taps->weight * pixels[(i * input.stride) + taps->index];
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < channels; i++) {
      results[(i * output.stride) + point] = sums[i];
    }
  }
}

static void apply_to_any_type(fer_channel_layout input, fer_channel_layout output,
                              const fer_tap* taps, int tap_count, int64_t points) {
  for (int64_t point = 0; point < points; point++) {
    double sum = 0;
    for (const fer_tap* end = taps + tap_count; taps < end; taps++) {
      if (taps->index >= 0) {
        sum += taps->weight * fer_element(input.operand, input.first + taps->index);
      }
    }
    fer_set_element(output.operand, output.first + point, sum);
  }
}

void fer_apply_taps(fer_channel_layout input, fer_channel_layout output, int64_t channels,
                    const fer_tap* taps, int tap_count, int64_t points) {
  while (channels > 0) {
    int done = 1;
    if (input.operand->dtype != FER_FLOAT32) {
      apply_to_any_type(input, output, taps, tap_count, points);
    } else if (channels < CHANNELS_AT_ONCE) {
      apply_to_floats(input, output, 1, taps, tap_count, points);
    } else {
      apply_to_floats(input, output, CHANNELS_AT_ONCE, taps, tap_count, points);
      done = CHANNELS_AT_ONCE;
    }
    channels -= done;
    input.first += done * input.stride;
    output.first += done * output.stride;
  }
}
