#include "backends/cpu/simd/integer_product.h"

#include "backends/cpu/simd/vector_bytes.h"

enum { VECTORS = FER_VECTOR_REGISTERS >= 32 ? 4 : 2, WIDTH = VECTORS * FER_LANES };

/* The instructions that add to a sum are assembly for two reasons. Dot products are chosen at run
 * time, so the compiler must not use them elsewhere; and it would copy or spill the sums around
 * intrinsics. */
#if defined(FER_ISA_AVX512) || defined(FER_ISA_AVX2)

#if defined(FER_ISA_AVX512)
#define DOT_INSTRUCTION "vpdpbusd"
FER_INLINE fer_bits_vector load_pairs(const int8_t* from) {
  return (fer_bits_vector)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void*)from));
}
#else
#define DOT_INSTRUCTION "%{vex%} vpdpbusd"
FER_INLINE fer_bits_vector load_pairs(const int8_t* from) {
  return (fer_bits_vector)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void*)from));
}
#endif

FER_INLINE fer_bits_vector add_pairs(fer_bits_vector sum, fer_bits_vector a, fer_bits_vector b) {
  fer_bits_vector product;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(product) : "v"(a), "v"(b));
  return sum;
}

FER_INLINE fer_bits_vector add_quads(fer_bits_vector sum, fer_bits_vector a, fer_bits_vector b) {
  __asm__(DOT_INSTRUCTION " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

#elif defined(__aarch64__)

FER_INLINE fer_bits_vector load_pairs(const int8_t* from) {
  return (fer_bits_vector)vmovl_s8(vld1_s8(from));
}

/* An unsigned byte times a signed one fits 16 bits. */
FER_INLINE fer_bits_vector add_pairs(fer_bits_vector sum, fer_bits_vector a, fer_bits_vector b) {
  return (fer_bits_vector)vpadalq_s16((int32x4_t)sum, vmulq_s16((int16x8_t)a, (int16x8_t)b));
}

/* SDOT takes signed bytes on both sides, so this has 128 taken off each byte of `a`. */
FER_INLINE fer_bits_vector add_quads(fer_bits_vector sum, fer_bits_vector a, fer_bits_vector b) {
  __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
          : "+w"(sum)
          : "w"(a ^ 0x80808080U), "w"(b));
  return sum;
}

/* What that took off each sum is what a row of zeros would be given. */
static void restore_quads(int64_t row_count, int64_t words, const int8_t* strip, int32_t* tile) {
  fer_bits_vector losses[VECTORS] = {0};
  for (int64_t word = 0; word < words; word++, strip += WIDTH * 4) {
#pragma GCC unroll 4
    for (int part = 0; part < VECTORS; part++) {
      const fer_bits_vector weights =
          (fer_bits_vector)fer_vector_load(strip + (part * FER_LANES * 4));
      losses[part] = add_quads(losses[part], (fer_bits_vector){0}, weights);
    }
  }
  for (int64_t index = 0; index < row_count * VECTORS; index++, tile += FER_LANES) {
    fer_vector_store(
        tile, (fer_vector)((fer_bits_vector)fer_vector_load(tile) - losses[index % VECTORS]));
  }
}

#else

FER_INLINE fer_bits_vector load_pairs(const int8_t* from) {
  typedef int8_t bytes __attribute__((vector_size(2 * FER_LANES)));
  typedef int16_t halves __attribute__((vector_size(4 * FER_LANES)));
  bytes narrow;
  memcpy(&narrow, from, sizeof narrow);
  return (fer_bits_vector) __builtin_convertvector(narrow, halves);
}

/* An unsigned byte times a signed one fits 16 bits. */
FER_INLINE fer_bits_vector add_pairs(fer_bits_vector sum, fer_bits_vector a, fer_bits_vector b) {
  typedef int16_t halves __attribute__((vector_size(4 * FER_LANES)));
  const fer_bits_vector products = (fer_bits_vector)((halves)a * (halves)b);
  const fer_int_vector low = (fer_int_vector)(products << 16) >> 16;
  return sum + (fer_bits_vector)(low + ((fer_int_vector)products >> 16));
}

FER_INLINE fer_bits_vector add_quads(fer_bits_vector sum, fer_bits_vector a, fer_bits_vector b) {
  for (int shift = 0; shift < 32; shift += 8) {
    const fer_int_vector weight = (fer_int_vector)(b << (24 - shift)) >> 24;
    sum += ((a >> shift) & 0xff) * (fer_bits_vector)weight;
  }
  return sum;
}

#endif

FER_INLINE void multiply_tile(const uint8_t* data, int64_t row_bytes, int rows, int64_t words,
                              const int8_t* strip, int32_t* tile, int group) {
  fer_bits_vector sums[FER_INTEGER_TILE_ROWS][VECTORS] = {0};
  for (int64_t word = 0; word < words; word++, data += 4, strip += WIDTH * group) {
    fer_bits_vector weights[VECTORS];
#pragma GCC unroll 4
    for (int part = 0; part < VECTORS; part++) {
      const int8_t* from = strip + (part * FER_LANES * group);
      weights[part] = group == 4 ? (fer_bits_vector)fer_vector_load(from) : load_pairs(from);
    }
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
      uint32_t bits = 0;
      memcpy(&bits, data + (row * row_bytes), sizeof bits);
      const fer_bits_vector values = bits + (fer_bits_vector){0};
#pragma GCC unroll 4
      for (int part = 0; part < VECTORS; part++) {
        sums[row][part] = group == 4 ? add_quads(sums[row][part], values, weights[part])
                                     : add_pairs(sums[row][part], values, weights[part]);
      }
    }
  }
#pragma GCC unroll 24
  for (int index = 0; index < rows * VECTORS; index++) {
    fer_vector_store(tile + (index * FER_LANES),
                     (fer_vector)sums[index / VECTORS][index % VECTORS]);
  }
}

FER_INLINE void multiply_rows(const uint8_t* rows, int64_t row_bytes, int64_t row_count,
                              int64_t words, const int8_t* strip, int32_t* tile, int group) {
  int64_t row = 0;
  for (; row + FER_INTEGER_TILE_ROWS <= row_count; row += FER_INTEGER_TILE_ROWS) {
    multiply_tile(rows + (row * row_bytes), row_bytes, FER_INTEGER_TILE_ROWS, words, strip,
                  tile + (row * WIDTH), group);
  }
  for (; row + 2 <= row_count; row += 2) {
    multiply_tile(rows + (row * row_bytes), row_bytes, 2, words, strip, tile + (row * WIDTH),
                  group);
  }
  if (row < row_count) {
    multiply_tile(rows + (row * row_bytes), row_bytes, 1, words, strip, tile + (row * WIDTH),
                  group);
  }
}

static void multiply_pairs(const uint8_t* rows, int64_t row_bytes, int64_t row_count, int64_t words,
                           const int8_t* strip, int32_t* tile) {
  multiply_rows(rows, row_bytes, row_count, words, strip, tile, 2);
}

static void multiply_quads(const uint8_t* rows, int64_t row_bytes, int64_t row_count, int64_t words,
                           const int8_t* strip, int32_t* tile) {
  multiply_rows(rows, row_bytes, row_count, words, strip, tile, 4);
#if defined(__aarch64__)
  restore_quads(row_count, words, strip, tile);
#endif
}

/* A whole vector of bytes, each XORed with a byte of `flips`, and zeros after the first `count`. */
FER_INLINE fer_bits_vector load_row_bytes(const uint8_t* from, int64_t count, uint32_t flips) {
  fer_bits_vector bytes = flips + (fer_bits_vector){0};
  if (count >= (int64_t)sizeof bytes) {
    return (fer_bits_vector)fer_vector_load(from) ^ flips;
  }
#if defined(FER_ISA_AVX512)
  bytes = (fer_bits_vector)_mm512_mask_loadu_epi8((__m512i)bytes, (UINT64_C(1) << count) - 1, from);
#else
  memcpy(&bytes, from, (size_t)count);
#endif
  return bytes ^ flips;
}

static int32_t copy_row(uint8_t* restrict to, const uint8_t* restrict from, int64_t count,
                        uint8_t flip, bool widen) {
  if (widen) {
    for (int64_t index = 0; index < count; index++) {
      const uint16_t value = from[index] ^ flip;
      memcpy(to + (index * sizeof value), &value, sizeof value);
    }
  }
  const uint32_t flips = flip * 0x01010101U;
  fer_bits_vector sums = {0};
  for (int64_t index = 0; index < count; index += sizeof sums) {
    const fer_bits_vector bytes = load_row_bytes(from + index, count - index, flips);
    if (!widen) {
      fer_vector_store(to + index, (fer_vector)bytes);
    }
    const fer_bits_vector pairs = (bytes & 0xff00ffU) + ((bytes >> 8) & 0xff00ffU);
    sums += (pairs & 0xffffU) + (pairs >> 16);
  }
  uint32_t sum = 0;
  for (int lane = 0; lane < FER_LANES; lane++) {
    sum += sums[lane];
  }
  return (int32_t)sum;
}

static void multiply_depthwise(const uint8_t* rows, int64_t row_bytes, int64_t row_count,
                               int64_t taps, int64_t tap_bytes, const int8_t* strip,
                               const int32_t* zeros, int32_t* tile) {
  for (int64_t row = 0; row < row_count; row++) {
    const uint8_t* data = rows + (row * row_bytes);
    const uint8_t* weights = (const uint8_t*)strip;
    fer_bits_vector sums[VECTORS] = {0};
    for (int64_t tap = 0; tap < taps; tap++, data += tap_bytes, weights += WIDTH) {
#pragma GCC unroll 4
      for (int column = 0; column < WIDTH; column += FER_LANES) {
        const fer_int_vector zero = fer_int_vector_load(zeros + column) + 0x80;
        const fer_int_vector weight = (fer_vector_load_bytes(weights + column) ^ 0x80) - zero;
        sums[column / FER_LANES] +=
            (fer_bits_vector)(fer_vector_load_bytes(data + column) * weight);
      }
    }
    memcpy(tile + (row * WIDTH), sums, sizeof sums);
  }
}

FER_INLINE fer_bits_vector load_bits(const int32_t* from) {
  return (fer_bits_vector)fer_vector_load(from);
}

static void finish(const fer_integer_columns* columns, const fer_integer_row* rows,
                   int64_t row_count, const int32_t* tile, void* output, int64_t output_stride) {
  const int64_t count = columns->count;
  const fer_dtype dtype = columns->dtype;
  const fer_vector output_zero = fer_vector_splat(columns->output_zero);
  const float low = dtype == FER_INT8 ? -128 : 0;
  for (int64_t index = 0; index < row_count; index++, tile += WIDTH) {
    const fer_integer_row row = rows[index];
    for (int64_t column = 0; column < count; column += FER_LANES) {
      const fer_bits_vector sum = load_bits(tile + column) + load_bits(columns->offset + column) -
                                  (load_bits(columns->sum + column) * (uint32_t)row.zero) -
                                  (load_bits(columns->zero + column) * (uint32_t)row.sum);
      const int64_t position = (index * output_stride) + column;
      if (dtype == FER_INT32) {
        fer_vector_store_up_to((int32_t*)output + position, (fer_vector)sum, count - column);
        continue;
      }
      const fer_vector real = fer_vector_fma(fer_vector_from_ints((fer_int_vector)sum),
                                             fer_vector_load(columns->scale + column) * row.scale,
                                             fer_vector_load(columns->bias + column));
      if (dtype == FER_FLOAT32) {
        fer_vector_store_up_to((float*)output + position, real, count - column);
      } else {
        fer_vector_store_bytes((uint8_t*)output + position,
                               fer_vector_quantise(real, output_zero, low), count - column);
      }
    }
  }
}

const fer_integer_routines FER_SIMD(fer_integer) = {
    .width = WIDTH,
    .widening = {"builtin:int8", 2, multiply_pairs},
    .dot = {"builtin:int8-dot", 4, multiply_quads},
    .copy_row = copy_row,
    .multiply_depthwise = multiply_depthwise,
    .finish = finish,
};
