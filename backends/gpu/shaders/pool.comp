/* Pools [images, depth, height, width, channels], where `channels` counts items. A channels-first
 * tensor is many images of one channel. NaNs never win a maximum. */
#include "core/ops/pooling.h"
#include "include/arithmetic.glsl"
#include "include/convert.glsl"
#include "include/quads.glsl"
#include "include/window.glsl"

INPUT x;
OUTPUT y;
OUTPUT indices;
CONSTANT MODE;
PARAMETER uint count;
PARAMETER uint channels;
PARAMETER uint counts_padding;
PARAMETER uint column_major;
PARAMETER float exponent;

int taps_before(int axis, int gap) {
  return min((max(gap, 0) + DILATION(axis) - 1) / DILATION(axis), KERNEL_SIZE(axis));
}

/* The first input position of a window, the end of them, and the taps that an average counts. */
ivec3 reach_of(int axis, uint position) {
  const int start = int(position) * STRIDE(axis) - PAD_BEGIN(axis);
  const int skipped = taps_before(axis, -start);
  const int reached = taps_before(axis, INPUT_SIZE(axis) - start);
  const int padded = taps_before(axis, INPUT_SIZE(axis) + PAD_END(axis) - start);
  return ivec3(start + skipped * DILATION(axis), start + reached * DILATION(axis),
               p.counts_padding != 0u ? padded : reached - skipped);
}

vec4 powers_of(vec4 v, float exponent) {
  return vec4(power_of(v.x, exponent), power_of(v.y, exponent), power_of(v.z, exponent),
              power_of(v.w, exponent));
}

vec4 fold(vec4 total, vec4 v) {
  if (MODE == FER_POOLING_MAX) {
    return vec4(v.x > total.x ? v.x : total.x, v.y > total.y ? v.y : total.y,
                v.z > total.z ? v.z : total.z, v.w > total.w ? v.w : total.w);
  }
  return total + (MODE == FER_POOLING_LP ? powers_of(fabs(v), p.exponent) : v);
}

void write_result(uint item, vec4 total, float taps) {
  vec4 result = total;
  if (MODE != FER_POOLING_MAX) {
    result = MODE == FER_POOLING_LP ? powers_of(total, 1.0 / p.exponent) : total / max(taps, 1.0);
  }
  if (IS_FLOAT(TYPE(y))) {
    store_item(y, item, result);
  } else {
    store_real(y, item, result.x);
  }
}

void main() {
  const uint item = item_index();
  if (item >= p.count) {
    return;
  }
  const uint pixel = item / p.channels;
  const uint row = pixel / uint(OUTPUT_SIZE(2));
  const uint plane = row / uint(OUTPUT_SIZE(1));
  const ivec3 across = reach_of(2, pixel % uint(OUTPUT_SIZE(2)));
  const ivec3 down = reach_of(1, row % uint(OUTPUT_SIZE(1)));
  const ivec3 deep = reach_of(0, plane % uint(OUTPUT_SIZE(0)));
  const int image = int(plane / uint(OUTPUT_SIZE(0))) * PIXELS;
  vec4 total = vec4(MODE == FER_POOLING_MAX ? -INFINITE : 0.0);
  int found = -1;
  for (int d = deep.x; d < deep.y; d += DILATION(0)) {
    for (int h = down.x; h < down.y; h += DILATION(1)) {
      for (int w = across.x; w < across.y; w += DILATION(2)) {
        const int position = image + (d * INPUT_SIZE(1) + h) * INPUT_SIZE(2) + w;
        const uint at = uint(position) * p.channels + item % p.channels;
        const vec4 v = IS_FLOAT(TYPE(x)) ? load_item(x, at) : vec4(load_real(x, at));
        if (TYPE(indices) != 0u && (found < 0 || v.x > total.x)) {
          found = p.column_major != 0u ? image + (w * INPUT_SIZE(1) + h) * INPUT_SIZE(0) + d : position;
        }
        total = fold(total, v);
      }
    }
  }
  write_result(item, total, float(deep.z) * float(down.z) * float(across.z));
  if (TYPE(indices) != 0u) {
    store_words2(indices, item, uvec2(uint(found), uint(found >> 31)));
  }
}
