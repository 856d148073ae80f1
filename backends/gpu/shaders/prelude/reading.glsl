/* Repeated for every binding, with its name in place of BINDING. */

float BINDING_load(uint index) {
  if (IS_HALF(BINDING_type)) {
    return load_half(BINDING, index);
  }
  return uintBitsToFloat(load_word(BINDING, index));
}

vec4 BINDING_load4(uint index) {
  if (IS_HALF(BINDING_type)) {
    return load_halves4(BINDING, index);
  }
  return floats_of_bits(load_words4(BINDING, index));
}

uvec2 BINDING_load_bits(uint index) {
  if (HAS_8_BYTES(BINDING_type)) {
    return load_words2(BINDING, index);
  }
  if (HAS_4_BYTES(BINDING_type)) {
    return uvec2(load_word(BINDING, index), 0u);
  }
  if (HAS_1_BYTE(BINDING_type)) {
    return uvec2(load_byte(BINDING, index), 0u);
  }
  return uvec2(load_short(BINDING, index), 0u);
}
