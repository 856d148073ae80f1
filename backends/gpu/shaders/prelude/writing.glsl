/* Repeated for every output, with its name in place of BINDING. */

void BINDING_store(uint index, float value) {
  if (IS_HALF(BINDING_type)) {
    const float fitted = BINDING_type == FER_HALVED ? saturate_half(value) : value;
    store_half(BINDING, index, fitted);
  } else {
    store_word(BINDING, index, floatBitsToUint(value));
  }
}

void BINDING_store4(uint index, vec4 value) {
  if (IS_HALF(BINDING_type)) {
    const vec4 fitted = BINDING_type == FER_HALVED ? saturate_halves(value) : value;
    store_halves4(BINDING, index, fitted);
  } else {
    store_words4(BINDING, index, bits_of_floats(value));
  }
}

void BINDING_store_bits(uint index, uvec2 bits) {
  if (HAS_8_BYTES(BINDING_type)) {
    store_words2(BINDING, index, bits);
  } else if (HAS_4_BYTES(BINDING_type)) {
    store_word(BINDING, index, bits.x);
  } else if (HAS_1_BYTE(BINDING_type)) {
    store_byte(BINDING, index, bits.x);
  } else {
    store_short(BINDING, index, bits.x);
  }
}
