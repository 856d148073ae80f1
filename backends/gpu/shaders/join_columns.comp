/* Col2Im: each pixel sums the elements of [planes, taps, positions] that fall on it. */
#include "include/window.glsl"

INPUT x;
OUTPUT y;
PARAMETER uint count;

/* The position of the window along an axis at which a tap falls on a pixel; negative for none. */
int position_along(int axis, int pixel, int tap) {
  const int reach =
      pixel % INPUT_SIZE(axis) + PAD_BEGIN(axis) - (tap % KERNEL_SIZE(axis)) * DILATION(axis);
  const int position = max(reach, 0) / STRIDE(axis);
  return position * STRIDE(axis) == reach && position < OUTPUT_SIZE(axis) ? position : -1;
}

void main() {
  if (item_index() >= p.count) {
    return;
  }
  const int pixel = int(item_index());
  const int line = pixel / INPUT_SIZE(2);
  float sum = 0.0;
  for (int tap = 0; tap < TAPS; tap++) {
    const int tap_line = tap / KERNEL_SIZE(2);
    const int deep = position_along(0, line / INPUT_SIZE(1), tap_line / KERNEL_SIZE(1));
    const int down = position_along(1, line, tap_line);
    const int across = position_along(2, pixel, tap);
    if (deep >= 0 && down >= 0 && across >= 0) {
      const int position = (deep * OUTPUT_SIZE(1) + down) * OUTPUT_SIZE(2) + across;
      sum += load(x, uint((pixel / PIXELS * TAPS + tap) * POSITIONS + position));
    }
  }
  store(y, item_index(), sum);
}
