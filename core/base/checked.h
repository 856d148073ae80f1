/* Integer arithmetic that reports overflow, and small numeric helpers. */
#ifndef FERRULE_CORE_BASE_CHECKED_H_
#define FERRULE_CORE_BASE_CHECKED_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each returns false if the exact result does not fit `*out`, which may be of any integer type. */
#define fer_checked_add(a, b, out) (!__builtin_add_overflow((a), (b), (out)))
#define fer_checked_subtract(a, b, out) (!__builtin_sub_overflow((a), (b), (out)))
#define fer_checked_multiply(a, b, out) (!__builtin_mul_overflow((a), (b), (out)))

static inline int64_t fer_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t fer_max(int64_t a, int64_t b) { return a > b ? a : b; }

static inline int64_t fer_clamp(int64_t value, int64_t low, int64_t high) {
  return fer_min(fer_max(value, low), high);
}

/* For `value` >= 0 and `divisor` > 0. */
static inline int64_t fer_divide_up(int64_t value, int64_t divisor) {
  return (value / divisor) + (value % divisor != 0);
}

static inline size_t fer_round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

#endif
