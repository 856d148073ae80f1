/* ferrule.Regroup(inputs...) has outputs whose last axes have the sizes `widths`. With the inputs
 * side by side along that axis, and the outputs too, element i of the latter is `sources[i]`.
 * It stands for a Concat with the Slices, Splits and Gathers after it: a channel shuffle. */
#include "core/ops/families.h"
#include "core/ops/rules.h"

/* Gives the inputs' common shape, with the sum of their last axes. */
static fer_status join_inputs(const fer_inference* inference, fer_shape* out_shape) {
  *out_shape = *fer_input_shape(inference, 0);
  const int last = out_shape->rank - 1;
  fer_dim total = 0;
  for (int index = 0; index < inference->node->input_count; index++) {
    const fer_shape* shape = fer_input_shape(inference, index);
    bool fits = last >= 0 && shape->rank == out_shape->rank && shape->dims[last] > 0;
    for (int axis = 0; fits && axis < last; axis++) {
      fits = !fer_dims_conflict(shape->dims[axis], out_shape->dims[axis]);
      out_shape->dims[axis] = fer_dims_merge(shape->dims[axis], out_shape->dims[axis]);
    }
    if (!fits) {
      return fer_reject(inference, "cannot join %s and %s along their last axis",
                        fer_shape_text(fer_input_shape(inference, 0)).chars,
                        fer_shape_text(shape).chars);
    }
    total += shape->dims[last];
  }
  out_shape->dims[last] = total;
  return FER_OK;
}

static fer_status regroup_shape(const fer_inference* inference) {
  const fer_node* node = inference->node;
  const fer_integers sources = fer_node_integers(node, "sources");
  const fer_integers widths = fer_node_integers(node, "widths");
  fer_shape shape;
  FER_TRY(join_inputs(inference, &shape));
  bool valid = widths.count == (size_t)node->output_count;
  for (size_t i = 0; i < sources.count; i++) {
    valid = valid && sources.items[i] >= 0 && sources.items[i] < shape.dims[shape.rank - 1];
  }
  int64_t left = (int64_t)sources.count;
  for (int index = 0; valid && index < node->output_count; index++) {
    valid = widths.items[index] > 0 && widths.items[index] <= left;
    left -= valid ? widths.items[index] : 0;
    shape.dims[shape.rank - 1] = widths.items[index];
    fer_set_output_shape(inference, index, &shape);
  }
  return valid && left == 0
             ? FER_OK
             : fer_reject(inference, "sources and widths do not fit the inputs and the outputs");
}

const fer_op fer_regroup_ops[] = {
    {"ferrule.Regroup", "T T...", "T T...", FER_ONLY(FER_FLOAT32), "sources:ints! widths:ints!",
     .shape = regroup_shape},
    {0},
};
