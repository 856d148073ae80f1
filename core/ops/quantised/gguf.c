/* Each decoder gives one element of a block. The numbers are byte offsets of the block's fields,
 * and products are taken in the order that ONNX's specification of the formats gives. */
#include "core/ops/quantised/gguf.h"

#include <math.h>
#include <string.h>

#include "core/graph/narrow_float.h"
#include "core/ops/quantised/gguf_codebooks.h"

static const int8_t nonlinear_levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                          1,    13,   25,  38,  53,  69,  89,  113};
static const int8_t doubled_fp4_levels[] = {0, 1,  2,  3,  4,  6,  8,  12,
                                            0, -1, -2, -3, -4, -6, -8, -12};

static uint32_t word_at(const uint8_t* bytes) { return bytes[0] | ((uint32_t)bytes[1] << 8); }
static uint32_t long_at(const uint8_t* bytes) {
  return word_at(bytes) | (word_at(bytes + 2) << 16);
}
static float half_at(const uint8_t* bytes) {
  return fer_narrow_float_decode(FER_FLOAT16, word_at(bytes));
}

/* Runs of `run` bytes hold `run` elements in their lowest `bits`, the next `run` above, and so on.
 */
static int field(const uint8_t* bytes, int bits, int run, int index) {
  const int planes = 8 / bits;
  const uint8_t byte = bytes[(index / (run * planes) * run) + (index % run)];
  return (byte >> (index / run % planes * bits)) & ((1 << bits) - 1);
}

static int five_bits(const uint8_t* bytes, int index) {
  return field(bytes + 4, 4, 16, index) | (field(bytes, 1, 1, index) << 4);
}

static float q1_0(const uint8_t* block, int index) {
  return field(block + 2, 1, 1, index) != 0 ? half_at(block) : -half_at(block);
}

static float q2_0(const uint8_t* block, int index) {
  return half_at(block) * (float)(field(block + 2, 2, 1, index) - 1);
}

static float q4_0(const uint8_t* block, int index) {
  return half_at(block) * (float)(field(block + 2, 4, 16, index) - 8);
}

static float q4_1(const uint8_t* block, int index) {
  return (half_at(block) * (float)field(block + 4, 4, 16, index)) + half_at(block + 2);
}

static float q5_0(const uint8_t* block, int index) {
  return half_at(block) * (float)(five_bits(block + 2, index) - 16);
}

static float q5_1(const uint8_t* block, int index) {
  return (half_at(block) * (float)five_bits(block + 4, index)) + half_at(block + 2);
}

static float q8_0(const uint8_t* block, int index) {
  return half_at(block) * (float)(int8_t)block[2 + index];
}
static float q8_1(const uint8_t* block, int index) {
  return half_at(block) * (float)(int8_t)block[4 + index];
}

static float q2_k(const uint8_t* block, int index) {
  const uint8_t both = block[index / 16];
  return (half_at(block + 80) * (float)(both & 15) * (float)field(block + 16, 2, 32, index)) -
         (half_at(block + 82) * (float)(both >> 4));
}

static float q3_k(const uint8_t* block, int index) {
  const int group = index / 16;
  const int scale = (field(block + 96, 4, 8, group) | (field(block + 104, 2, 4, group) << 4)) - 32;
  const int level = field(block + 32, 2, 32, index) + (4 * field(block, 1, 32, index)) - 4;
  return half_at(block + 108) * (float)scale * (float)level;
}

/* Q4_K and Q5_K have a scale and a minimum of six bits for each 32 elements. */
static float scale_and_lower(const uint8_t* block, int index, int level) {
  const int group = index / 32;
  const uint8_t* bytes = block + 4 + (group % 4);
  const int scale = group < 4 ? bytes[0] & 63 : (bytes[8] & 15) | (bytes[0] >> 6 << 4);
  const int minimum = group < 4 ? bytes[4] & 63 : (bytes[8] >> 4) | (bytes[4] >> 6 << 4);
  return (half_at(block) * (float)scale * (float)level) - (half_at(block + 2) * (float)minimum);
}

static float q4_k(const uint8_t* block, int index) {
  return scale_and_lower(block, index, field(block + 16, 4, 32, index));
}

static float q5_k(const uint8_t* block, int index) {
  return scale_and_lower(block, index,
                         field(block + 48, 4, 32, index) | (field(block + 16, 1, 32, index) << 4));
}

static float q6_k(const uint8_t* block, int index) {
  const int level = (field(block, 4, 64, index) | (field(block + 128, 2, 32, index) << 4)) - 32;
  return half_at(block + 208) * (float)(int8_t)block[192 + (index / 16)] * (float)level;
}

static float q8_k(const uint8_t* block, int index) {
  const uint32_t bits = long_at(block);
  float scale = 0;
  memcpy(&scale, &bits, sizeof scale);
  return scale * (float)(int8_t)block[4 + index];
}

static float iq4_nl(const uint8_t* block, int index) {
  return half_at(block) * (float)nonlinear_levels[field(block + 2, 4, 16, index)];
}

static float iq4_xs(const uint8_t* block, int index) {
  const int group = index / 32;
  const int scale = (field(block + 4, 4, 1, group) | (field(block + 2, 2, 1, group) << 4)) - 32;
  return half_at(block) * (float)scale * (float)nonlinear_levels[field(block + 8, 4, 16, index)];
}

/* Five digits in base three to a byte, most significant first, as a fraction of 256. */
static float tq1_0(const uint8_t* block, int index) {
  static const uint8_t powers[] = {1, 3, 9, 27, 81};
  const int run = index < 160 ? 32 : (index < 240 ? 16 : 4);
  const int first_byte = index < 160 ? 0 : (index < 240 ? 32 : 48);
  const int within = index - (5 * first_byte);
  const uint8_t fraction = (uint8_t)(block[first_byte + (within % run)] * powers[within / run]);
  return half_at(block + 52) * (float)(((fraction * 3) >> 8) - 1);
}

static float tq2_0(const uint8_t* block, int index) {
  return half_at(block + 64) * (float)(field(block, 2, 32, index) - 1);
}

static float mxfp4(const uint8_t* block, int index) {
  return ldexpf(1, block[0] - 128) * (float)doubled_fp4_levels[field(block + 1, 4, 16, index)];
}

/* The scale is an unsigned E4M3, whose NaN counts as zero. */
static float nvfp4(const uint8_t* block, int index) {
  const uint8_t code = block[index / 16];
  const int exponent = (code >> 3) & 15;
  const float scale = exponent == 0 ? ldexpf((float)(code & 7), -10)
                                    : ldexpf((float)(8 + (code & 7)), exponent - 11);
  return (code == 127 ? 0 : scale) * (float)doubled_fp4_levels[field(block + 4, 4, 8, index)];
}

/* Seven signs, and an eighth that makes the number of negative ones even. */
static uint32_t with_parity(uint32_t signs) {
  return (signs & 127) | ((uint32_t)__builtin_parity(signs & 127) << 7);
}

static float with_sign(float magnitude, uint32_t signs, int index) {
  return ((signs >> (index % 8)) & 1) != 0 ? -magnitude : magnitude;
}

static float iq2_value(const uint8_t* block, uint32_t scale, uint32_t entry, uint32_t signs,
                       int index) {
  static const float levels[] = {8, 25, 43, 0};
  const float factor = half_at(block) * (0.5f + (float)scale) * 0.25f;
  return with_sign(factor * levels[(entry >> (index % 8 * 2)) & 3], signs, index);
}

static float iq2_xxs(const uint8_t* block, int index) {
  const uint8_t* group = block + 2 + (index / 32 * 8);
  const int lane = index / 8 % 4;
  const uint32_t extra = long_at(group + 4);
  return iq2_value(block, extra >> 28, iq2_xxs_codebook[group[lane]],
                   with_parity(extra >> (7 * lane)), index);
}

static float iq2_xs(const uint8_t* block, int index) {
  const uint32_t word = word_at(block + 2 + (index / 8 * 2));
  return iq2_value(block, field(block + 66, 4, 1, index / 16), iq2_xs_codebook[word & 511],
                   with_parity(word >> 9), index);
}

static float iq2_s(const uint8_t* block, int index) {
  const int row = index / 8;
  const int entry = block[2 + row] | (field(block + 66, 2, 1, row) << 8);
  return iq2_value(block, field(block + 74, 4, 1, index / 16), iq2_s_codebook[entry],
                   block[34 + row], index);
}

static float iq3_xxs(const uint8_t* block, int index) {
  static const float levels[] = {4, 12, 20, 28, 36, 44, 52, 62};
  const uint32_t extra = long_at(block + 66 + (index / 32 * 4));
  const float factor = half_at(block) * (0.5f + (float)(extra >> 28)) * 0.5f;
  const int level = (iq3_xxs_codebook[block[2 + (index / 4)]] >> (index % 4 * 4)) & 7;
  return with_sign(factor * levels[level], with_parity(extra >> (index / 8 % 4 * 7)), index);
}

static float iq3_s(const uint8_t* block, int index) {
  const int entry = block[2 + (index / 4)] | (field(block + 66, 1, 1, index / 4) << 8);
  const float factor = half_at(block) * (float)(1 + (2 * field(block + 106, 4, 1, index / 32)));
  const int level = 1 + (2 * ((iq3_s_codebook[entry] >> (index % 4 * 4)) & 7));
  return with_sign(factor * (float)level, block[74 + (index / 8)], index);
}

static float iq1_value(float base, uint32_t scale, uint32_t entry, bool lowers, int index) {
  static const float levels[] = {0, 1, -1, 0};
  const float level = levels[(iq1_codebook[entry] >> (index % 8 * 2)) & 3];
  return base * (float)((2 * (scale & 7)) + 1) * (level + (lowers ? -0.125f : 0.125f));
}

static float iq1_s(const uint8_t* block, int index) {
  const uint32_t extra = word_at(block + 34 + (index / 32 * 2));
  const uint32_t entry = block[2 + (index / 8)] | (((extra >> (index / 8 % 4 * 3)) & 7) << 8);
  return iq1_value(half_at(block), extra >> 12, entry, extra >> 15 != 0, index);
}

/* Its float16 factor is spread over the top four bits of its four words of scales. */
static float iq1_m(const uint8_t* block, int index) {
  uint32_t base = 0;
  for (int word = 0; word < 4; word++) {
    base |= word_at(block + 48 + (2 * word)) >> 12 << (4 * word);
  }
  const uint32_t scale = word_at(block + 48 + (index / 64 * 2)) >> (index / 16 % 4 * 3);
  const uint32_t extra = field(block + 32, 4, 1, index / 8);
  return iq1_value(fer_narrow_float_decode(FER_FLOAT16, base), scale,
                   block[index / 8] | ((extra & 7) << 8), extra >= 8, index);
}

const fer_gguf_format fer_gguf_formats[] = {
    {"q1_0", 128, 18, q1_0},       {"q2_0", 64, 18, q2_0},
    {"q4_0", 32, 18, q4_0},        {"q4_1", 32, 20, q4_1},
    {"q5_0", 32, 22, q5_0},        {"q5_1", 32, 24, q5_1},
    {"q8_0", 32, 34, q8_0},        {"q8_1", 32, 36, q8_1},
    {"q2_k", 256, 84, q2_k},       {"q3_k", 256, 110, q3_k},
    {"q4_k", 256, 144, q4_k},      {"q5_k", 256, 176, q5_k},
    {"q6_k", 256, 210, q6_k},      {"q8_k", 256, 292, q8_k},
    {"iq1_s", 256, 50, iq1_s},     {"iq1_m", 256, 56, iq1_m},
    {"iq2_xxs", 256, 66, iq2_xxs}, {"iq2_xs", 256, 74, iq2_xs},
    {"iq2_s", 256, 82, iq2_s},     {"iq3_xxs", 256, 98, iq3_xxs},
    {"iq3_s", 256, 110, iq3_s},    {"iq4_nl", 32, 18, iq4_nl},
    {"iq4_xs", 256, 136, iq4_xs},  {"tq1_0", 256, 54, tq1_0},
    {"tq2_0", 256, 66, tq2_0},     {"mxfp4", 32, 17, mxfp4},
    {"nvfp4", 64, 36, nvfp4},      {0},
};
