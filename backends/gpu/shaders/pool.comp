/* Pools [images, depth, height, width, channels], where `channels` counts items. A channels-first
 * tensor is many images of one channel. NaNs never win a maximum. */
#include "core/ops/pooling.h"
#include "include/arithmetic.glsl"
#include "include/convert.glsl"
#include "include/quads.glsl"

INPUT x;
OUTPUT y;
OUTPUT indices;
CONSTANT MODE;
PARAMETER uint count;
PARAMETER uint channels;
PARAMETER int inputs[3];
PARAMETER int outputs[3];
PARAMETER int kernels[3];
PARAMETER int strides[3];
PARAMETER int dilations[3];
PARAMETER int pad_begins[3];
PARAMETER int pad_ends[3];
PARAMETER uint counts_padding;
PARAMETER uint column_major;
PARAMETER float exponent;

int taps_before(int axis, int gap) {
  return min((max(gap, 0) + p.dilations[axis] - 1) / p.dilations[axis], p.kernels[axis]);
}

/* The first input position of a window, the end of them, and the taps that an average counts. */
ivec3 reach_of(int axis, uint position) {
  const int start = int(position) * p.strides[axis] - p.pad_begins[axis];
  const int skipped = taps_before(axis, -start);
  const int reached = taps_before(axis, p.inputs[axis] - start);
  const int padded = taps_before(axis, p.inputs[axis] + p.pad_ends[axis] - start);
  return ivec3(start + skipped * p.dilations[axis], start + reached * p.dilations[axis],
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
  const uint row = pixel / uint(p.outputs[2]);
  const uint plane = row / uint(p.outputs[1]);
  const ivec3 across = reach_of(2, pixel % uint(p.outputs[2]));
  const ivec3 down = reach_of(1, row % uint(p.outputs[1]));
  const ivec3 deep = reach_of(0, plane % uint(p.outputs[0]));
  const int image = int(plane / uint(p.outputs[0])) * p.inputs[0] * p.inputs[1] * p.inputs[2];
  vec4 total = vec4(MODE == FER_POOLING_MAX ? -INFINITE : 0.0);
  int found = -1;
  for (int d = deep.x; d < deep.y; d += p.dilations[0]) {
    for (int h = down.x; h < down.y; h += p.dilations[1]) {
      for (int w = across.x; w < across.y; w += p.dilations[2]) {
        const int position = image + (d * p.inputs[1] + h) * p.inputs[2] + w;
        const uint at = uint(position) * p.channels + item % p.channels;
        const vec4 v = IS_FLOAT(TYPE(x)) ? load_item(x, at) : vec4(load_real(x, at));
        if (TYPE(indices) != 0u && (found < 0 || v.x > total.x)) {
          found = p.column_major != 0u ? image + (w * p.inputs[1] + h) * p.inputs[0] + d : position;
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
