/* ArgMax and ArgMin; or Hardmax, if `y` holds floats. A NaN counts as the extreme. */
#include "include/team.glsl"
#include "include/whole.glsl"

INPUT x;
OUTPUT y;
PARAMETER uint smallest;
PARAMETER uint prefers_last;

/* An unsigned number that is the greater, the more extreme the element is. */
uvec2 rank_of(uint index) {
  const uint flip = p.smallest != 0u ? 0xffffffffu : 0u;
  if (!IS_FLOAT(TYPE(x))) {
    return load_whole(x, index) ^ uvec2(0u, IS_SIGNED(TYPE(x)) ? 0x80000000u : 0u) ^ flip;
  }
  const float value = load(x, index);
  const uint bits = floatBitsToUint(value);
  const uint ordered = int(bits) < 0 ? 0u - bits : bits + 0x80000000u;
  return WHOLE(is_nan(value) ? 0xffffffffu : ordered ^ flip);
}

/* A candidate is a rank, then a number that breaks ties and is never zero. */
uvec3 better_of(uvec3 a, uvec3 b) {
  const bool loses = whole_equal(a.xy, b.xy) ? a.z < b.z : whole_less(uint(FER_UINT64), a.xy, b.xy);
  return loses ? b : a;
}

uint team_greatest(uint value) {
  uint greatest = value;
  for (uint bit = 1u; bit < p.members; bit *= 2u) {
    greatest = max(greatest, team_exchange(greatest, bit));
  }
  return greatest;
}

void main() {
  const uint lane = team_lane();
  const uint start = lane_start(lane);
  const uint end = lane < p.lanes ? p.extent : 0u;
  uvec3 best = uvec3(0u);
  for (uint position = team_member(); position < end; position += p.members) {
    const uint preference = p.prefers_last != 0u ? position + 1u : p.extent - position;
    best = better_of(best, uvec3(rank_of(start + position * p.inner), preference));
  }
  /* Word by word, among the members that are still level. */
  const uint high = IS_FLOAT(TYPE(x)) ? 0u : team_greatest(best.y);
  const uint low = team_greatest(best.y == high ? best.x : 0u);
  const uint chosen = team_greatest(best.y == high && best.x == low ? best.z : 0u);
  const uint found = p.prefers_last != 0u ? chosen - 1u : p.extent - chosen;
  if (IS_FLOAT(TYPE(y))) {
    for (uint position = team_member(); position < end; position += p.members) {
      store(y, start + position * p.inner, position == found ? 1.0 : 0.0);
    }
  } else if (lane < p.lanes && team_member() == 0u) {
    store_bits(y, lane, WHOLE(found));
  }
}
