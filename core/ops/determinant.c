#include "core/ops/families.h"
#include "core/ops/rules.h"

static fer_status determinant_shape(const fer_inference* inference) {
  fer_shape shape = *fer_input_shape(inference, 0);
  if (shape.rank < 2 || fer_dims_conflict(shape.dims[shape.rank - 2], shape.dims[shape.rank - 1])) {
    return fer_reject(inference, "X must end in a square matrix, but has shape %s",
                      fer_shape_text(&shape).chars);
  }
  shape.rank -= 2;
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

const fer_op fer_determinant_ops[] = {
    {.type = "Det",
     .inputs = "T",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .shape = determinant_shape},
    {0},
};
