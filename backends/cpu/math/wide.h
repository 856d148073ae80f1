/* The plain kernels of this folder serve every dtype with one loop for integers and one for floats:
 * they convert a chunk of elements to 64 bits, compute, and convert back. */
#ifndef FERRULE_BACKENDS_CPU_MATH_WIDE_H_
#define FERRULE_BACKENDS_CPU_MATH_WIDE_H_

#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/runtime/kernel.h"

enum { FER_CHUNK = 128 };

/* What they take. Halves are left to be widened, which is faster than converting them here. */
#define FER_PLAIN_DTYPES (FER_WIDE_FLOATS | FER_INTEGERS | FER_ONLY(FER_BOOL))

typedef union fer_wide {
  double real;
  int64_t whole;
  uint64_t bits;
} fer_wide;

/* FER_INT64, FER_UINT64 (which has the same bits, and another order) or FER_FLOAT64. */
static inline fer_dtype fer_wide_dtype(fer_dtype dtype) {
  if (dtype == FER_UINT64) {
    return dtype;
  }
  return fer_dtype_in(dtype, FER_WHOLE_DTYPES) ? FER_INT64 : FER_FLOAT64;
}

static inline bool fer_wide_less(fer_dtype wide_dtype, fer_wide a, fer_wide b) {
  if (wide_dtype == FER_FLOAT64) {
    return a.real < b.real;
  }
  return wide_dtype == FER_UINT64 ? a.bits < b.bits : a.whole < b.whole;
}

/* The address of an element of an operand that is not packed. */
static inline void* fer_operand_at(const fer_operand* operand, int64_t index) {
  return (char*)operand->data + (index * fer_dtype_size(operand->dtype));
}

static inline void fer_wide_load(fer_dtype wide_dtype, fer_wide* to, const fer_operand* from,
                                 int64_t start, int64_t count) {
  fer_convert(wide_dtype, to, from->dtype, fer_operand_at(from, start), count);
}

static inline void fer_wide_store(const fer_operand* to, int64_t start, fer_dtype wide_dtype,
                                  const fer_wide* from, int64_t count) {
  fer_convert(to->dtype, fer_operand_at(to, start), wide_dtype, from, count);
}

#endif
