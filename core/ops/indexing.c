/* Operators that read or write at positions which another tensor lists. */
#include "core/ops/indexing.h"

#include <inttypes.h>

#include "core/ops/families.h"
#include "core/ops/lists.h"

static fer_status gather_shape(const fer_inference* inference) {
  const fer_shape* data = fer_input_shape(inference, 0);
  const fer_shape* indices = fer_input_shape(inference, 1);
  int axis = 0;
  FER_TRY(fer_input_axis(inference, 0, &axis));
  FER_TRY(fer_check_output_rank(inference, data->rank - 1 + indices->rank));
  fer_shape output = {0};
  fer_shape_extend(&output, data, 0, axis);
  fer_shape_extend(&output, indices, 0, indices->rank);
  fer_shape_extend(&output, data, axis + 1, data->rank);
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static void gather_elements(const fer_inference* inference, fer_dim* out_elements) {
  const fer_shape* data = fer_input_shape(inference, 0);
  const int64_t index_count = fer_input_count(inference, 1);
  if (fer_input_count(inference, 0) <= 0 || index_count <= 0) {
    return;
  }
  const int axis = fer_checked_axis(inference->node, 0, data->rank);
  const int64_t size = data->dims[axis];
  const int64_t inner = fer_shape_product(data, axis + 1, data->rank);
  const int64_t count = fer_shape_count(&inference->outputs[0].shape);
  for (int64_t position = 0; position < count; position++) {
    const fer_dim index = fer_input_element(inference, 1, position / inner % index_count);
    if (index >= -size && index < size) {
      const int64_t outer = position / inner / index_count;
      const int64_t row = (outer * size) + (index < 0 ? index + size : index);
      out_elements[position] = fer_input_element(inference, 0, (row * inner) + (position % inner));
    }
  }
}

static fer_status check_element_indices(const fer_inference* inference) {
  const fer_shape* data = fer_input_shape(inference, 0);
  const fer_shape* indices = fer_input_shape(inference, 1);
  int axis = 0;
  FER_TRY(fer_input_axis(inference, 0, &axis));
  FER_TRY(fer_require_rank(inference, 1, "indices", data->rank));
  for (int other = 0; other < data->rank; other++) {
    if (other != axis && fer_dims_conflict(indices->dims[other], data->dims[other]) &&
        indices->dims[other] > data->dims[other]) {
      return fer_reject(inference, "indices %s are larger than data %s along axis %d",
                        fer_shape_text(indices).chars, fer_shape_text(data).chars, other);
    }
  }
  return FER_OK;
}

static fer_status gather_elements_shape(const fer_inference* inference) {
  FER_TRY(check_element_indices(inference));
  fer_set_output_shape(inference, 0, fer_input_shape(inference, 1));
  return FER_OK;
}

/* The shape of all the slices that tuples of indices address; of unknown rank if their length is.
 */
static fer_status addressed_shape(const fer_inference* inference, int64_t batch_rank,
                                  fer_shape* out_shape) {
  const fer_shape* data = fer_input_shape(inference, 0);
  const fer_shape* indices = fer_input_shape(inference, 1);
  if (batch_rank < 0 || batch_rank >= data->rank || batch_rank >= indices->rank) {
    return fer_reject(inference, "data %s and indices %s must each have more than %" PRId64 " axes",
                      fer_shape_text(data).chars, fer_shape_text(indices).chars, batch_rank);
  }
  const fer_dim length = indices->dims[indices->rank - 1];
  *out_shape = (fer_shape){.rank = FER_RANK_UNKNOWN};
  if (!fer_dim_is_known(length)) {
    return FER_OK;
  }
  if (length > data->rank - batch_rank) {
    return fer_reject(inference, "the tuples in indices %s are too long for data %s",
                      fer_shape_text(indices).chars, fer_shape_text(data).chars);
  }
  const int first_kept = (int)(batch_rank + length);
  FER_TRY(fer_check_output_rank(inference, indices->rank - 1 + data->rank - first_kept));
  out_shape->rank = 0;
  fer_shape_extend(out_shape, indices, 0, indices->rank - 1);
  fer_shape_extend(out_shape, data, first_kept, data->rank);
  return FER_OK;
}

static fer_status gather_nd_shape(const fer_inference* inference) {
  const fer_shape* data = fer_input_shape(inference, 0);
  const fer_shape* indices = fer_input_shape(inference, 1);
  const int64_t batch_rank = fer_node_integer(inference->node, "batch_dims", 0);
  FER_TRY(addressed_shape(inference, batch_rank, &inference->outputs[0].shape));
  for (int axis = 0; axis < batch_rank; axis++) {
    if (fer_dims_conflict(data->dims[axis], indices->dims[axis])) {
      return fer_reject(inference, "data %s and indices %s differ in batch axis %d",
                        fer_shape_text(data).chars, fer_shape_text(indices).chars, axis);
    }
  }
  return FER_OK;
}

fer_status fer_read_scatter_reduction(const fer_node* node, fer_scatter_reduction* out_reduction) {
  static const char* const names[] = {"none", "add", "mul", "max", "min", "mean", NULL};
  int choice = 0;
  FER_TRY(fer_node_choice(node, "reduction", names, &choice));
  *out_reduction = (fer_scatter_reduction)choice;
  return FER_OK;
}

static fer_dtype_set reducible_dtypes(fer_scatter_reduction reduction) {
  if (reduction == FER_SCATTER_MEAN) {
    return FER_NUMBERS;
  }
  const bool orders = reduction == FER_SCATTER_MAX || reduction == FER_SCATTER_MIN;
  const fer_dtype_set complex = FER_ONLY(FER_COMPLEX64) | FER_ONLY(FER_COMPLEX128);
  return FER_NUMBERS | FER_ONLY(FER_BOOL) | (orders ? 0 : complex);
}

static fer_status scatter_types(const fer_inference* inference) {
  fer_scatter_reduction reduction = FER_SCATTER_REPLACE;
  FER_TRY(fer_read_scatter_reduction(inference->node, &reduction));
  const fer_dtype dtype = fer_input_dtype(inference, 0);
  if (reduction != FER_SCATTER_REPLACE && !fer_dtype_in(dtype, reducible_dtypes(reduction))) {
    return fer_reject(inference, "reduction \"%s\" is not defined for %s",
                      fer_node_string(inference->node, "reduction", ""), fer_dtype_name(dtype));
  }
  fer_set_output_shape(inference, 0, fer_input_shape(inference, 0));
  return FER_OK;
}

static fer_status scatter_elements_shape(const fer_inference* inference) {
  FER_TRY(check_element_indices(inference));
  FER_TRY(fer_require_shape(inference, 2, "updates", fer_input_shape(inference, 1)));
  return fer_shape_like_input(inference);
}

static fer_status scatter_expand(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* result = fer_build(&builder, "ScatterElements", fer_node_input(node, 0),
                               fer_node_input(node, 1), fer_node_input(node, 2));
  fer_set_integer(&builder, fer_built(result), "axis", fer_node_integer(node, "axis", 0));
  return fer_builder_replace(&builder, result);
}

static fer_status scatter_nd_shape(const fer_inference* inference) {
  fer_shape updates;
  FER_TRY(addressed_shape(inference, 0, &updates));
  if (updates.rank != FER_RANK_UNKNOWN) {
    FER_TRY(fer_require_shape(inference, 2, "updates", &updates));
  }
  return fer_shape_like_input(inference);
}

static fer_status tensor_scatter_shape(const fer_inference* inference) {
  static const char* const modes[] = {"linear", "circular", NULL};
  const fer_shape* cache = fer_input_shape(inference, 0);
  int mode = 0;
  int axis = 0;
  FER_TRY(fer_node_choice(inference->node, "mode", modes, &mode));
  FER_TRY(fer_input_axis(inference, -2, &axis));
  if (axis == 0) {
    return fer_reject(inference, "the sequence axis cannot be 0, which is the batch");
  }
  const fer_shape expected = fer_shape_with(cache, axis, FER_DIM_UNKNOWN);
  FER_TRY(fer_require_shape(inference, 1, "update", &expected));
  FER_TRY(fer_require_shape(inference, 2, "write_indices", &FER_SHAPE(cache->dims[0])));
  const fer_shape* update = fer_input_shape(inference, 1);
  if (fer_dims_conflict(update->dims[axis], cache->dims[axis]) &&
      update->dims[axis] > cache->dims[axis]) {
    return fer_reject(inference, "update %s is longer than the cache %s",
                      fer_shape_text(update).chars, fer_shape_text(cache).chars);
  }
  return fer_shape_like_input(inference);
}

static fer_status reverse_sequence_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  const int64_t batch_axis = fer_node_integer(inference->node, "batch_axis", 1);
  const int64_t time_axis = fer_node_integer(inference->node, "time_axis", 0);
  if (!(batch_axis == 0 && time_axis == 1) && !(batch_axis == 1 && time_axis == 0)) {
    return fer_reject(inference,
                      "batch_axis and time_axis are %" PRId64 " and %" PRId64
                      "; one must be 0 and the other 1",
                      batch_axis, time_axis);
  }
  if (input->rank < 2) {
    return fer_reject(inference, "the input %s needs at least 2 axes", fer_shape_text(input).chars);
  }
  FER_TRY(fer_require_shape(inference, 1, "sequence_lens", &FER_SHAPE(input->dims[batch_axis])));
  return fer_shape_like_input(inference);
}

const fer_op fer_indexing_ops[] = {
    {.type = "Gather",
     .inputs = "T index",
     .outputs = "T",
     .attributes = "axis:int",
     .shape = gather_shape,
     .elements = gather_elements},
    {.type = "GatherElements",
     .inputs = "T index",
     .outputs = "T",
     .attributes = "axis:int",
     .shape = gather_elements_shape},
    {.type = "GatherND",
     .inputs = "T index",
     .outputs = "T",
     .attributes = "batch_dims:int",
     .shape = gather_nd_shape},
    {.type = "Scatter",
     .inputs = "T index T",
     .outputs = "T",
     .attributes = "axis:int",
     .expand = scatter_expand},
    {.type = "ScatterElements",
     .inputs = "T index T",
     .outputs = "T",
     .attributes = "axis:int reduction:string",
     .types = scatter_types,
     .shape = scatter_elements_shape},
    {.type = "ScatterND",
     .inputs = "T index T",
     .outputs = "T",
     .attributes = "reduction:string",
     .types = scatter_types,
     .shape = scatter_nd_shape},
    {.type = "TensorScatter",
     .inputs = "T T int64?",
     .outputs = "T",
     .attributes = "axis:int mode:string",
     .shape = tensor_scatter_shape},
    {.type = "ReverseSequence",
     .inputs = "T int64",
     .outputs = "T",
     .attributes = "batch_axis:int time_axis:int",
     .shape = reverse_sequence_shape},
    {0},
};
