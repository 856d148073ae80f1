/* Attention in cooperative matrices, whose layout in registers is not known, so that all else goes
 * through shared memory. LANES neighbouring invocations serve each query. */
#include "include/attention.glsl"
#include "include/matrices.glsl"

#define QUERIES 32u
#define KEYS 64u
#define LANES 4u
#define THREADS (QUERIES * LANES)

CONSTANT CHUNKS; /* hold the wider of a key and a value; even */
CONSTANT SUBGROUPS;

#define PITCH (CHUNKS + 1u)
#define SUM_PITCH ((2u * CHUNKS > KEYS / 4u ? 2u * CHUNKS : KEYS / 4u) + 1u)
#define WEIGHT_PITCH (KEYS / 8u + 1u)
#define LOADS (KEYS * CHUNKS / THREADS)
#define QUADS_EACH (2u * CHUNKS / LANES)
#define KEY_QUADS (KEYS / 4u / LANES)
#define MATRICES_DOWN (QUERIES / MATRIX_ROWS)

/* The queries, the weights, and a block of keys or of values. */
#define WEIGHTS_AT (QUERIES * PITCH)
#define BLOCK_AT (WEIGHTS_AT + QUERIES * WEIGHT_PITCH)
SHARED uvec4 operands[BLOCK_AT + KEYS * PITCH];
SHARED vec4 results[QUERIES * SUM_PITCH];

uint thread;
uvec4 next_keys[LOADS];
uvec4 next_values[LOADS];
float best = 0.0;
float total = 0.0;

#define fetch(to, b, start, stride, rows, chunks)                                              \
  UNROLL for (uint i = 0u; i < LOADS; i++) {                                                   \
    const uint line = (thread + i * THREADS) / CHUNKS;                                         \
    const uint chunk = (thread + i * THREADS) % CHUNKS;                                        \
    const bool exists = int(line) < int(rows) && chunk < (chunks);                             \
    to[i] = exists ? load_words4(b, (start) + line * (stride) + chunk) : uvec4(0u);            \
  }

/* Not a function: glslang miscopies an argument whose length is a specialisation constant. */
#define share(fetched, start, rows)                                                            \
  UNROLL for (uint i = 0u; i < LOADS; i++) {                                                   \
    const uint slot = thread + i * THREADS;                                                    \
    if (slot < (rows) * CHUNKS) {                                                              \
      operands[(start) + slot / CHUNKS * PITCH + slot % CHUNKS] = fetched[i];                  \
    }                                                                                          \
  }

void multiply_keys() {
  for (uint index = gl_SubgroupID; index < MATRICES_DOWN * KEYS / MATRIX_COLUMNS; index += SUBGROUPS) {
    const uint row = index % MATRICES_DOWN * MATRIX_ROWS;
    const uint key = index / MATRICES_DOWN * MATRIX_COLUMNS;
    SUM_MATRIX sum = SUM_MATRIX(0.0);
    UNROLL for (uint chunk = 0u; chunk < CHUNKS; chunk += MATRIX_CHUNKS) {
      LEFT_MATRIX left;
      RIGHT_MATRIX right;
      coopMatLoad(left, operands, row * PITCH + chunk, PITCH, BY_ROWS);
      coopMatLoad(right, operands, BLOCK_AT + key * PITCH + chunk, PITCH, BY_COLUMNS);
      sum = coopMatMulAdd(left, right, sum);
    }
    coopMatStore(sum, results, row * SUM_PITCH + key / 4u, SUM_PITCH, BY_ROWS);
  }
}

void multiply_values() {
  const uint count = MATRICES_DOWN * CHUNKS * 8u / MATRIX_COLUMNS;
  for (uint index = gl_SubgroupID; index < count; index += SUBGROUPS) {
    const uint row = index % MATRICES_DOWN * MATRIX_ROWS;
    const uint column = index / MATRICES_DOWN * MATRIX_COLUMNS;
    SUM_MATRIX sum = SUM_MATRIX(0.0);
    UNROLL for (uint key = 0u; key < KEYS; key += MATRIX_DEPTH) {
      LEFT_MATRIX left;
      RIGHT_MATRIX right;
      coopMatLoad(left, operands, WEIGHTS_AT + row * WEIGHT_PITCH + key / 8u, WEIGHT_PITCH, BY_ROWS);
      coopMatLoad(right, operands, BLOCK_AT + key * PITCH + column / 8u, PITCH, BY_ROWS);
      sum = coopMatMulAdd(left, right, sum);
    }
    coopMatStore(sum, results, row * SUM_PITCH + column / 4u, SUM_PITCH, BY_ROWS);
  }
}

/* Turns this invocation's products into weights, and gives the factor for all earlier ones. */
float weigh(uint row, uint lane, float biases[KEY_QUADS * 4u], bool filled[KEY_QUADS * 4u]) {
  const float previous = best;
  vec4 scores[KEY_QUADS];
  UNROLL for (uint i = 0u; i < KEY_QUADS; i++) {
    const vec4 products = results[row * SUM_PITCH + lane * KEY_QUADS + i];
    UNROLL for (uint j = 0u; j < 4u; j++) {
      scores[i][j] = score_of(products[j], filled[i * 4u + j], biases[i * 4u + j]);
      best = max(best, scores[i][j]);
    }
  }
  best = max(best, subgroupShuffleXor(best, 1u));
  best = max(best, subgroupShuffleXor(best, 2u));
  const float fading = weight_of(previous, best);
  total *= fading;
  UNROLL for (uint i = 0u; i < KEY_QUADS; i++) {
    UNROLL for (uint j = 0u; j < 4u; j++) {
      scores[i][j] = weight_of(scores[i][j], best);
      total += scores[i][j];
    }
  }
  UNROLL for (uint i = 0u; i < KEY_QUADS; i += 2u) {
    operands[WEIGHTS_AT + row * WEIGHT_PITCH + (lane * KEY_QUADS + i) / 2u] =
        uvec4(pack_halves(scores[i]), pack_halves(scores[i + 1u]));
  }
  return fading;
}

void main() {
  const uvec4 block = block_place(group_index(), QUERIES);
  if (block.z >= p.batches) {
    return;
  }
  thread = gl_SubgroupID * (THREADS / SUBGROUPS) + gl_SubgroupInvocationID;
  const uint row = thread / LANES;
  const uint lane = thread % LANES;
  const uint query = min(block.x + row, p.queries - 1u);
  const uint k_start = AT(p.k_strides, block.z, key_head_of(block.y), 0u);
  const uint v_start = AT(p.v_strides, block.z, key_head_of(block.y), 0u);
  const uint mask_row = AT(p.mask_strides, block.z, block.y, query);
  const uint condition_row = AT(p.condition_strides, block.z, block.y, query);
  const uint rows = min(QUERIES, p.queries - block.x);
  const uvec2 range = visible_keys(block.z, block.x, block.x + rows - 1u);
  const uvec2 visible = visible_keys(block.z, query, query);

  fetch(next_values, q, AT(p.q_strides, block.z, block.y, block.x), p.q_strides[2], rows, p.depth);
  fetch(next_keys, k, k_start + range.x * p.k_strides[2], p.k_strides[2], range.y - range.x, p.depth);
  share(next_values, 0u, QUERIES);
  best = LOWEST_FLOAT;
  vec4 sums[QUADS_EACH];
  UNROLL for (uint i = 0u; i < QUADS_EACH; i++) { sums[i] = vec4(0.0); }
  for (uint base = range.x; base < range.y; base += KEYS) {
    share(next_keys, BLOCK_AT, KEYS);
    fetch(next_values, v, v_start + base * p.v_strides[2], p.v_strides[2], range.y - base, (p.width + 7u) / 8u);
    fetch(next_keys, k, k_start + (base + KEYS) * p.k_strides[2], p.k_strides[2], range.y - base - KEYS, p.depth);
    float biases[KEY_QUADS * 4u];
    bool filled[KEY_QUADS * 4u];
    UNROLL for (uint i = 0u; i < KEY_QUADS * 4u; i++) {
      biases[i] = bias_of(mask_row, visible, base + lane * KEY_QUADS * 4u + i);
      filled[i] = is_filled(condition_row, base + lane * KEY_QUADS * 4u + i);
    }
    barrier();
    multiply_keys();
    barrier();
    const float fading = weigh(row, lane, biases, filled);
    share(next_values, BLOCK_AT, KEYS);
    barrier();
    multiply_values();
    barrier();
    UNROLL for (uint i = 0u; i < QUADS_EACH; i++) {
      sums[i] = sums[i] * fading + results[row * SUM_PITCH + lane + i * LANES];
    }
  }
  total += subgroupShuffleXor(total, 1u);
  total += subgroupShuffleXor(total, 2u);
  UNROLL for (uint i = 0u; i < QUADS_EACH; i++) {
    store_answer(block, block.x + row, (lane + i * LANES) * 4u, sums[i], total);
  }
}
