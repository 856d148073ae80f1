/* Lets one body serve single elements and vectors: without QUADS, only the first component counts.
 * Indices are in items. */

CONSTANT QUADS;

#define ITEM_WIDTH (QUADS != 0u ? 4u : 1u)
#define load_item(b, i) (QUADS != 0u ? load4(b, i) : vec4(load(b, i)))
#define store_item(b, i, value) \
  if (QUADS != 0u) {            \
    store4(b, i, value);        \
  } else {                      \
    store(b, i, (value).x);     \
  }

float item_sum(vec4 v) { return QUADS != 0u ? (v.x + v.y) + (v.z + v.w) : v.x; }
float item_largest(vec4 v) { return QUADS != 0u ? max(max(v.x, v.y), max(v.z, v.w)) : v.x; }
