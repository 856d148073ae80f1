/* One pass of a reduction: folds the middle axis of [outer, extent, inner] in `pieces` parts, into
 * [outer, pieces, inner]. Only the first pass squares or takes magnitudes, and only the last
 * finishes the totals. A float total is kept as its bits. */
#include "core/ops/math/reduce.h"
#include "include/arithmetic.glsl"
#include "include/team.glsl"
#include "include/whole.glsl"

INPUT x;
OUTPUT y;
PARAMETER uint kind;
PARAMETER uint pieces;
PARAMETER uint piece_length;
PARAMETER uint is_first;
PARAMETER uint is_last;
PARAMETER uint terms; /* in each result, over all passes */
PARAMETER uint identity[2];

#define SQUARES (p.kind == FER_REDUCE_L2 || p.kind == FER_REDUCE_SUM_SQUARE)

uvec2 term(uint index) {
  const bool maps = p.is_first != 0u;
  if (IS_FLOAT(TYPE(x))) {
    const float v = load(x, index);
    /* Dividing first keeps a finite mean from overflowing. */
    const float factor = SQUARES ? v : p.kind == FER_REDUCE_MEAN ? 1.0 / float(p.terms) : 1.0;
    return WHOLE(floatBitsToUint(!maps ? v : p.kind == FER_REDUCE_L1 ? fabs(v) : v * factor));
  }
  const uvec2 v = load_whole(x, index);
  const uvec2 mapped = SQUARES ? whole_multiply(v, v) : whole_magnitude(TYPE(x), v);
  return maps && (SQUARES || p.kind == FER_REDUCE_L1) ? mapped : v;
}

uvec2 combine(uvec2 a, uvec2 b) {
  const bool is_max = p.kind == FER_REDUCE_MAX;
  const bool is_extreme = is_max || p.kind == FER_REDUCE_MIN;
  if (IS_FLOAT(TYPE(x))) {
    const float u = uintBitsToFloat(a.x);
    const float v = uintBitsToFloat(b.x);
    const float extreme = is_max ? larger_of(u, v) : smaller_of(u, v);
    return WHOLE(floatBitsToUint(is_extreme ? extreme : p.kind == FER_REDUCE_PROD ? u * v : u + v));
  }
  if (is_extreme) {
    return whole_less(TYPE(x), a, b) == is_max ? b : a;
  }
  return p.kind == FER_REDUCE_PROD ? whole_multiply(a, b) : whole_add(a, b);
}

float finish(float total) {
  if (p.kind == FER_REDUCE_LOG_SUM) {
    return total < 0.0 ? NOT_A_NUMBER : total == 0.0 ? -INFINITE : log(total);
  }
  if (p.kind == FER_REDUCE_MEAN && p.terms == 0u) {
    return NOT_A_NUMBER;
  }
  return p.kind == FER_REDUCE_L2 ? sqrt(total) : total;
}

void write_total(uint lane, uvec2 total) {
  if (IS_FLOAT(TYPE(x))) {
    store(y, lane, p.is_last != 0u ? finish(uintBitsToFloat(total.x)) : uintBitsToFloat(total.x));
  } else if (p.is_last != 0u && p.kind == FER_REDUCE_MEAN) {
    store_bits(y, lane, whole_divide(TYPE(x), total, WHOLE(p.terms)).xy);
  } else {
    store_bits(y, lane, total);
  }
}

void main() {
  const uint lane = team_lane();
  const uint row = lane / p.inner;
  const uint start = (row / p.pieces) * p.extent * p.inner + lane % p.inner;
  const uint begin = (row % p.pieces) * p.piece_length;
  const uint end = lane < p.lanes ? min(begin + p.piece_length, p.extent) : 0u;
  uvec2 total = uvec2(p.identity[0], p.identity[1]);
  for (uint position = begin + team_member(); position < end; position += p.members) {
    total = combine(total, term(start + position * p.inner));
  }
  for (uint bit = 1u; bit < p.members; bit *= 2u) {
    const uint low = team_exchange(total.x, bit);
    total = combine(total, uvec2(low, IS_FLOAT(TYPE(x)) ? 0u : team_exchange(total.y, bit)));
  }
  if (lane < p.lanes && team_member() == 0u) {
    write_total(lane, total);
  }
}
