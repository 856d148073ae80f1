/* The end of a product or a convolution: activation(scale * sum + bias + residual), for up to four
 * neighbouring channels. `index` counts elements of the result, and `count` channels are left. */
#include "include/activation.glsl"

INPUT bias;
INPUT residual;
OUTPUT y;
CONSTANT KIND;
CONSTANT WHOLE_QUADS;
PARAMETER float alpha;
PARAMETER float beta;
PARAMETER float scale;
PARAMETER float residual_scale;

#define load_up_to(b, i, count)                                      \
  (WHOLE_QUADS != 0u ? load4(b, (i) / 4u)                            \
                     : vec4(load(b, i), load(b, (i) + min(1u, (count) - 1u)), \
                            load(b, (i) + min(2u, (count) - 1u)),    \
                            load(b, (i) + min(3u, (count) - 1u))))

vec4 addend_at(uint index, uint channel, uint count) {
  vec4 addend = vec4(0.0);
  if (TYPE(bias) != 0u) {
    addend = load_up_to(bias, channel, count);
  }
  if (TYPE(residual) != 0u) {
    addend += p.residual_scale * load_up_to(residual, index, count);
  }
  return addend;
}

void store_result(uint index, uint count, vec4 sum, vec4 addend) {
  const vec4 result = activate4(KIND, p.alpha, p.beta, p.scale * sum + addend);
  if (WHOLE_QUADS != 0u) {
    store4(y, index / 4u, result);
    return;
  }
  for (uint lane = 0u; lane < min(count, 4u); lane++) {
    store(y, index + lane, component(result, lane));
  }
}

void finish(uint index, uint channel, uint count, vec4 sum) {
  store_result(index, count, sum, addend_at(index, channel, count));
}
