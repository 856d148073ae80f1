/* An expression is `offset + coefficient * (a product of atoms)`, in one canonical form, so that
 * equal ones intern to one number. An atom is a symbol, or an operation that this form cannot hold.
 */
#include "core/graph/dim.h"

#include <string.h>

#include "core/base/checked.h"

enum { MAX_FACTORS = 6 };

typedef enum operation {
  TERM,
  SYMBOL,
  SUM,
  PRODUCT,
  QUOTIENT,
  MINIMUM,
  MAXIMUM,
  BROADCAST
} operation;

/* Interned by its bytes, so it has no padding. */
typedef struct form {
  int64_t operation;
  int64_t offset;
  int64_t coefficient;
  int64_t factor_count;
  fer_dim factors[MAX_FACTORS]; /* a term's atoms in ascending order, or an atom's two operands */
} form;

typedef struct fer_expression {
  form form;
  fer_dim dim;
  bool is_size;
} expression;

static const expression* expression_of(const fer_symbols* symbols, fer_dim dim) {
  return symbols->expressions[dim - FER_DIM_UNKNOWN - 1];
}

static bool is_expression(const fer_symbols* symbols, fer_dim dim) {
  return symbols != NULL && !fer_dim_is_known(dim) && dim != FER_DIM_UNKNOWN &&
         (uint64_t)(dim - FER_DIM_UNKNOWN) <= symbols->count;
}

static bool both_known(fer_dim a, fer_dim b) { return fer_dim_is_known(a) && fer_dim_is_known(b); }

static bool both_usable(const fer_symbols* symbols, fer_dim a, fer_dim b) {
  return (fer_dim_is_known(a) || is_expression(symbols, a)) &&
         (fer_dim_is_known(b) || is_expression(symbols, b));
}

bool fer_dim_is_size(const fer_symbols* symbols, fer_dim dim) {
  if (fer_dim_is_known(dim)) {
    return dim >= 0;
  }
  return is_expression(symbols, dim) && expression_of(symbols, dim)->is_size;
}

static fer_status add_expression(fer_symbols* symbols, const form* content, bool is_size) {
  expression* added = NULL;
  FER_TRY(fer_arena_new(symbols->arena, 1, &added));
  FER_TRY(fer_arena_grow(symbols->arena, symbols->count, sizeof(expression*),
                         (void*)&symbols->expressions));
  *added = (expression){*content, FER_DIM_UNKNOWN + 1 + (int64_t)symbols->count, is_size};
  if (content->operation != SYMBOL) {
    FER_TRY(fer_table_put(&symbols->interned, symbols->arena, &added->form, sizeof(form), added));
  }
  symbols->expressions[symbols->count++] = added;
  return FER_OK;
}

static fer_dim intern(fer_symbols* symbols, const form* content, bool is_size) {
  if (symbols == NULL) {
    return FER_DIM_UNKNOWN;
  }
  const expression* found = fer_table_find(&symbols->interned, content, sizeof *content);
  if (found != NULL) {
    return found->dim;
  }
  if (add_expression(symbols, content, is_size) != FER_OK) {
    return FER_DIM_UNKNOWN;
  }
  return FER_DIM_UNKNOWN + (int64_t)symbols->count;
}

fer_dim fer_dim_new_symbol(fer_symbols* symbols) {
  return intern(symbols, &(form){.operation = SYMBOL}, true);
}

static fer_dim atom(fer_symbols* symbols, operation kind, fer_dim a, fer_dim b) {
  const bool a_is_size = fer_dim_is_size(symbols, a);
  const bool b_is_size = fer_dim_is_size(symbols, b);
  const bool is_size =
      kind == BROADCAST || (kind == MAXIMUM ? a_is_size || b_is_size : a_is_size && b_is_size);
  const bool swap = kind != QUOTIENT && b < a;
  return intern(symbols, &(form){.operation = kind, .factors = {swap ? b : a, swap ? a : b}},
                is_size);
}

static form as_term(const fer_symbols* symbols, fer_dim dim) {
  if (fer_dim_is_known(dim)) {
    return (form){.offset = dim};
  }
  const form* content = &expression_of(symbols, dim)->form;
  if (content->operation == TERM) {
    return *content;
  }
  return (form){.coefficient = 1, .factor_count = 1, .factors = {dim}};
}

static fer_dim checked_result(bool fits, int64_t value) {
  return fits && fer_dim_is_known(value) ? value : FER_DIM_UNKNOWN;
}

static fer_dim from_term(fer_symbols* symbols, const form* term) {
  if (term->coefficient == 0 || term->factor_count == 0) {
    int64_t value = 0;
    const bool fits = fer_checked_add(term->offset, term->coefficient, &value);
    return checked_result(fits, value);
  }
  if (term->offset == 0 && term->coefficient == 1 && term->factor_count == 1) {
    return term->factors[0];
  }
  bool is_size = term->offset >= 0 && term->coefficient > 0;
  for (int64_t index = 0; index < term->factor_count; index++) {
    is_size = is_size && fer_dim_is_size(symbols, term->factors[index]);
  }
  return intern(symbols, term, is_size);
}

static bool same_factors(const form* a, const form* b) {
  return memcmp(a->factors, b->factors, sizeof a->factors) == 0;
}

fer_dim fer_dim_add(fer_symbols* symbols, fer_dim a, fer_dim b) {
  if (both_known(a, b)) {
    int64_t sum = 0;
    const bool fits = fer_checked_add(a, b, &sum);
    return checked_result(fits, sum);
  }
  if (!both_usable(symbols, a, b)) {
    return FER_DIM_UNKNOWN;
  }
  const form left = as_term(symbols, a);
  const form right = as_term(symbols, b);
  if (left.factor_count > 0 && right.factor_count > 0 && !same_factors(&left, &right)) {
    return atom(symbols, SUM, a, b);
  }
  form sum = left.factor_count > 0 ? left : right;
  const bool fits = fer_checked_add(left.offset, right.offset, &sum.offset) &&
                    fer_checked_add(left.coefficient, right.coefficient, &sum.coefficient);
  return fits ? from_term(symbols, &sum) : FER_DIM_UNKNOWN;
}

fer_dim fer_dim_subtract(fer_symbols* symbols, fer_dim a, fer_dim b) {
  const form* whole = is_expression(symbols, a) ? &expression_of(symbols, a)->form : NULL;
  for (int index = 0; whole != NULL && whole->operation == SUM && index < 2; index++) {
    if (whole->factors[index] == b) {
      return whole->factors[1 - index];
    }
  }
  return fer_dim_add(symbols, a, fer_dim_multiply(symbols, b, -1));
}

static fer_dim scale(fer_symbols* symbols, fer_dim dim, int64_t factor) {
  form term = as_term(symbols, dim);
  const bool fits = fer_checked_multiply(term.offset, factor, &term.offset) &&
                    fer_checked_multiply(term.coefficient, factor, &term.coefficient);
  return fits ? from_term(symbols, &term) : FER_DIM_UNKNOWN;
}

static void insert_factor(form* term, fer_dim factor) {
  int64_t position = term->factor_count++;
  for (; position > 0 && term->factors[position - 1] > factor; position--) {
    term->factors[position] = term->factors[position - 1];
  }
  term->factors[position] = factor;
}

static bool remove_factor(form* term, fer_dim factor) {
  for (int64_t index = 0; index < term->factor_count; index++) {
    if (term->factors[index] == factor) {
      term->factor_count--;
      memmove(&term->factors[index], &term->factors[index + 1],
              (size_t)(term->factor_count - index) * sizeof(fer_dim));
      term->factors[term->factor_count] = 0;
      return true;
    }
  }
  return false;
}

fer_dim fer_dim_multiply(fer_symbols* symbols, fer_dim a, fer_dim b) {
  if (both_known(a, b)) {
    int64_t product = 0;
    const bool fits = fer_checked_multiply(a, b, &product);
    return checked_result(fits, product);
  }
  if (a == 0 || b == 0) {
    return 0;
  }
  if (!both_usable(symbols, a, b)) {
    return FER_DIM_UNKNOWN;
  }
  if (fer_dim_is_known(a) || fer_dim_is_known(b)) {
    return fer_dim_is_known(b) ? scale(symbols, a, b) : scale(symbols, b, a);
  }
  form product = as_term(symbols, a);
  const form right = as_term(symbols, b);
  if (product.offset != 0 || right.offset != 0 ||
      product.factor_count + right.factor_count > MAX_FACTORS) {
    return atom(symbols, PRODUCT, a, b);
  }
  for (int64_t index = 0; index < right.factor_count; index++) {
    insert_factor(&product, right.factors[index]);
  }
  const bool fits =
      fer_checked_multiply(product.coefficient, right.coefficient, &product.coefficient);
  return fits ? from_term(symbols, &product) : FER_DIM_UNKNOWN;
}

/* Divides `term` by `divisor` if that leaves no remainder, whatever the symbols are. */
static bool divide_exactly(form* term, const form* divisor) {
  const bool is_number = divisor->factor_count == 0;
  const int64_t number = is_number ? divisor->offset : divisor->coefficient;
  if (number <= 0 || term->coefficient % number != 0 || term->offset % number != 0) {
    return false;
  }
  if (!is_number && (term->offset != 0 || divisor->offset != 0)) {
    return false;
  }
  for (int64_t index = 0; index < divisor->factor_count; index++) {
    if (!remove_factor(term, divisor->factors[index])) {
      return false;
    }
  }
  term->offset /= number;
  term->coefficient /= number;
  return true;
}

fer_dim fer_dim_divide(fer_symbols* symbols, fer_dim a, fer_dim b) {
  if (b == 0 || (a == INT64_MIN && b == -1) || !both_usable(symbols, a, b)) {
    return FER_DIM_UNKNOWN;
  }
  if (both_known(a, b)) {
    return checked_result(true, a / b);
  }
  if (a == b) {
    return 1;
  }
  form quotient = as_term(symbols, a);
  const form divisor = as_term(symbols, b);
  return divide_exactly(&quotient, &divisor) ? from_term(symbols, &quotient)
                                             : atom(symbols, QUOTIENT, a, b);
}

/* Whether a <= b on every run. A size stays below any number from 2^60 on. */
static bool never_above(fer_symbols* symbols, fer_dim a, fer_dim b) {
  if (both_known(a, b)) {
    return a <= b;
  }
  if (fer_dim_is_known(b) && b >= ((int64_t)1 << 60)) {
    return true;
  }
  if (fer_dim_is_known(a) && a <= 0 && fer_dim_is_size(symbols, b)) {
    return true;
  }
  return a == b || fer_dim_is_size(symbols, fer_dim_subtract(symbols, b, a));
}

static fer_dim choose(fer_symbols* symbols, operation kind, fer_dim a, fer_dim b) {
  if (!both_usable(symbols, a, b)) {
    return FER_DIM_UNKNOWN;
  }
  if (never_above(symbols, a, b)) {
    return kind == MINIMUM ? a : b;
  }
  if (never_above(symbols, b, a)) {
    return kind == MINIMUM ? b : a;
  }
  return atom(symbols, kind, a, b);
}

fer_dim fer_dim_min(fer_symbols* symbols, fer_dim a, fer_dim b) {
  return choose(symbols, MINIMUM, a, b);
}

fer_dim fer_dim_max(fer_symbols* symbols, fer_dim a, fer_dim b) {
  return choose(symbols, MAXIMUM, a, b);
}

/* Whether `whole` was made by broadcasting `part` with something, a few steps back at most. */
static bool absorbs(const fer_symbols* symbols, fer_dim whole, fer_dim part, int depth) {
  if (whole == part) {
    return true;
  }
  const form* content = &expression_of(symbols, whole)->form;
  return depth > 0 && content->operation == BROADCAST &&
         (absorbs(symbols, content->factors[0], part, depth - 1) ||
          absorbs(symbols, content->factors[1], part, depth - 1));
}

fer_dim fer_dim_broadcast(fer_symbols* symbols, fer_dim a, fer_dim b) {
  enum { SEARCH_DEPTH = 6 };
  if (a == 1 || (fer_dim_is_known(b) && b != 1)) {
    return b;
  }
  if (b == 1 || fer_dim_is_known(a)) {
    return a;
  }
  if (!both_usable(symbols, a, b)) {
    return FER_DIM_UNKNOWN;
  }
  if (absorbs(symbols, a, b, SEARCH_DEPTH)) {
    return a;
  }
  return absorbs(symbols, b, a, SEARCH_DEPTH) ? b : atom(symbols, BROADCAST, a, b);
}
