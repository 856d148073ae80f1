/* GridSample over up to three axes. They come innermost first, as a point's coordinates do. */
#include "core/ops/sampling.h"

INPUT x;
INPUT points;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint rank;
PARAMETER uint sizes[3];
PARAMETER uint pixels;
PARAMETER uint channels;
PARAMETER uint point_count; /* in one image */
PARAMETER uint mode;
PARAMETER uint padding;
PARAMETER uint align_corners;

#define FAR_AWAY 1e15

float pixel_coordinate(uint point, uint axis) {
  if (axis >= p.rank) {
    return 0.0;
  }
  const float size = float(p.sizes[axis]);
  const float shifted = load(points, point * p.rank + axis) + 1.0;
  const float scaled = p.align_corners != 0u ? shifted * 0.5 * (size - 1.0) : (shifted * size - 1.0) * 0.5;
  return is_nan(scaled) ? -FAR_AWAY : clamp(scaled, -FAR_AWAY, FAR_AWAY);
}

float padded(float coordinate, float last) {
  if (p.padding == FER_GRID_ZEROS || (coordinate >= 0.0 && coordinate <= last)) {
    return coordinate;
  }
  if (p.padding == FER_GRID_BORDER || last == 0.0) {
    return clamp(coordinate, 0.0, last);
  }
  const float margin = p.align_corners != 0u ? 0.0 : 0.5;
  const float period = 2.0 * (last + 2.0 * margin);
  const float reach = fabs(coordinate + margin);
  const float along = reach - period * floor(reach / period);
  return clamp(min(along, period - along) - margin, 0.0, last);
}

/* Keys' kernel with a = -0.75. */
float cubic_weight(float gap) {
  return gap <= 1.0 ? (1.25 * gap - 2.25) * gap * gap + 1.0
                    : ((-0.75 * gap + 3.75) * gap - 6.0) * gap + 3.0;
}

/* A pixel along one axis, and its weight. */
vec2 tap_of(float coordinate, float last, uint tap) {
  if (p.mode == FER_GRID_NEAREST) {
    return vec2(padded(roundEven(coordinate), last), 1.0);
  }
  if (p.mode == FER_GRID_LINEAR) {
    const float inside = padded(coordinate, last);
    const float fraction = inside - floor(inside);
    return vec2(floor(inside) + float(tap), tap == 0u ? 1.0 - fraction : fraction);
  }
  const float shift = float(tap) - 1.0;
  return vec2(padded(floor(coordinate) + shift, last),
              cubic_weight(fabs(coordinate - floor(coordinate) - shift)));
}

void main() {
  if (item_index() >= p.count) {
    return;
  }
  const uint plane = item_index() / p.point_count;
  const uint point = plane / p.channels * p.point_count + item_index() % p.point_count;
  const vec4 coordinates = vec4(pixel_coordinate(point, 0u), pixel_coordinate(point, 1u),
                                pixel_coordinate(point, 2u), 0.0);
  const uint tap_bits = p.mode == FER_GRID_NEAREST ? 0u : p.mode == FER_GRID_LINEAR ? 1u : 2u;
  float sum = 0.0;
  for (uint taps = 0u; taps < (1u << (tap_bits * p.rank)); taps++) {
    uint at = plane * p.pixels;
    uint stride = 1u;
    float weight = 1.0;
    bool is_inside = true;
    for (uint axis = 0u; axis < p.rank; axis++) {
      const float last = float(p.sizes[axis] - 1u);
      const uint which = (taps >> (tap_bits * axis)) & ((1u << tap_bits) - 1u);
      const vec2 tap = tap_of(component(coordinates, axis), last, which);
      is_inside = is_inside && tap.x >= 0.0 && tap.x <= last;
      at += is_inside ? uint(tap.x + 0.5) * stride : 0u;
      stride *= p.sizes[axis];
      weight *= tap.y;
    }
    if (is_inside) {
      sum += weight * load(x, at);
    }
  }
  store(y, item_index(), sum);
}
