#include "backends/cpu/simd/binary.h"

#include "backends/cpu/simd/vector_activation.h"

typedef fer_vector (*combination)(fer_vector a, fer_vector b);

FER_INLINE fer_vector add(fer_vector a, fer_vector b) { return a + b; }
FER_INLINE fer_vector subtract(fer_vector a, fer_vector b) { return a - b; }
FER_INLINE fer_vector multiply(fer_vector a, fer_vector b) { return a * b; }
FER_INLINE fer_vector divide(fer_vector a, fer_vector b) { return a / b; }
FER_INLINE fer_vector leak(fer_vector a, fer_vector b) { return fer_vector_rectify(a, a * b); }
FER_INLINE fer_vector times_square(fer_vector a, fer_vector b) { return a * b * b; }

FER_INLINE fer_vector minimum(fer_vector a, fer_vector b) {
  return fer_vector_select(fer_vector_equal(a, a), fer_vector_min(a, b), a);
}

FER_INLINE fer_vector maximum(fer_vector a, fer_vector b) {
  return fer_vector_select(fer_vector_equal(a, a), fer_vector_max(a, b), a);
}

FER_INLINE void combine_rows(const fer_tile* shared, combination combine, bool a_steps,
                             bool b_steps) {
  const fer_tile tile = *shared;
  const int64_t whole = tile.columns - (tile.columns % FER_LANES);
  const int rest = (int)(tile.columns - whole);
  for (int64_t row = 0; row < tile.rows; row++) {
    float* to = (float*)tile.output + (row * tile.columns);
    const float* a = (const float*)tile.inputs[0] + (row * tile.row_strides[0]);
    const float* b = (const float*)tile.inputs[1] + (row * tile.row_strides[1]);
    const fer_vector fixed = fer_vector_splat(a_steps ? b[0] : a[0]);
    for (int64_t i = 0; i < whole; i += FER_LANES) {
      fer_vector_store(to + i, combine(a_steps ? fer_vector_load(a + i) : fixed,
                                       b_steps ? fer_vector_load(b + i) : fixed));
    }
    if (rest != 0) {
      const fer_vector last = combine(a_steps ? fer_vector_load_part(a + whole, rest) : fixed,
                                      b_steps ? fer_vector_load_part(b + whole, rest) : fixed);
      fer_vector_store_part(to + whole, last, rest);
    }
  }
}

enum { SHORT_ROW = 32 };

/* Where one short row of an input serves every row of the other, FER_LANES copies of it make rows
 * of whole vectors. Returns how many rows were done that way. */
static int64_t combine_short_rows(const fer_tile* tile, fer_tile_function function) {
  const int repeated = tile->row_strides[0] == 0 ? 0 : 1;
  if (tile->columns >= SHORT_ROW || tile->columns % FER_LANES == 0 || tile->rows < 4 * FER_LANES ||
      tile->row_strides[repeated] != 0 || tile->row_strides[1 - repeated] != tile->columns) {
    return 0;
  }
  float copies[SHORT_ROW * FER_LANES];
  for (int copy = 0; copy < FER_LANES; copy++) {
    memcpy(copies + (copy * tile->columns), tile->inputs[repeated], tile->columns * sizeof(float));
  }
  fer_tile wide = *tile;
  wide.rows /= FER_LANES;
  wide.columns *= FER_LANES;
  wide.inputs[repeated] = copies;
  wide.row_strides[1 - repeated] = wide.columns;
  function(&wide, NULL);
  return wide.rows * FER_LANES;
}

FER_INLINE void combine_tile(const fer_tile* tile, combination combine, fer_tile_function self) {
  /* Neither input steps only if there is one column. */
  if (tile->steps[0] == tile->steps[1]) {
    const int64_t done = tile->rows > 1 ? combine_short_rows(tile, self) : 0;
    fer_tile rest = *tile;
    rest.rows -= done;
    rest.output = (float*)tile->output + (done * tile->columns);
    rest.inputs[0] = (const float*)tile->inputs[0] + (done * tile->row_strides[0]);
    rest.inputs[1] = (const float*)tile->inputs[1] + (done * tile->row_strides[1]);
    combine_rows(&rest, combine, true, true);
  } else if (tile->steps[0] != 0) {
    combine_rows(tile, combine, true, false);
  } else {
    combine_rows(tile, combine, false, true);
  }
}

#define DEFINE_TILE(combine)                                              \
  static void combine##_tile(const fer_tile* tile, const void* context) { \
    (void)context;                                                        \
    combine_tile(tile, combine, combine##_tile);                          \
  }

DEFINE_TILE(add)
DEFINE_TILE(subtract)
DEFINE_TILE(multiply)
DEFINE_TILE(divide)
DEFINE_TILE(minimum)
DEFINE_TILE(maximum)
DEFINE_TILE(leak)

static fer_tile with_itself(const fer_tile* tile) {
  fer_tile result = *tile;
  result.inputs[1] = tile->inputs[0];
  result.row_strides[1] = tile->row_strides[0];
  result.steps[1] = tile->steps[0];
  return result;
}

static void square_tile(const fer_tile* tile, const void* context) {
  const fer_tile doubled = with_itself(tile);
  multiply_tile(&doubled, context);
}

static void cube_tile(const fer_tile* tile, const void* context) {
  (void)context;
  const fer_tile doubled = with_itself(tile);
  combine_rows(&doubled, times_square, true, true);
}

/* The remaining loops change the elements' width, which the compiler vectorises well. */

/* `outcomes` has bits for less, equal and greater. */
FER_INLINE void compare_row(uint8_t* to, const float* a, int64_t a_step, const float* b,
                            int64_t b_step, int64_t count, int outcomes) {
  for (int64_t i = 0; i < count; i++) {
    const float x = a[i * a_step];
    const float y = b[i * b_step];
    to[i] = (((x < y) | ((x == y) << 1) | ((x > y) << 2)) & outcomes) != 0;
  }
}

enum { LESS = 1, EQUAL = 2, GREATER = 4 };

__attribute__((noinline)) static void compare_tile(const fer_tile* tile, int outcomes) {
  const int mirrored = (outcomes & EQUAL) | ((outcomes & LESS) << 2) | (outcomes >> 2);
  const int first = tile->steps[0] != 0 ? 0 : 1;
  for (int64_t row = 0; row < tile->rows; row++) {
    uint8_t* to = (uint8_t*)tile->output + (row * tile->columns);
    const float* a = (const float*)tile->inputs[first] + (row * tile->row_strides[first]);
    const float* b = (const float*)tile->inputs[1 - first] + (row * tile->row_strides[1 - first]);
    if (tile->steps[1 - first] != 0) {
      compare_row(to, a, 1, b, 1, tile->columns, outcomes);
    } else {
      compare_row(to, a, 1, b, 0, tile->columns, first == 0 ? outcomes : mirrored);
    }
  }
}

#define DEFINE_COMPARISON(name, outcomes)                       \
  static void name(const fer_tile* tile, const void* context) { \
    (void)context;                                              \
    compare_tile(tile, (outcomes));                             \
  }

DEFINE_COMPARISON(equal_tile, EQUAL)
DEFINE_COMPARISON(less_tile, LESS)
DEFINE_COMPARISON(less_or_equal_tile, LESS | EQUAL)
DEFINE_COMPARISON(greater_tile, GREATER)
DEFINE_COMPARISON(greater_or_equal_tile, GREATER | EQUAL)

/* The output is either apart from an input or the very same array, so loops can be vectorised. */
#if defined(__clang__)
/* Loops that a sanitizer has instrumented cannot be vectorised. */
#pragma clang diagnostic ignored "-Wpass-failed"
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Each of the three operators is (x & y & with_and) ^ ((x ^ y) & with_xor). */
FER_INLINE void logic_row(uint8_t* to, const uint8_t* a, const uint8_t* b, bool b_steps,
                          int64_t count, fer_binary_kind kind) {
  const uint8_t with_and = kind != FER_BINARY_XOR;
  const uint8_t with_xor = kind != FER_BINARY_AND;
  const uint8_t first = b[0];
  INDEPENDENT
  for (int64_t i = 0; i < count; i++) {
    const uint8_t x = a[i] != 0;
    const uint8_t y = (b_steps ? b[i] : first) != 0;
    to[i] = (x & y & with_and) ^ ((x ^ y) & with_xor);
  }
}

static void logic_tile(const fer_tile* tile, const void* context) {
  const fer_binary_kind kind = *(const fer_binary_kind*)context;
  const int first = tile->steps[0] != 0 ? 0 : 1;
  for (int64_t row = 0; row < tile->rows; row++) {
    uint8_t* to = (uint8_t*)tile->output + (row * tile->columns);
    const uint8_t* a = (const uint8_t*)tile->inputs[first] + (row * tile->row_strides[first]);
    const uint8_t* b =
        (const uint8_t*)tile->inputs[1 - first] + (row * tile->row_strides[1 - first]);
    if (tile->steps[1 - first] != 0) {
      logic_row(to, a, b, true, tile->columns, kind);
    } else {
      logic_row(to, a, b, false, tile->columns, kind);
    }
  }
}

FER_INLINE void choose_row(uint32_t* to, const uint8_t* condition, int64_t condition_step,
                           const uint32_t* yes, int64_t yes_step, const uint32_t* no,
                           int64_t no_step, int64_t count) {
  const uint32_t first_yes = yes[0];
  const uint32_t first_no = no[0];
  INDEPENDENT
  for (int64_t i = 0; i < count; i++) {
    const uint32_t mask = condition[i * condition_step] != 0 ? UINT32_MAX : 0;
    to[i] =
        (mask & (yes_step != 0 ? yes[i] : first_yes)) | (~mask & (no_step != 0 ? no[i] : first_no));
  }
}

static void where_tile(const fer_tile* tile, const void* context) {
  (void)context;
  const int64_t* steps = tile->steps;
  const int64_t count = tile->columns;
  for (int64_t row = 0; row < tile->rows; row++) {
    uint32_t* to = (uint32_t*)tile->output + (row * count);
    const uint8_t* condition = (const uint8_t*)tile->inputs[0] + (row * tile->row_strides[0]);
    const uint32_t* yes = (const uint32_t*)tile->inputs[1] + (row * tile->row_strides[1]);
    const uint32_t* no = (const uint32_t*)tile->inputs[2] + (row * tile->row_strides[2]);
    if (steps[0] == 0) {
      const int chosen = condition[0] != 0 ? 1 : 2;
      const uint32_t* from = chosen == 1 ? yes : no;
      for (int64_t i = 0; i < count; i++) {
        to[i] = from[i * steps[chosen]];
      }
    } else if (steps[1] != 0 && steps[2] != 0) {
      choose_row(to, condition, 1, yes, 1, no, 1, count);
    } else if (steps[1] != 0) {
      choose_row(to, condition, 1, yes, 1, no, 0, count);
    } else if (steps[2] != 0) {
      choose_row(to, condition, 1, yes, 0, no, 1, count);
    } else {
      choose_row(to, condition, 1, yes, 0, no, 0, count);
    }
  }
}

const fer_binary_routines FER_SIMD(fer_binary) = {
    .of_kind =
        {
            [FER_BINARY_ADD] = add_tile,
            [FER_BINARY_SUB] = subtract_tile,
            [FER_BINARY_MUL] = multiply_tile,
            [FER_BINARY_DIV] = divide_tile,
            [FER_BINARY_MIN] = minimum_tile,
            [FER_BINARY_MAX] = maximum_tile,
            [FER_BINARY_PRELU] = leak_tile,
            [FER_BINARY_EQUAL] = equal_tile,
            [FER_BINARY_LESS] = less_tile,
            [FER_BINARY_LESS_OR_EQUAL] = less_or_equal_tile,
            [FER_BINARY_GREATER] = greater_tile,
            [FER_BINARY_GREATER_OR_EQUAL] = greater_or_equal_tile,
        },
    .square = square_tile,
    .cube = cube_tile,
    .where = where_tile,
    .logic = logic_tile,
};
