/* Attention on any device, for heads of any size. In a block of keys, each invocation scores one
 * key for all the queries. Then LANES invocations serve each query, with QUADS_EACH quads of the
 * values each; wider values are shared out among groups. */
#include "include/attention.glsl"

#define QUERIES 8u
#define KEYS 128u
#define LANES (KEYS / QUERIES)
#define STAGED 32u

CONSTANT QUADS_EACH;
SHARED vec4 staged[QUERIES * STAGED];
SHARED float scores[QUERIES * (KEYS + 1u)];
SHARED float bests[KEYS];

void stage_queries(uint start, uint top, uint first) {
  for (uint slot = LOCAL_ID.x; slot < QUERIES * STAGED; slot += KEYS) {
    const uint chunk = first + slot % STAGED;
    if (chunk < p.depth) {
      staged[slot] = load4(q, start + min(top + slot / STAGED, p.queries - 1u) * p.q_strides[2] + chunk);
    }
  }
}

void main() {
  const uint quads = (p.width + 3u) / 4u;
  const uint spans = (quads + LANES * QUADS_EACH - 1u) / (LANES * QUADS_EACH);
  const uvec4 block = block_place(group_index() / spans, QUERIES);
  const uint batch = min(block.z, p.batches - 1u);
  const uint lane = LOCAL_ID.x % LANES;
  const uint row = LOCAL_ID.x / LANES;
  const uint own = row * (KEYS + 1u);
  const uint first_quad = group_index() % spans * LANES * QUADS_EACH + lane;
  const uint query = min(block.x + row, p.queries - 1u);
  const uint q_start = AT(p.q_strides, batch, block.y, 0u);
  const uint k_start = AT(p.k_strides, batch, key_head_of(block.y), 0u);
  const uint v_start = AT(p.v_strides, batch, key_head_of(block.y), 0u);
  const uint mask_row = AT(p.mask_strides, batch, block.y, query);
  const uint condition_row = AT(p.condition_strides, batch, block.y, query);
  const uvec2 range = visible_keys(batch, block.x, min(block.x + QUERIES, p.queries) - 1u);
  const uvec2 visible = visible_keys(batch, query, query);

  float best = LOWEST_FLOAT;
  float total = 0.0;
  vec4 sums[QUADS_EACH];
  UNROLL for (uint i = 0u; i < QUADS_EACH; i++) { sums[i] = vec4(0.0); }
  for (uint base = range.x; base < range.y; base += KEYS) {
    const uint key_start = k_start + min(base + LOCAL_ID.x, range.y - 1u) * p.k_strides[2];
    float products[QUERIES];
    UNROLL for (uint i = 0u; i < QUERIES; i++) { products[i] = 0.0; }
    for (uint first = 0u; first < p.depth; first += STAGED) {
      group_barrier();
      stage_queries(q_start, block.x, first);
      group_barrier();
      const uint chunks = min(p.depth - first, STAGED);
      for (uint chunk = 0u; chunk < chunks; chunk++) {
        const vec4 key = load4(k, key_start + first + chunk);
        UNROLL for (uint i = 0u; i < QUERIES; i++) {
          products[i] += dot(staged[i * STAGED + chunk], key);
        }
      }
    }
    group_barrier();
    UNROLL for (uint i = 0u; i < QUERIES; i++) { scores[i * (KEYS + 1u) + LOCAL_ID.x] = products[i]; }
    group_barrier();

    const float previous = best;
    float kept[QUERIES];
    UNROLL for (uint i = 0u; i < QUERIES; i++) {
      const uint key = base + lane + i * LANES;
      const float score =
          score_of(scores[own + key - base], mask_row, condition_row, min(key, p.keys - 1u));
      kept[i] = key >= visible.x && key < visible.y ? score : HIDDEN;
      best = max(best, kept[i]);
    }
    bests[LOCAL_ID.x] = best;
    group_barrier();
    UNROLL for (uint i = 0u; i < LANES; i++) { best = max(best, bests[row * LANES + i]); }
    UNROLL for (uint i = 0u; i < QUERIES; i++) {
      scores[own + lane + i * LANES] = weight_of(kept[i], best);
    }
    group_barrier();

    const float fading = weight_of(previous, best);
    total *= fading;
    UNROLL for (uint i = 0u; i < QUADS_EACH; i++) { sums[i] *= fading; }
    const uint count = min(range.y - base, KEYS);
    for (uint eight = 0u; eight < count; eight += 8u) {
      UNROLL for (uint key = 0u; key < 8u; key++) {
        const float weight = scores[own + eight + key];
        const uint start = v_start + (base + min(eight + key, count - 1u)) * p.v_strides[2];
        total += weight;
        UNROLL for (uint i = 0u; i < QUADS_EACH; i++) {
          sums[i] += weight * load4(v, start + min(first_quad + i * LANES, quads - 1u));
        }
      }
    }
  }
  UNROLL for (uint i = 0u; i < QUADS_EACH; i++) {
    store_answer(block, block.x + row, (first_quad + i * LANES) * 4u, sums[i] * share_of(total));
  }
}
