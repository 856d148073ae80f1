/* Dimensions: plain integers, or interned expressions of symbols. Two dimensions that compare equal
 * with == are equal on every run, unless they are FER_DIM_UNKNOWN. */
#ifndef FERRULE_CORE_GRAPH_DIM_H_
#define FERRULE_CORE_GRAPH_DIM_H_

#include <stdbool.h>

#include "core/base/table.h"

/* A known integer stands for itself, negative ones too. Expressions are numbered in a band near
 * -2^62, which fer_dim_of() keeps integers out of. */
typedef int64_t fer_dim;

#define FER_DIM_UNKNOWN (-((int64_t)1 << 62))
#define FER_DIM_BAND ((int64_t)1 << 32)

static inline bool fer_dim_is_known(fer_dim dim) {
  return dim < FER_DIM_UNKNOWN || dim >= FER_DIM_UNKNOWN + FER_DIM_BAND;
}

/* For integers from a model or an input. Those in the band, far beyond any size, move just out. */
static inline fer_dim fer_dim_of(int64_t value) {
  return fer_dim_is_known(value) ? value : FER_DIM_UNKNOWN - 1;
}

/* Whether the two are equal on every run. */
static inline bool fer_dims_equal(fer_dim a, fer_dim b) { return a == b && a != FER_DIM_UNKNOWN; }

/* Whether the two differ on every run. */
static inline bool fer_dims_conflict(fer_dim a, fer_dim b) {
  return a != b && fer_dim_is_known(a) && fer_dim_is_known(b);
}

/* The more informative of two dimensions that an operator requires to be equal. */
static inline fer_dim fer_dims_merge(fer_dim a, fer_dim b) {
  return fer_dim_is_known(b) || a == FER_DIM_UNKNOWN ? b : a;
}

/* The expressions of one graph and its subgraphs. */
typedef struct fer_symbols {
  fer_arena* arena;
  fer_table interned;
  struct fer_expression** expressions;
  size_t count;
} fer_symbols;

/* None of these fails. They give FER_DIM_UNKNOWN on overflow, on division by zero, for an unknown
 * operand, and for want of memory. `symbols` may be NULL when all operands are known. */

/* A new symbol for a size, which is never negative. */
fer_dim fer_dim_new_symbol(fer_symbols* symbols);
fer_dim fer_dim_add(fer_symbols* symbols, fer_dim a, fer_dim b);
fer_dim fer_dim_subtract(fer_symbols* symbols, fer_dim a, fer_dim b);
fer_dim fer_dim_multiply(fer_symbols* symbols, fer_dim a, fer_dim b);
/* Rounds towards zero. Common factors cancel: (batch * 768) / (batch * 64) is 12. */
fer_dim fer_dim_divide(fer_symbols* symbols, fer_dim a, fer_dim b);
fer_dim fer_dim_min(fer_symbols* symbols, fer_dim a, fer_dim b);
fer_dim fer_dim_max(fer_symbols* symbols, fer_dim a, fer_dim b);
/* The size that two broadcast to. Check known ones for a conflict first. */
fer_dim fer_dim_broadcast(fer_symbols* symbols, fer_dim a, fer_dim b);

/* Whether `dim` is at least zero on every run. */
bool fer_dim_is_size(const fer_symbols* symbols, fer_dim dim);

#endif
