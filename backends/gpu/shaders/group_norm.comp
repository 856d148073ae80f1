/* GroupNormalization, with an activation. A group of `extent` items is cut into `pieces`, and a
 * team takes each. With several, one dispatch leaves their means and squared deviations in
 * `moments`, and a second joins those. An item never spans two groups. */
#include "include/activation.glsl"
#include "include/quads.glsl"
#include "include/team.glsl"

INPUT x;
INPUT scale;
INPUT bias;
OUTPUT y;
OUTPUT moments;
CONSTANT ACTIVATION;
PARAMETER uint measures;
PARAMETER uint applies;
PARAMETER uint pieces;
PARAMETER uint piece_length;
PARAMETER uint groups;
PARAMETER uint group_channels;
PARAMETER uint channels_last;
PARAMETER uint run_length; /* items of a pixel's group, or of a channel's plane */
PARAMETER float epsilon;
PARAMETER float alpha;
PARAMETER float beta;

uint address(uint group, uint item) {
  if (p.channels_last == 0u) {
    return group * p.extent + item;
  }
  const uint image_start = (group / p.groups) * p.groups * p.extent;
  const uint run = (item / p.run_length) * p.groups + group % p.groups;
  return image_start + run * p.run_length + item % p.run_length;
}

float piece_size(uint piece) {
  return float(min(p.piece_length, p.extent - piece * p.piece_length) * ITEM_WIDTH);
}

vec4 normalized(uint group, uint item, float mean, float factor) {
  const vec4 standard = (load_item(x, address(group, item)) - mean) * factor;
  const uint first_channel = (group % p.groups) * p.group_channels;
  if (p.channels_last != 0u) {
    const uint at = first_channel / ITEM_WIDTH + item % p.run_length;
    return standard * load_item(scale, at) + load_item(bias, at);
  }
  const uint channel = first_channel + item / p.run_length;
  return standard * load(scale, channel) + load(bias, channel);
}

/* This member's share of the group's sum; or given its mean, of its squared deviations. */
float share_of(uint group, uvec2 range, bool squares, float mean) {
  float total = 0.0;
  for (uint at = range.x + team_member(); at < range.y; at += p.members) {
    if (p.measures != 0u) {
      const vec4 deviation = load_item(x, address(group, at)) - mean;
      total += item_sum(squares ? deviation * deviation : deviation);
    } else {
      const uvec2 bits = load_words2(moments, group * p.pieces + at);
      const float deviation = uintBitsToFloat(bits.x) - mean;
      const float weighted = deviation * piece_size(at);
      total += squares ? weighted * deviation + uintBitsToFloat(bits.y) : weighted;
    }
  }
  return total;
}

void main() {
  const uint lane = team_lane();
  const uint group = lane / p.pieces;
  const uint begin = (lane % p.pieces) * p.piece_length;
  const uint end = lane < p.lanes ? min(begin + p.piece_length, p.extent) : 0u;
  const uvec2 range = p.measures != 0u ? uvec2(begin, end) : uvec2(0u, end > 0u ? p.pieces : 0u);
  const float size = p.applies != 0u ? float(p.extent * ITEM_WIDTH) : piece_size(lane % p.pieces);
  const float mean = team_sum(share_of(group, range, false, 0.0)) / size;
  const float squares = team_sum(share_of(group, range, true, mean));
  if (p.applies == 0u && end > 0u && team_member() == 0u) {
    store_words2(moments, lane, uvec2(floatBitsToUint(mean), floatBitsToUint(squares)));
  }
  const float factor = inversesqrt(squares / size + p.epsilon);
  for (uint item = begin + team_member(); p.applies != 0u && item < end; item += p.members) {
    const vec4 result = activate4(ACTIVATION, p.alpha, p.beta, normalized(group, item, mean, factor));
    store_item(y, address(group, item), result);
  }
}
