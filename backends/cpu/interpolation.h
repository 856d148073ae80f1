/* Reading an image between its pixels. A point's taps are found once, and serve every channel. */
#ifndef FERRULE_BACKENDS_CPU_INTERPOLATION_H_
#define FERRULE_BACKENDS_CPU_INTERPOLATION_H_

#include "core/runtime/kernel.h"

typedef struct fer_tap {
  int64_t index; /* into one channel; negative for padding, which is zero */
  double weight;
} fer_tap;

/* The two taps around `coordinate` on an axis of `size` pixels. Any coordinate is safe. */
void fer_linear_taps(double coordinate, int64_t size, fer_tap* out_taps);

/* Extends the `count` taps over the earlier axes by one more axis of `size` pixels, in place, and
 * returns their new number. Start from the one tap {0, 1}. */
static inline int fer_extend_taps(fer_tap* taps, int count, const fer_tap* axis_taps,
                                  int axis_count, int64_t size) {
  for (int i = count - 1; i >= 0; i--) {
    const fer_tap earlier = taps[i];
    for (int j = 0; j < axis_count; j++) {
      const bool inside = earlier.index >= 0 && axis_taps[j].index >= 0;
      taps[(i * axis_count) + j] =
          (fer_tap){inside ? (earlier.index * size) + axis_taps[j].index : -1,
                    earlier.weight * axis_taps[j].weight};
    }
  }
  return count * axis_count;
}

/* Where the same place in each of several channels lies, in elements. */
typedef struct fer_channel_layout {
  const fer_operand* operand;
  int64_t first;
  int64_t stride;
} fer_channel_layout;

/* Writes `points` adjacent results in each channel. Each is the weighted sum of its `tap_count`
 * taps. The input and the output have one numeric type. */
void fer_apply_taps(fer_channel_layout input, fer_channel_layout output, int64_t channels,
                    const fer_tap* taps, int tap_count, int64_t points);

#endif
