/* Weights of 4 or 8 bits in `b`, which stand for (level - offset) * factor. They are read in
 * eights, and BLOCK of those along one tap share a factor and an offset; with 0, a whole column. */
CONSTANT BLOCK;

#define NIBBLES (ONLY(FER_INT4) | ONLY(FER_UINT4))
#define HAS_NIBBLES IS_AMONG(TYPE(b), NIBBLES)
#define HAS_LEVELS IS_AMONG(TYPE(b), NIBBLES | ONLY(FER_INT8) | ONLY(FER_UINT8))
#define HAS_SIGNS IS_AMONG(TYPE(b), ONLY(FER_INT4) | ONLY(FER_INT8))

/* `depths` are those of a column and of a tap, in eights. */
uint block_of(uint column, uint eight, uvec2 depths, bool has_taps) {
  if (BLOCK == 0u) {
    return column;
  }
  const uint size = max(BLOCK, 1u);
  const uint line = has_taps ? (column * depths.x + eight) / depths.y : column;
  const uint within = column * depths.x + eight - line * depths.y;
  return line * ((depths.y + size - 1u) / size) + within / size;
}

/* Two words of levels, and the bits of their factor and offset. Zeros stand for zeros. */
uvec4 load_levels(uint column, uint eight, uvec2 depths, bool has_taps) {
  const uint index = column * depths.x + eight;
  const uint block = block_of(column, eight, depths, has_taps);
  const uvec2 words = HAS_NIBBLES ? uvec2(load_word(b, index), 0u) : load_words2(b, index);
  const float offset = TYPE(offsets) != 0u ? load(offsets, block) : 0.0;
  return uvec4(words, floatBitsToUint(load(factors, block)), floatBitsToUint(offset));
}

float factor_of(uvec4 levels) { return uintBitsToFloat(levels.z); }

/* The first or the second four of those levels, less their offset. Converting integers is slow, so
 * they become the low bits of 2^23. */
vec4 centred_levels(uvec4 levels, uint quad) {
  const uint bits = HAS_NIBBLES ? 4u : 8u;
  const uint middle = HAS_SIGNS ? 1u << (bits - 1u) : 0u;
  const uint word = HAS_NIBBLES ? levels.x >> (quad * 16u) : quad == 0u ? levels.x : levels.y;
  const uint raised = word ^ (middle * (HAS_NIBBLES ? 0x1111u : 0x01010101u));
  const uvec4 fields = (uvec4(raised) >> (uvec4(0u, 1u, 2u, 3u) * bits)) & ((1u << bits) - 1u);
  precise vec4 whole = floats_of_bits(fields | 0x4b000000u) - (8388608.0 + float(middle));
  return TYPE(offsets) != 0u ? whole - uintBitsToFloat(levels.w) : whole;
}

vec4 weights_of(uvec4 levels, uint quad) { return centred_levels(levels, quad) * factor_of(levels); }
