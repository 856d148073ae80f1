/* The columns of a DeformConv: what each tap of each channel sees at each position of the window,
 * as [images, channels, taps, positions]. */
#include "include/window.glsl"

INPUT x;
INPUT offsets;
INPUT mask;
OUTPUT y;
PARAMETER uint count;
PARAMETER int rank;
PARAMETER int group_channels; /* that share their offsets */

/* `row` is one tap of one offset group of one image, as in the mask. */
float offset_along(int axis, int row, int position) {
  const int own = axis - (3 - p.rank);
  return own >= 0 ? load(offsets, uint((row * p.rank + own) * POSITIONS + position)) : 0.0;
}

float coordinate(int axis, int row, int position, int step_count, int tap) {
  const int regular = (step_count % OUTPUT_SIZE(axis)) * STRIDE(axis) +
                      (tap % KERNEL_SIZE(axis)) * DILATION(axis) - PAD_BEGIN(axis);
  return float(regular) + offset_along(axis, row, position);
}

/* Interpolates linearly, with zeros outside. */
float value_at(int plane, vec4 point) {
  float sum = 0.0;
  for (int corner = 0; corner < (1 << p.rank); corner++) {
    int at = plane;
    float weight = 1.0;
    bool is_inside = true;
    UNROLL for (int axis = 0; axis < 3; axis++) {
      const float along = component(point, uint(axis));
      const float pixel = floor(along) + float((corner >> (2 - axis)) & 1);
      is_inside = is_inside && !is_nan(along) && pixel >= 0.0 && pixel < float(INPUT_SIZE(axis));
      weight *= 1.0 - fabs(along - pixel);
      at = at * INPUT_SIZE(axis) + (is_inside ? int(pixel) : 0);
    }
    if (is_inside) {
      sum += weight * load(x, uint(at));
    }
  }
  return sum;
}

void main() {
  if (item_index() >= p.count) {
    return;
  }
  const int position = int(item_index()) % POSITIONS;
  const int tap = int(item_index()) / POSITIONS % TAPS;
  const int plane = int(item_index()) / POSITIONS / TAPS;
  const int row = plane / p.group_channels * TAPS + tap;
  const int line = position / OUTPUT_SIZE(2);
  const int tap_line = tap / KERNEL_SIZE(2);
  const vec4 point =
      vec4(coordinate(0, row, position, line / OUTPUT_SIZE(1), tap_line / KERNEL_SIZE(1)),
           coordinate(1, row, position, line, tap_line), coordinate(2, row, position, position, tap),
           0.0);
  const float factor = TYPE(mask) != 0u ? load(mask, uint(row * POSITIONS + position)) : 1.0;
  store(y, item_index(), factor * value_at(plane, point));
}
