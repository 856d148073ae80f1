/* Copies elements from the binding `x` to the binding `y`. Either they have one type, and bits are
 * kept; or they are floats of different widths. Offsets count elements. */

#define KEEPS_BITS (TYPE(x) == TYPE(y))

void move_one(uint to, uint from) {
  if (KEEPS_BITS) {
    store_bits(y, to, load_bits(x, from));
  } else {
    store(y, to, load(x, from));
  }
}

/* Both offsets are multiples of four. */
void move_four(uint to, uint from) {
  if (!KEEPS_BITS) {
    store4(y, to / 4u, load4(x, from / 4u));
  } else if (HAS_8_BYTES(TYPE(x))) {
    store_words4(y, to / 2u, load_words4(x, from / 2u));
    store_words4(y, to / 2u + 1u, load_words4(x, from / 2u + 1u));
  } else if (HAS_4_BYTES(TYPE(x))) {
    store_words4(y, to / 4u, load_words4(x, from / 4u));
  } else if (HAS_1_BYTE(TYPE(x))) {
    store_word(y, to / 4u, load_word(x, from / 4u));
  } else {
    store_words2(y, to / 4u, load_words2(x, from / 4u));
  }
}

void move(uint quads, uint to, uint from) {
  if (quads != 0u) {
    move_four(to, from);
  } else {
    move_one(to, from);
  }
}
