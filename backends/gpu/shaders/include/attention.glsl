/* What the attention kernels share. Strides are for batch, head and row; those of `q`, `k` and `v`
 * count chunks, the elements of one load. A group takes a block of queries of one head, and goes
 * through the keys in blocks, with a running maximum and sum in place of a matrix of scores. */
#include "include/functions.glsl"

INPUT q;
INPUT k;
INPUT v;
INPUT mask;
INPUT condition;
INPUT lengths;
OUTPUT y;
CONSTANT WHOLE_QUADS;
CONSTANT CAPPED;
CONSTANT INVERTED; /* the condition is true where a score is filled */
CONSTANT GUARDED;  /* a query that sees no key gets zeros, not NaN */
PARAMETER uint batches;
PARAMETER uint heads;
PARAMETER uint key_heads;
PARAMETER uint queries;
PARAMETER uint keys;
PARAMETER uint depth; /* in chunks */
PARAMETER uint width; /* of a value, in elements */
PARAMETER uint q_strides[3];
PARAMETER uint k_strides[3];
PARAMETER uint v_strides[3];
PARAMETER uint y_strides[3];
PARAMETER uint mask_strides[4];
PARAMETER uint condition_strides[4];
PARAMETER int before; /* query i sees the keys from i - before to i + after */
PARAMETER int after;
PARAMETER float scale;
PARAMETER float softcap;
PARAMETER float fill;

#define HIDDEN (-INFINITE)
#define LOWEST_HALF (-65504.0)
#define LOWEST_FLOAT uintBitsToFloat(0xff7fffffu)
#define AT(strides, batch, head, row) ((batch) * strides[0] + (head) * strides[1] + (row) * strides[2])

/* The first query, the head and the batch of a group; the batch may be past the last. */
uvec4 block_place(uint index, uint block_queries) {
  const uint blocks = (p.queries + block_queries - 1u) / block_queries;
  const uint layer = index / blocks;
  const uint batch = layer / p.heads;
  return uvec4((index - layer * blocks) * block_queries, layer - batch * p.heads, batch, 0u);
}

uint key_head_of(uint head) { return head / (p.heads / p.key_heads); }

/* Far enough from the ends of an int that windows can be added. */
int length_of(uint batch) {
  const uvec2 bits = load_bits(lengths, batch);
  const int far = 1 << 29;
  const bool is_small = bits.y == (int(bits.x) < 0 ? 0xffffffffu : 0u);
  return is_small ? clamp(int(bits.x), -far, far) : (int(bits.y) < 0 ? -far : far);
}

/* The first key that `first` sees, and the one after the last that `last` sees. */
uvec2 visible_keys(uint batch, uint first, uint last) {
  int end = int(p.keys);
  int offset = 0;
  if (TYPE(lengths) != 0u) {
    const int given = length_of(batch);
    end = min(end, given);
    offset = given - int(p.queries);
  }
  end = min(end, int(last) + offset + p.after + 1);
  const int begin = int(first) + offset - p.before;
  return uvec2(uint(max(begin, 0)), uint(max(end, 0)));
}

float bias_at(uint index) {
  if (TYPE(mask) == FER_BOOL) {
    return load_bits(mask, index).x != 0u ? 0.0 : HIDDEN;
  }
  /* Masks hide with the lowest float, which absorbs a score. Halves must keep that effect. */
  const float bias = load(mask, index);
  return IS_HALF(TYPE(mask)) && bias == LOWEST_HALF ? LOWEST_FLOAT : bias;
}

/* The key must exist. */
float score_of(float product, uint mask_row, uint condition_row, uint key) {
  float score = product * p.scale;
  if (TYPE(condition) != 0u) {
    const bool holds = load_bits(condition, condition_row + key * p.condition_strides[3]).x != 0u;
    score = holds == (INVERTED != 0u) ? p.fill : score;
  }
  if (CAPPED != 0u) {
    score = p.softcap * hyperbolic_tangent(score / p.softcap);
  }
  if (TYPE(mask) == 0u) {
    return score;
  }
  const float bias = bias_at(mask_row + key * p.mask_strides[3]);
  return floatBitsToUint(bias) == floatBitsToUint(HIDDEN) ? HIDDEN : score + bias;
}

/* The best score so far starts at LOWEST_FLOAT, so a hidden one always has no weight. */
float weight_of(float score, float best) { return exp(score - best); }

float share_of(float total) { return total != 0.0 ? 1.0 / total : GUARDED != 0u ? 0.0 : NOT_A_NUMBER; }

void store_answer(uvec4 block, uint query, uint column, vec4 answer) {
  if (query >= p.queries || column >= p.width || block.z >= p.batches) {
    return;
  }
  const uint index = AT(p.y_strides, block.z, block.y, query) + column;
  if (WHOLE_QUADS != 0u) {
    store4(y, index / 4u, answer);
    return;
  }
  for (uint lane = 0u; lane < min(p.width - column, 4u); lane++) {
    store(y, index + lane, component(answer, lane));
  }
}
