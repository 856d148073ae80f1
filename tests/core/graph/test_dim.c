#include "core/base/checked.h"
#include "core/graph/dim.h"
#include "tests/support/check.h"
#include "tests/support/sample_inputs.h"

static fer_symbols* symbols;

static void equal_expressions_are_one_dimension(void) {
  const fer_dim batch = fer_dim_new_symbol(symbols);
  const fer_dim length = fer_dim_new_symbol(symbols);
  const fer_dim sum = fer_dim_add(symbols, batch, length);
  CHECK(!fer_dims_equal(batch, length) && !fer_dims_conflict(batch, 3));
  CHECK(fer_dims_equal(sum, fer_dim_add(symbols, length, batch)));
  CHECK(fer_dims_equal(fer_dim_subtract(symbols, sum, length), batch));
  CHECK_EQUAL(fer_dim_divide(symbols, fer_dim_multiply(symbols, batch, 768),
                             fer_dim_multiply(symbols, 64, batch)),
              12);
  CHECK(fer_dim_is_size(symbols, sum));
  CHECK(!fer_dim_is_size(symbols, fer_dim_subtract(symbols, batch, 1)));
}

static void what_cannot_be_computed_is_unknown(void) {
  CHECK_EQUAL(fer_dim_add(NULL, INT64_MAX, 1), FER_DIM_UNKNOWN);
  CHECK_EQUAL(fer_dim_multiply(NULL, INT64_MAX, 2), FER_DIM_UNKNOWN);
  CHECK_EQUAL(fer_dim_divide(NULL, 1, 0), FER_DIM_UNKNOWN);
  CHECK_EQUAL(fer_dim_divide(NULL, INT64_MIN, -1), FER_DIM_UNKNOWN);
  CHECK_EQUAL(fer_dim_add(symbols, FER_DIM_UNKNOWN, 1), FER_DIM_UNKNOWN);
  CHECK(fer_dim_is_known(fer_dim_of(FER_DIM_UNKNOWN + 5)));
}

/* A dimension, and the number that it stands for on one run. */
typedef struct term {
  fer_dim dim;
  int64_t value;
} term;

static term combine(term a, term b, uint64_t choice) {
  switch (choice % 6) {
    case 0:
      return (term){fer_dim_add(symbols, a.dim, b.dim), a.value + b.value};
    case 1:
      return (term){fer_dim_subtract(symbols, a.dim, b.dim), a.value - b.value};
    case 2:
      return (term){fer_dim_multiply(symbols, a.dim, b.dim), a.value * b.value};
    case 3:
      return b.value == 0 ? a : (term){fer_dim_divide(symbols, a.dim, b.dim), a.value / b.value};
    case 4:
      return (term){fer_dim_min(symbols, a.dim, b.dim), fer_min(a.value, b.value)};
    default:
      return (term){fer_dim_max(symbols, a.dim, b.dim), fer_max(a.value, b.value)};
  }
}

static void no_simplification_changes_a_value(void) {
  enum { LEAVES = 6, TERMS = 40, LARGEST = 1 << 20 };
  uint64_t state = 1;
  for (int round = 0; round < 500; round++) {
    term terms[TERMS];
    for (int index = 0; index < LEAVES; index++) {
      const int64_t value = (int64_t)(next_random(&state) % 8);
      terms[index] =
          index < 2 ? (term){fer_dim_new_symbol(symbols), value} : (term){value - 2, value - 2};
    }
    for (int count = LEAVES; count < TERMS; count++) {
      const term a = terms[next_random(&state) % (uint64_t)count];
      const term b = terms[next_random(&state) % (uint64_t)count];
      const term made = combine(a, b, next_random(&state));
      CHECK(!fer_dim_is_known(made.dim) || made.dim == made.value);
      CHECK(!fer_dim_is_size(symbols, made.dim) || made.value >= 0);
      for (int other = 0; other < count; other++) {
        CHECK(!fer_dims_equal(made.dim, terms[other].dim) || made.value == terms[other].value);
      }
      terms[count] = made.value > -LARGEST && made.value < LARGEST ? made : a;
    }
  }
}

int main(void) {
  fer_pool* pool = NULL;
  CHECK_EQUAL(fer_pool_new(NULL, 0, &pool), FER_OK);
  fer_arena arena = fer_arena_make(pool, FER_FOR_GRAPH);
  CHECK_EQUAL(fer_arena_new(&arena, 1, &symbols), FER_OK);
  symbols->arena = &arena;
  RUN(equal_expressions_are_one_dimension);
  RUN(what_cannot_be_computed_is_unknown);
  RUN(no_simplification_changes_a_value);
  fer_arena_clear(&arena);
  fer_release(pool);
  return 0;
}
