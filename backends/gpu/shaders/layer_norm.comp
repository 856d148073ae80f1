/* Normalises the rows of x + skip. The extent counts items. Each input repeats after its own number
 * of rows. */
#include "include/quads.glsl"
#include "include/team.glsl"

INPUT x;
INPUT skip;
INPUT scale;
INPUT bias;
OUTPUT y;
OUTPUT sum;
PARAMETER uint periods[4];
PARAMETER uint centred;
PARAMETER float epsilon;

vec4 element(uvec4 at) {
  return TYPE(skip) != 0u ? load_item(x, at.x) + load_item(skip, at.y) : load_item(x, at.x);
}

void main() {
  const uint row = team_lane();
  const uint end = row < p.lanes ? p.extent : 0u;
  const uvec4 periods = uvec4(p.periods[0], p.periods[1], p.periods[2], p.periods[3]);
  const uvec4 starts = (uvec4(row) % periods) * p.extent;
  const float share = 1.0 / float(p.extent * ITEM_WIDTH);
  float total = 0.0;
  for (uint item = team_member(); p.centred != 0u && item < end; item += p.members) {
    total += item_sum(element(starts + item));
  }
  const float mean = team_sum(total) * share;
  float squares = 0.0;
  for (uint item = team_member(); item < end; item += p.members) {
    const vec4 deviation = element(starts + item) - mean;
    squares += item_sum(deviation * deviation);
  }
  const float factor = inversesqrt(team_sum(squares) * share + p.epsilon);
  for (uint item = team_member(); item < end; item += p.members) {
    const vec4 value = element(starts + item);
    vec4 result = (value - mean) * factor * load_item(scale, starts.z + item);
    if (TYPE(bias) != 0u) {
      result += load_item(bias, starts.w + item);
    }
    if (TYPE(sum) != 0u) {
      store_item(sum, row * p.extent + item, value);
    }
    store_item(y, row * p.extent + item, result);
  }
}
