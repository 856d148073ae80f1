/* Elementwise steps with no tensor between them:
 *
 *   ferrule.Formula(a, b?, c?)
 *
 * The value starts as `a`, and each step changes it. Step i has the kind `kinds[i]`, and
 * `alphas[i]` and `betas[i]` are the parameters of an activation. A function of two elements takes
 * the input `operands[i]` as its other operand, or with -1 the number `alphas[i]`. The inputs
 * broadcast.
 *
 * If `starts[j]` is not -1, input j stands for `width` elements of its last axis, from that one on.
 */
#ifndef FERRULE_CORE_OPS_MATH_FORMULA_H_
#define FERRULE_CORE_OPS_MATH_FORMULA_H_

#include "core/ops/activation.h"

enum { FER_FORMULA_INPUTS = 3, FER_FORMULA_STEPS = 8 };

/* A kind from FER_STEP_ACTIVATION on is that plus a fer_activation_kind. */
typedef enum fer_step_kind {
  FER_STEP_ADD,
  FER_STEP_MULTIPLY,
  FER_STEP_SUBTRACT,
  FER_STEP_SUBTRACT_FROM,
  FER_STEP_DIVIDE,
  FER_STEP_DIVIDE_INTO,
  FER_STEP_ACTIVATION,
} fer_step_kind;

/* Shaders read this as four words. */
typedef struct fer_formula_step {
  int32_t kind;
  int32_t operand;
  float alpha;
  float beta;
} fer_formula_step;

typedef struct fer_formula {
  int step_count;
  fer_formula_step steps[FER_FORMULA_STEPS];
  int64_t starts[FER_FORMULA_INPUTS];
  int64_t width;
} fer_formula;

/* Reads and checks the attributes. */
FER_MUST_CHECK fer_status fer_formula_of(const fer_node* node, fer_formula* out_formula);

void fer_set_formula(fer_builder* builder, fer_node* node, const fer_formula* formula);

/* The stride of input `index` along `axis` of a result of `rank`; 0 where it is broadcast. */
int64_t fer_formula_stride(const fer_formula* formula, int index, const fer_shape* shape, int rank,
                           int axis);

#endif
