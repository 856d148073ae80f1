/* Attention in cooperative matrices. A subgroup takes MATRIX_ROWS queries, and keeps their sums in
 * registers. The group shares a block of keys and values, while the next travels from memory.
 *
 * How a matrix is spread over invocations is not known, so scores pass through the subgroup's slate.
 * There ROW_LANES invocations turn a row of them into weights, eight at a time. */
#include "include/attention.glsl"
#include "include/matrices.glsl"

CONSTANT SUBGROUPS;
CONSTANT BLOCK_KEYS;   /* at least twice MATRIX_COLUMNS, which is a multiple of 4 ROW_LANES */
CONSTANT KEY_CHUNKS;   /* even */
CONSTANT VALUE_CHUNKS; /* even; wider values are shared out among groups */
CONSTANT SHARED_QUADS;

#define QUERIES (SUBGROUPS * MATRIX_ROWS)
#define KEY_PITCH (KEY_CHUNKS + 1u)
#define VALUE_PITCH (VALUE_CHUNKS + 1u)
#define VALUES_AT (BLOCK_KEYS * KEY_PITCH)
#define LOADS(lines, chunks) (((lines) * (chunks) + GROUP_X - 1u) / GROUP_X)
#define QUERY_MATRICES (KEY_CHUNKS / MATRIX_CHUNKS)
#define SCORE_MATRICES (BLOCK_KEYS / MATRIX_COLUMNS)
#define SUM_MATRICES (VALUE_CHUNKS * 8u / MATRIX_COLUMNS)

/* A row of a slate holds products; and then weights as halves, and copies of its sums' factor. */
#define ROW_QUADS (BLOCK_KEYS / 4u)
#define SLATE_PITCH (ROW_QUADS + 1u)
#define FACTORS_AT (BLOCK_KEYS / 8u)
#define MATRIX_QUADS (MATRIX_COLUMNS / 4u)
#define LANES (GROUP_X / SUBGROUPS)
#define ROW_LANES (LANES / MATRIX_ROWS)
#define OWN_QUADS (ROW_QUADS / ROW_LANES)
#define OWN_QUAD(i) (((i) / 2u * ROW_LANES + row_lane) * 2u + (i) % 2u)
#define READS_MASKS (TYPE(mask) != 0u || TYPE(condition) != 0u)

/* All subgroups pass equally many of these, since lavapipe counts them as the group's. */
#define subgroup_barrier() \
  controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease)

/* A score may pass its row's `best` by this much before the sums are scaled down. */
#define SLACK 4.0

SHARED uvec4 operands[SHARED_QUADS]; /* the queries, and later keys and values */
SHARED uvec4 slates[QUERIES * SLATE_PITCH];

uvec4 block; /* with the first query of the subgroup */
uint slate;
uint own_query;
uint own_row; /* where it starts in `slates` */
uint row_lane;
uvec4 next_keys[LOADS(BLOCK_KEYS, KEY_CHUNKS)];
uvec4 next_values[LOADS(BLOCK_KEYS, VALUE_CHUNKS)];
LEFT_MATRIX queries[QUERY_MATRICES];
SUM_MATRIX sums[SUM_MATRICES];
vec4 scores[OWN_QUADS];
float best;
float total; /* of this invocation's weights */

/* The elements are those of `lines` rows of `chunks` each, and `extent` tells which exist. These
 * are not functions, since glslang miscopies an argument whose length is a specialisation constant. */
#define fetch(to, lines, chunks, b, start, stride, extent)                               \
  UNROLL for (uint i = 0u; i < LOADS(lines, chunks); i++) {                              \
    const uint line = (LOCAL_ID.x + i * GROUP_X) / (chunks);                             \
    const uint chunk = (LOCAL_ID.x + i * GROUP_X) % (chunks);                            \
    const bool exists = int(line) < int((extent).x) && chunk < (extent).y;               \
    to[i] = exists ? load_words4(b, (start) + line * (stride) + chunk) : uvec4(0u);      \
  }

#define share(fetched, lines, chunks, start)                                             \
  UNROLL for (uint i = 0u; i < LOADS(lines, chunks); i++) {                              \
    const uint slot = LOCAL_ID.x + i * GROUP_X;                                          \
    if ((lines) * (chunks) % GROUP_X == 0u || slot < (lines) * (chunks)) {               \
      operands[(start) + slot / (chunks) * ((chunks) + 1u) + slot % (chunks)] = fetched[i]; \
    }                                                                                    \
  }

void load_queries(uvec4 whole) {
  uvec4 fetched[LOADS(QUERIES, KEY_CHUNKS)];
  fetch(fetched, QUERIES, KEY_CHUNKS, q, AT(p.q_strides, whole.z, whole.y, whole.x), p.q_strides[2],
        uvec2(p.queries - whole.x, p.depth));
  share(fetched, QUERIES, KEY_CHUNKS, 0u);
  barrier();
  UNROLL for (uint i = 0u; i < QUERY_MATRICES; i++) {
    const uint start = gl_SubgroupID * MATRIX_ROWS * KEY_PITCH + i * MATRIX_CHUNKS;
    coopMatLoad(queries[i], operands, start, KEY_PITCH, BY_ROWS);
  }
}

void multiply_keys() {
  SUM_MATRIX products[SCORE_MATRICES];
  UNROLL for (uint j = 0u; j < SCORE_MATRICES; j++) { products[j] = SUM_MATRIX(0.0); }
  UNROLL for (uint i = 0u; i < QUERY_MATRICES; i++) {
    UNROLL for (uint j = 0u; j < SCORE_MATRICES; j++) {
      RIGHT_MATRIX keys;
      const uint start = j * MATRIX_COLUMNS * KEY_PITCH + i * MATRIX_CHUNKS;
      coopMatLoad(keys, operands, start, KEY_PITCH, BY_COLUMNS);
      products[j] = coopMatMulAdd(queries[i], keys, products[j]);
    }
  }
  UNROLL for (uint j = 0u; j < SCORE_MATRICES; j++) {
    coopMatStore(products[j], slates, slate + j * MATRIX_QUADS, SLATE_PITCH, BY_ROWS);
  }
  subgroup_barrier();
}

vec4 scores_at(uint at, uint query, uint key) {
  const vec4 products = uintBitsToFloat(slates[at]);
  const uint row = min(query, p.queries - 1u);
  const uint mask_row = AT(p.mask_strides, block.z, block.y, row);
  const uint condition_row = AT(p.condition_strides, block.z, block.y, row);
  const uvec4 keys = min(key + uvec4(0u, 1u, 2u, 3u), p.keys - 1u);
  return vec4(score_of(products.x, mask_row, condition_row, keys.x),
              score_of(products.y, mask_row, condition_row, keys.y),
              score_of(products.z, mask_row, condition_row, keys.z),
              score_of(products.w, mask_row, condition_row, keys.w));
}

/* Masks are read with neighbouring invocations along a row, which suits the cache. */
void score_in_slate(uint base) {
  UNROLL for (uint i = 0u; i < OWN_QUADS; i++) {
    const uint row = (gl_SubgroupInvocationID + i * LANES) / ROW_QUADS;
    const uint quad = (gl_SubgroupInvocationID + i * LANES) % ROW_QUADS;
    const uint at = slate + row * SLATE_PITCH + quad;
    slates[at] = floatBitsToUint(scores_at(at, block.x + row, base + quad * 4u));
  }
  subgroup_barrier();
}

void take_scores(uint base) {
  if (READS_MASKS) {
    score_in_slate(base);
  }
  UNROLL for (uint i = 0u; i < OWN_QUADS; i++) {
    const uint at = own_row + OWN_QUAD(i);
    scores[i] = READS_MASKS ? uintBitsToFloat(slates[at]) : scores_at(at, 0u, 0u);
  }
  subgroup_barrier();
}

void hide_unseen(uint base) {
  const uvec2 visible = visible_keys(block.z, own_query, own_query);
  const uvec4 count = uvec4(max(visible.x, visible.y) - visible.x);
  UNROLL for (uint i = 0u; i < OWN_QUADS; i++) {
    const uvec4 keys = base + OWN_QUAD(i) * 4u + uvec4(0u, 1u, 2u, 3u);
    scores[i] = mix(vec4(HIDDEN), scores[i], lessThan(keys - visible.x, count));
  }
}

float highest_in_row() {
  vec4 v = scores[0];
  UNROLL for (uint i = 1u; i < OWN_QUADS; i++) { v = max(v, scores[i]); }
  float highest = max(max(v.x, v.y), max(v.z, v.w));
  UNROLL for (uint gap = MATRIX_ROWS; gap < LANES; gap *= 2u) {
    highest = max(highest, subgroupShuffleXor(highest, gap));
  }
  return max(highest, best);
}

/* Returns whether the sums have to be scaled by the slate's factors. */
bool keep_up_with_best() {
  const float highest = highest_in_row();
  if (!subgroupAny(highest - best > SLACK)) {
    return false;
  }
  const float fading = weight_of(best, highest);
  UNROLL for (uint i = 0u; i < MATRIX_QUADS / ROW_LANES; i++) {
    slates[own_row + FACTORS_AT + i * ROW_LANES + row_lane] = uvec4(floatBitsToUint(fading));
  }
  total *= fading;
  best = highest;
  return true;
}

void write_weights() {
  vec4 sum = vec4(0.0);
  UNROLL for (uint i = 0u; i < OWN_QUADS; i += 2u) {
    const vec4 first = exp(scores[i] - best);
    const vec4 second = exp(scores[i + 1u] - best);
    sum += first + second;
    slates[own_row + OWN_QUAD(i) / 2u] = uvec4(pack_halves(first), pack_halves(second));
  }
  total += (sum.x + sum.y) + (sum.z + sum.w);
  subgroup_barrier();
}

void fade_sums() {
  SUM_MATRIX factors;
  coopMatLoad(factors, slates, slate + FACTORS_AT, SLATE_PITCH, BY_ROWS);
  UNROLL for (uint j = 0u; j < SUM_MATRICES; j++) { sums[j] = sums[j] * factors; }
}

void multiply_values() {
  UNROLL for (uint key = 0u; key < BLOCK_KEYS; key += MATRIX_DEPTH) {
    LEFT_MATRIX weights;
    coopMatLoad(weights, slates, slate + key / 8u, SLATE_PITCH, BY_ROWS);
    UNROLL for (uint j = 0u; j < SUM_MATRICES; j++) {
      RIGHT_MATRIX values;
      const uint start = VALUES_AT + key * VALUE_PITCH + j * (MATRIX_COLUMNS / 8u);
      coopMatLoad(values, operands, start, VALUE_PITCH, BY_ROWS);
      sums[j] = coopMatMulAdd(weights, values, sums[j]);
    }
  }
}

/* An index that is not constant would have the sums kept in memory throughout. */
void write_sums(uint wanted) {
  UNROLL for (uint j = 0u; j < SUM_MATRICES; j++) {
    if (j == wanted) {
      coopMatStore(sums[j], slates, slate, SLATE_PITCH, BY_ROWS);
    }
  }
}

void finish(uint first_column) {
  UNROLL for (uint gap = MATRIX_ROWS; gap < LANES; gap *= 2u) {
    total += subgroupShuffleXor(total, gap);
  }
  const float portion = share_of(total);
  for (uint j = 0u; j < SUM_MATRICES; j++) {
    subgroup_barrier();
    write_sums(j);
    subgroup_barrier();
    UNROLL for (uint i = 0u; i < MATRIX_QUADS / ROW_LANES; i++) {
      const uint quad = i * ROW_LANES + row_lane;
      store_answer(block, own_query, first_column + j * MATRIX_COLUMNS + quad * 4u,
                   uintBitsToFloat(slates[own_row + quad]) * portion);
    }
  }
}

void fetch_block(uint base, uint end, uint first_chunk) {
  const uint head = key_head_of(block.y);
  fetch(next_keys, BLOCK_KEYS, KEY_CHUNKS, k, AT(p.k_strides, block.z, head, base), p.k_strides[2],
        uvec2(end - base, p.depth));
  fetch(next_values, BLOCK_KEYS, VALUE_CHUNKS, v, AT(p.v_strides, block.z, head, base) + first_chunk,
        p.v_strides[2], uvec2(end - base, (p.width + 7u) / 8u - first_chunk));
}

void main() {
  const uint spans = (p.width + VALUE_CHUNKS * 8u - 1u) / (VALUE_CHUNKS * 8u);
  const uvec4 whole = block_place(group_index() / spans, QUERIES);
  if (whole.z >= p.batches) {
    return;
  }
  block = whole + uvec4(gl_SubgroupID * MATRIX_ROWS, 0u, 0u, 0u);
  slate = gl_SubgroupID * MATRIX_ROWS * SLATE_PITCH;
  own_query = block.x + gl_SubgroupInvocationID % MATRIX_ROWS;
  own_row = slate + gl_SubgroupInvocationID % MATRIX_ROWS * SLATE_PITCH;
  row_lane = gl_SubgroupInvocationID / MATRIX_ROWS;
  const uint first_chunk = group_index() % spans * VALUE_CHUNKS;
  const uvec2 range = visible_keys(whole.z, whole.x, min(whole.x + QUERIES, p.queries) - 1u);
  const uvec2 seen_by_all = visible_keys(block.z, block.x + MATRIX_ROWS - 1u, block.x);
  fetch_block(range.x, range.y, first_chunk);
  load_queries(whole);
  best = LOWEST_FLOAT;
  total = 0.0;
  UNROLL for (uint j = 0u; j < SUM_MATRICES; j++) { sums[j] = SUM_MATRIX(0.0); }
  [[dont_unroll]] for (uint base = range.x; base < range.y; base += BLOCK_KEYS) {
    barrier();
    share(next_keys, BLOCK_KEYS, KEY_CHUNKS, 0u);
    share(next_values, BLOCK_KEYS, VALUE_CHUNKS, VALUES_AT);
    barrier();
    fetch_block(base + BLOCK_KEYS, range.y, first_chunk);
    multiply_keys();
    take_scores(base);
    if (base < seen_by_all.x || base + BLOCK_KEYS > seen_by_all.y) {
      hide_unseen(base);
    }
    const bool fades = keep_up_with_best();
    write_weights();
    if (fades) {
      fade_sums();
    }
    multiply_values();
  }
  finish(first_chunk * 8u);
}
