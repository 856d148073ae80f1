/* Either conversion of core/ops/picture.h, by the type of `x`. Each invocation takes one pixel. */
INPUT x;
OUTPUT y;
PARAMETER uint source_size[2];
PARAMETER uint target_size[2];
PARAMETER uint channels;
PARAMETER uint channel_step;
PARAMETER uint pixel_step;
PARAMETER uint channel_of_byte[3];
PARAMETER float byte_weights[9];
PARAMETER float mean[3];
PARAMETER float scale[3];

/* The two source positions around a target's centre, and the bits of the second one's share. */
uvec3 tap_at(uint position, uint source, uint target) {
  const uint scaled = max((2u * position + 1u) * source, target) - target;
  const uint first = scaled / (2u * target);
  const float share = float(scaled % (2u * target)) / float(2u * target);
  return uvec3(first, min(first + 1u, source - 1u), floatBitsToUint(share));
}

vec3 blend(vec3 first, vec3 second, uint share_bits) {
  const float share = uintBitsToFloat(share_bits);
  if (share_bits == 0u) {
    return first;
  }
  return first * (1.0 - share) + second * share;
}

/* In the order of the picture's bytes. */
vec3 colour_at(uint row, uint column) {
  const uint pixel = row * p.source_size[1] + column;
  if (TYPE(x) == FER_UINT8) {
    const uint bytes = load_word(x, pixel);
    return vec3(float(bytes & 255u), float((bytes >> 8u) & 255u), float((bytes >> 16u) & 255u));
  }
  const uint start = pixel * p.pixel_step;
  return vec3(load(x, start + p.channel_of_byte[0] * p.channel_step),
              load(x, start + p.channel_of_byte[1] * p.channel_step),
              load(x, start + p.channel_of_byte[2] * p.channel_step));
}

vec3 colour_between(uint row, uvec3 columns) {
  return blend(colour_at(row, columns.x), colour_at(row, columns.y), columns.z);
}

uint nearest_byte(float value, uint channel) {
  const float restored = value / p.scale[channel] + p.mean[channel];
  return is_nan(value) ? 0u : uint(clamp(restored, 0.0, 255.0) + 0.5);
}

void main() {
  const uint pixel = item_index();
  const uint width = p.target_size[1];
  if (pixel >= p.target_size[0] * width) {
    return;
  }
  const uvec3 rows = tap_at(pixel / width, p.source_size[0], p.target_size[0]);
  const uvec3 columns = tap_at(pixel % width, p.source_size[1], width);
  const vec3 colour =
      blend(colour_between(rows.x, columns), colour_between(rows.y, columns), rows.z);
  if (TYPE(x) != FER_UINT8) {
    store_word(y, pixel,
               nearest_byte(colour.x, p.channel_of_byte[0]) |
                   (nearest_byte(colour.y, p.channel_of_byte[1]) << 8u) |
                   (nearest_byte(colour.z, p.channel_of_byte[2]) << 16u) | 0xff000000u);
    return;
  }
  for (uint channel = 0u; channel < p.channels; channel++) {
    const float value = colour.x * p.byte_weights[3u * channel] +
                        colour.y * p.byte_weights[3u * channel + 1u] +
                        colour.z * p.byte_weights[3u * channel + 2u];
    store(y, pixel * p.pixel_step + channel * p.channel_step,
          (value - p.mean[channel]) * p.scale[channel]);
  }
}
