/* Softmax and LogSoftmax. The extent counts items. */
#include "include/functions.glsl"
#include "include/quads.glsl"
#include "include/team.glsl"

INPUT x;
OUTPUT y;
CONSTANT LOGARITHM;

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
  /* A logarithm near zero needs the small terms apart from the ones. */
  float sum = 0.0;
  float peaks = 0.0;
  for (uint at = first; at < end; at += advance) {
    const vec4 shifted = load_item(x, at) - largest;
    const vec4 is_peak = LOGARITHM != 0u ? step(vec4(0.0), shifted) : vec4(0.0);
    sum += item_sum(exp(shifted) * (1.0 - is_peak));
    peaks += item_sum(is_peak);
  }
  sum = team_sum(sum);
  const float scale = LOGARITHM != 0u ? log_one_plus(sum + (team_sum(peaks) - 1.0)) : 1.0 / sum;
  for (uint at = first; at < end; at += advance) {
    const vec4 shifted = load_item(x, at) - largest;
    const vec4 result = LOGARITHM != 0u ? shifted - scale : exp(shifted) * scale;
    store_item(y, at, result);
  }
}
