/* Softmax and LogSoftmax. The extent counts items. */
#include "include/quads.glsl"
#include "include/team.glsl"

INPUT x;
OUTPUT y;
PARAMETER uint logarithm;

void main() {
  const uint lane = team_lane();
  const uint first = lane_start(lane) + team_member() * p.inner;
  const uint end = lane < p.lanes ? lane_start(lane) + p.extent * p.inner : 0u;
  const uint advance = p.members * p.inner;
  float largest = -INFINITE;
  for (uint at = first; at < end; at += advance) {
    largest = max(largest, item_largest(load_item(x, at)));
  }
  largest = team_largest(largest);
  float sum = 0.0;
  for (uint at = first; at < end; at += advance) {
    sum += item_sum(exp(load_item(x, at) - largest));
  }
  sum = team_sum(sum);
  for (uint at = first; at < end; at += advance) {
    const vec4 shifted = load_item(x, at) - largest;
    const vec4 result = p.logarithm != 0u ? shifted - log(sum) : exp(shifted) * (1.0 / sum);
    store_item(y, at, result);
  }
}
