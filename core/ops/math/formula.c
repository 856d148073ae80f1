#include "core/ops/math/formula.h"

#include <inttypes.h>

#include "core/ops/families.h"
#include "core/ops/rules.h"

static bool is_step(const fer_node* node, int64_t kind, int64_t operand) {
  const bool has_operand =
      operand >= 0 && operand < FER_FORMULA_INPUTS && fer_node_input(node, (int)operand) != NULL;
  return kind >= 0 && kind < FER_STEP_ACTIVATION + FER_ACTIVATION_COUNT &&
         (operand == -1 || has_operand);
}

fer_status fer_formula_of(const fer_node* node, fer_formula* out_formula) {
  const fer_integers kinds = fer_node_integers(node, "kinds");
  const fer_integers operands = fer_node_integers(node, "operands");
  const fer_integers starts = fer_node_integers(node, "starts");
  const fer_floats alphas = fer_node_floats(node, "alphas");
  const fer_floats betas = fer_node_floats(node, "betas");
  if (kinds.count < 1 || kinds.count > FER_FORMULA_STEPS || operands.count != kinds.count ||
      alphas.count != kinds.count || betas.count != kinds.count ||
      starts.count != FER_FORMULA_INPUTS) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "it needs %d starts, and equally many kinds, operands, alphas and betas, "
                         "from 1 to %d",
                         FER_FORMULA_INPUTS, FER_FORMULA_STEPS);
  }
  *out_formula = (fer_formula){.step_count = (int)kinds.count,
                               .starts = {starts.items[0], starts.items[1], starts.items[2]},
                               .width = fer_node_integer(node, "width", 0)};
  for (size_t i = 0; i < kinds.count; i++) {
    if (!is_step(node, kinds.items[i], operands.items[i])) {
      return fer_node_fail(node, FER_INVALID_MODEL,
                           "no step has the kind %" PRId64 " and the operand %" PRId64,
                           kinds.items[i], operands.items[i]);
    }
    out_formula->steps[i] = (fer_formula_step){(int32_t)kinds.items[i], (int32_t)operands.items[i],
                                               alphas.items[i], betas.items[i]};
  }
  return FER_OK;
}

void fer_set_formula(fer_builder* builder, fer_node* node, const fer_formula* formula) {
  const size_t count = (size_t)formula->step_count;
  int64_t kinds[FER_FORMULA_STEPS] = {0};
  int64_t operands[FER_FORMULA_STEPS] = {0};
  float alphas[FER_FORMULA_STEPS] = {0};
  float betas[FER_FORMULA_STEPS] = {0};
  for (size_t i = 0; i < count; i++) {
    kinds[i] = formula->steps[i].kind;
    operands[i] = formula->steps[i].operand;
    alphas[i] = formula->steps[i].alpha;
    betas[i] = formula->steps[i].beta;
  }
  fer_set_integers(builder, node, "kinds", kinds, count);
  fer_set_integers(builder, node, "operands", operands, count);
  fer_set_floats(builder, node, "alphas", alphas, count);
  fer_set_floats(builder, node, "betas", betas, count);
  fer_set_integers(builder, node, "starts", formula->starts, FER_FORMULA_INPUTS);
  fer_set_integer(builder, node, "width", formula->width);
}

int64_t fer_formula_stride(const fer_formula* formula, int index, const fer_shape* shape, int rank,
                           int axis) {
  const int own = axis - (rank - shape->rank);
  if (own < 0) {
    return 0;
  }
  const bool is_cut = formula->starts[index] >= 0 && axis == rank - 1;
  const int64_t size = is_cut ? formula->width : shape->dims[own];
  return size != 1 ? fer_shape_product(shape, own + 1, shape->rank) : 0;
}

static fer_status cut(const fer_inference* inference, int64_t start, int64_t width,
                      fer_shape* shape) {
  const fer_dim size = shape->rank > 0 ? shape->dims[shape->rank - 1] : FER_DIM_UNKNOWN;
  if (!fer_dim_is_known(size) || start < 0 || width < 0 || start > size - width) {
    return fer_reject(inference, "the last axis of %s has no %" PRId64 " elements from %" PRId64,
                      fer_shape_text(shape).chars, width, start);
  }
  shape->dims[shape->rank - 1] = width;
  return FER_OK;
}

static fer_status formula_shape(const fer_inference* inference) {
  fer_formula formula;
  FER_TRY(fer_formula_of(inference->node, &formula));
  fer_shape result = {0};
  for (int index = 0; index < FER_FORMULA_INPUTS; index++) {
    if (fer_input(inference, index) != NULL) {
      fer_shape shape = *fer_input_shape(inference, index);
      const int64_t start = formula.starts[index];
      FER_TRY(start != -1 ? cut(inference, start, formula.width, &shape) : FER_OK);
      FER_TRY(fer_broadcast(inference, &result, &shape, &result));
    }
  }
  fer_set_output_shape(inference, 0, &result);
  return FER_OK;
}

const fer_op fer_formula_ops[] = {
    {"ferrule.Formula", "T T? T?", "T", FER_ONLY(FER_FLOAT32) | FER_ONLY(FER_FLOAT16),
     "kinds:ints! operands:ints! alphas:floats! betas:floats! starts:ints! width:int",
     .shape = formula_shape},
    {0},
};
