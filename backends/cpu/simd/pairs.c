#include "backends/cpu/simd/pairs.h"

#if defined(FER_ISA_AVX2)

#include "backends/cpu/simd/finish.h"
#include "core/base/checked.h"

enum {
  WIDTH = FER_PAIRED_WIDTH,
  HEIGHT = FER_PAIRED_HEIGHT,
  STEP = FER_PAIRED_STEP,
  FETCHED_BYTES = 128, /* at most, in each step */
  /* The most by which the energy of a column, or of what meets the weights in a row, may be off. */
  LARGEST_IMBALANCE = 64,
  NEGLIGIBLE_RATIO =
      4096,             /* of the typical square of a weight to that of one that is as good as 0 */
  NEGLIGIBLE_SHARE = 8, /* one in so many weights of a column may be */
};

/* Products of two energies in this range neither overflow nor lose bits. */
static bool is_moderate(float energy) { return energy > 1e-18f && energy < 1e18f; }

static void add_squares(const float* strip, int64_t depth, float* sums) {
  for (int64_t k = 0; k < depth; k++, strip += WIDTH) {
    const fer_vector left = fer_vector_load(strip);
    const fer_vector right = fer_vector_load(strip + FER_LANES);
    sums[k] += fer_vector_sum((left * left) + (right * right));
  }
}

/* The first half of a strip pairs rows 0 and 1 of a step, and 4 and 5 with the sign turned. The
 * second half pairs the others. */
static bool survey_half(const float* strip, int64_t depth, float energy, int half, float* excess) {
  const fer_vector smallest = fer_vector_splat(energy / NEGLIGIBLE_RATIO);
  fer_vector pairs = fer_vector_zero();
  fer_vector squares = fer_vector_zero();
  fer_int_vector negligible = {0};
  const float* weights = strip + (half * FER_LANES);
  for (int64_t k = 0; k < depth; k += STEP, weights += STEP * WIDTH) {
    const float* pair = weights + (2 * half * WIDTH);
    pairs += (fer_vector_load(pair) * fer_vector_load(pair + WIDTH)) -
             (fer_vector_load(pair + (4 * WIDTH)) * fer_vector_load(pair + (5 * WIDTH)));
    fer_vector sum = fer_vector_zero();
#pragma GCC unroll 8
    for (int row = 0; row < STEP; row++) {
      const fer_vector weight = fer_vector_load(weights + (row * WIDTH));
      sum += weight * weight;
      negligible -= fer_vector_less(weight * weight, smallest);
    }
    squares += sum;
  }
  fer_vector_store(excess, pairs);
  return fer_vector_largest(fer_vector_from_ints(negligible)) * NEGLIGIBLE_SHARE <= (float)depth &&
         !fer_mask_any(~fer_vector_less(
             squares, fer_vector_splat(energy * (float)depth * LARGEST_IMBALANCE)));
}

static fer_paired_strip survey(const float* strip, int64_t depth, float energy) {
  fer_paired_strip result = {0};
  result.suits = is_moderate(energy) && survey_half(strip, depth, energy, 0, result.excess) &&
                 survey_half(strip, depth, energy, 1, result.excess + FER_LANES);
  return result;
}

typedef struct row_sums {
  fer_vector squares;
  fer_vector weighted; /* each square by the energy of the weights that it meets */
  fer_vector pairs;
  fer_bits_vector bits;
} row_sums;

FER_INLINE void add_to_sums(row_sums* sums, const void* row, const float* energies, int64_t k) {
  const fer_vector value = fer_vector_load(fer_float_at(row, k));
  const fer_vector square = value * value;
  sums->squares += square;
  sums->weighted = fer_vector_fma(square, fer_vector_load(energies + k), sums->weighted);
  sums->pairs = fer_vector_fma(value, _mm256_movehdup_ps(value), sums->pairs);
  sums->bits |= (fer_bits_vector)value;
}

/* A row of a product, in pieces of `depth` floats. */
typedef struct source_row {
  const void* data;
  const int64_t* offsets;
  int64_t segments;
  int64_t depth;
} source_row;

static source_row row_of(const fer_panel_product* product, int64_t row) {
  static const int64_t no_offset = 0;
  const bool segmented = product->segment_offsets != NULL;
  const int64_t first =
      product->row_offsets != NULL ? product->row_offsets[row] : row * product->a_step;
  return (source_row){fer_float_at(product->a, first),
                      segmented ? product->segment_offsets : &no_offset,
                      segmented ? product->segments : 1, product->depth};
}

static row_sums sum_row(source_row from, const float* energies) {
  row_sums even = {0};
  row_sums odd = {0};
  for (int64_t segment = 0; segment < from.segments; segment++, energies += from.depth) {
    const void* row = fer_float_at(from.data, from.offsets[segment]);
    for (int64_t k = 0; k + (2 * STEP) <= from.depth; k += 2 * STEP) {
      add_to_sums(&even, row, energies, k);
      add_to_sums(&odd, row, energies, k + STEP);
    }
    if (from.depth % (2 * STEP) != 0) {
      add_to_sums(&even, row, energies, from.depth - STEP);
    }
  }
  return (row_sums){even.squares + odd.squares, even.weighted + odd.weighted,
                    even.pairs + odd.pairs, even.bits | odd.bits};
}

/* The power of two nearest to the root of `square`. Scaling by it rounds nothing. */
static float rough_root(float square) {
  const fer_vector raised = fer_vector_sqrt(fer_vector_splat(2 * square));
  return ((fer_vector)((fer_bits_vector)raised & 0x7f800000U))[0];
}

static bool prepare_row(source_row from, const fer_weight_energy* energy, float* to,
                        fer_paired_row* out_row) {
  const int64_t depth = from.segments * from.depth;
  const row_sums sums = sum_row(from, energy->by_row);
  const float own = fer_vector_sum(sums.squares) / (float)depth;
  const float met = fer_vector_sum(sums.weighted) / (float)depth;
  const bool is_zero = !fer_mask_any((fer_mask)((sums.bits << 1) != 0));
  if (!is_zero && !(is_moderate(own) && own * energy->overall <= met * LARGEST_IMBALANCE)) {
    return false;
  }
  const float scale = is_zero ? 1 : rough_root(energy->overall / own);
  for (int64_t segment = 0; segment < from.segments; segment++) {
    const void* row = fer_float_at(from.data, from.offsets[segment]);
    for (int64_t k = 0; k < from.depth; k += STEP, to += HEIGHT * STEP) {
      fer_vector_store(to, fer_vector_load(fer_float_at(row, k)) * scale);
    }
  }
  const fer_vector pairs = sums.pairs * (scale * scale);
  *out_row = (fer_paired_row){{pairs[0] - pairs[4], pairs[2] - pairs[6]}, is_zero ? 0 : 1 / scale};
  return true;
}

static bool prepare(const fer_panel_product* product, const fer_weight_energy* energy,
                    const fer_paired_rows* rows) {
  for (int64_t tile = 0, row = 0; row < rows->count; tile++) {
    float* to = rows->tiles + (tile * HEIGHT * rows->depth);
    for (; row < fer_paired_tile_start(rows->count, tile + 1); row++, to += STEP) {
      if (!prepare_row(row_of(product, row), energy, to, &rows->rows[row])) {
        return false;
      }
      rows->rows[row].factor *= product->alpha;
    }
  }
  return true;
}

/* The loop is assembly because it needs all 16 registers and nearly every slot for an instruction.
 * With the copies that compilers add, it is slower than the ordinary kernel.
 *
 * Elements `k` and `k + 1` of a row meet one half of the strip plainly, and the other as a pair. */
// clang-format off
#define ROW(row, k, plain, paired, add, accumulate)                 \
  "vbroadcastss 32*" #row "+4*" #k "(%[a]), %%ymm14\n\t"            \
  "vbroadcastss 32*" #row "+4*" #k "+4(%[a]), %%ymm15\n\t"          \
  "vfmadd231ps %%ymm14, %%ymm10, %[sum" #row #plain "]\n\t"         \
  "vfmadd231ps %%ymm15, %%ymm11, %[sum" #row #plain "]\n\t"         \
  add " %%ymm13, %%ymm14, %%ymm14\n\t"                              \
  add " %%ymm12, %%ymm15, %%ymm15\n\t"                              \
  accumulate " %%ymm14, %%ymm15, %[sum" #row #paired "]\n\t"

#define FOUR_ROWS(...) \
  ROW(0, __VA_ARGS__) ROW(1, __VA_ARGS__) ROW(2, __VA_ARGS__) ROW(3, __VA_ARGS__)
#define FIVE_ROWS(...) FOUR_ROWS(__VA_ARGS__) ROW(4, __VA_ARGS__)

#define PAIR(rows, k, plain, paired, add, accumulate)               \
  "vmovups 64*" #k "+32*" #plain "(%[b]), %%ymm10\n\t"              \
  "vmovups 64*" #k "+32*" #plain "+64(%[b]), %%ymm11\n\t"           \
  "vmovups 64*" #k "+32*" #paired "(%[b]), %%ymm12\n\t"             \
  "vmovups 64*" #k "+32*" #paired "+64(%[b]), %%ymm13\n\t"          \
  rows(k, plain, paired, add, accumulate)

#define SUMS(row) [sum##row##0] "+x"(sums[row][0]), [sum##row##1] "+x"(sums[row][1])

#define ADD_PRODUCTS(rows)                                          \
  __asm__(".p2align 5\n1:\n\t"                                      \
          PAIR(rows, 0, 1, 0, "vaddps", "vfmadd231ps")              \
          "prefetcht1 (%[upcoming])\n\t"                            \
          PAIR(rows, 2, 0, 1, "vaddps", "vfmadd231ps")              \
          PAIR(rows, 4, 1, 0, "vsubps", "vfnmadd231ps")             \
          "prefetcht1 64(%[upcoming])\n\t"                          \
          PAIR(rows, 6, 0, 1, "vsubps", "vfnmadd231ps")             \
          "add %[fetched], %[upcoming]\n\t"                         \
          "add $160, %[a]\n\t"                                      \
          "add $512, %[b]\n\t"                                      \
          "cmp %[end], %[b]\n\t"                                    \
          "jb 1b"                                                   \
          : SUMS(0), SUMS(1), SUMS(2), SUMS(3), SUMS(4),            \
            [a] "+&r"(a), [b] "+&r"(b), [upcoming] "+&r"(self->upcoming) \
          : [end] "r"(self->end), [fetched] "r"(self->fetched)      \
          : "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory")
// clang-format on

/* The way down one panel. */
typedef struct sweep {
  const float* b;
  const float* end;
  uintptr_t upcoming; /* not a pointer, since it may pass the end of the weights */
  uintptr_t fetched;
  const float* excess; /* NULL after the first panel, when the bias is not added either */
  const float* bias;
  const float* start;
  int64_t start_step;
  float* c;
  int64_t c_step;
  fer_bounds bounds;
} sweep;

FER_INLINE void store_row(const sweep* self, const fer_vector* sums, const fer_paired_row* about,
                          int64_t row) {
#pragma GCC unroll 2
  for (int half = 0; half < 2; half++) {
    const int column = half * FER_LANES;
    fer_vector sum = sums[half];
    if (self->excess != NULL) {
      sum -= fer_vector_load(self->excess + column) + about->excess[half];
      sum = fer_vector_fma(sum, fer_vector_splat(about->factor),
                           fer_vector_load(self->bias + column));
    } else {
      sum *= about->factor;
    }
    if (self->start != NULL) {
      sum += fer_vector_load(self->start + (row * self->start_step) + column);
    }
    if (self->bounds.clamps || self->bounds.leaks) {
      sum = fer_vector_bound(sum, self->bounds);
    }
    fer_vector_store(self->c + (row * self->c_step) + column, sum);
  }
}

FER_INLINE void multiply_tile(sweep* self, const float* a, const fer_paired_row* rows, int64_t row,
                              int height) {
#pragma GCC unroll 5
  for (int index = 0; index < height; index++) {
    __builtin_prefetch(self->c + ((row + index) * self->c_step), 1);
    if (self->start != NULL && self->start != self->c) {
      __builtin_prefetch(self->start + ((row + index) * self->start_step));
    }
  }
  fer_vector sums[HEIGHT][2] = {0};
  const float* b = self->b;
  if (height == HEIGHT) {
    ADD_PRODUCTS(FIVE_ROWS);
  } else {
    ADD_PRODUCTS(FOUR_ROWS);
  }
#pragma GCC unroll 5
  for (int index = 0; index < height; index++) {
    store_row(self, sums[index], &rows[row + index], row + index);
  }
}

static void multiply(const fer_panel_product* product, const fer_paired_part* part) {
  static const float no_bias[WIDTH] = {0};
  const fer_paired_rows* rows = part->rows;
  const int64_t step_bytes = STEP * WIDTH * sizeof(float);
  const int64_t tiles = fer_paired_tile_count(rows->count);
  const int64_t fetched = fer_divide_up(step_bytes, tiles);
  sweep self = {.b = product->b,
                .end = (const float*)product->b + (product->depth * WIDTH),
                .upcoming = (uintptr_t)product->upcoming,
                .fetched = (uintptr_t)fer_min(fetched, FETCHED_BYTES),
                .excess = part->first_k == 0 ? part->strip->excess : NULL,
                .bias = product->bias != NULL ? product->bias : no_bias,
                .start = product->start,
                .start_step = product->start_step,
                .c = product->c,
                .c_step = product->c_step,
                .bounds = fer_bounds_of(&product->activation)};
  for (int64_t tile = 0, row = 0; tile < tiles; tile++) {
    const float* a = rows->tiles + (((tile * rows->depth) + part->first_k) * HEIGHT);
    const int64_t next = fer_paired_tile_start(rows->count, tile + 1);
    if (next - row == HEIGHT) {
      multiply_tile(&self, a, rows->rows, row, HEIGHT);
    } else {
      multiply_tile(&self, a, rows->rows, row, HEIGHT - 1);
    }
    row = next;
  }
  fer_finish_rows(&product->activation, product->c, rows->count, WIDTH, product->c_step);
}

const fer_pair_routines FER_SIMD(fer_pairs) = {add_squares, survey, prepare, multiply};

#else

const fer_pair_routines FER_SIMD(fer_pairs) = {0};

#endif
