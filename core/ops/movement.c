/* Operators that reorder or repeat the elements of one tensor. */
#include "core/ops/movement.h"

#include <inttypes.h>

#include "core/ops/families.h"
#include "core/ops/strided.h"

fer_status fer_transpose_order(const fer_node* node, int rank, fer_axis_list* out_order) {
  const fer_integers perm = fer_node_integers(node, "perm");
  int64_t reversed[FER_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    reversed[axis] = rank - 1 - axis;
  }
  if (perm.count != 0 && perm.count != (size_t)rank) {
    return fer_node_fail(node, FER_INVALID_MODEL, "perm has %zu axes, and the input has rank %d",
                         perm.count, rank);
  }
  return fer_resolve_axis_list(node, perm.count != 0 ? perm.items : reversed, rank, rank,
                               out_order);
}

static fer_status transpose_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  fer_axis_list order;
  FER_TRY(fer_transpose_order(inference->node, input->rank, &order));
  fer_shape output = {.rank = input->rank};
  for (int axis = 0; axis < input->rank; axis++) {
    output.dims[axis] = input->dims[order.items[axis]];
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static fer_status transpose_types(const fer_inference* inference) {
  const size_t rank = fer_node_integers(inference->node, "perm").count;
  if (rank > 0 && rank <= FER_MAX_RANK) {
    inference->outputs[0].shape = fer_shape_of_rank((int)rank);
  }
  return FER_OK;
}

static void describe_permutation(const fer_shape* input, const int* order, fer_copy* out_copy) {
  int64_t input_strides[FER_MAX_RANK];
  int64_t sizes[FER_MAX_RANK];
  int64_t strides[FER_MAX_RANK];
  fer_shape_strides(input, input_strides);
  for (int axis = 0; axis < input->rank; axis++) {
    sizes[axis] = input->dims[order[axis]];
    strides[axis] = input_strides[order[axis]];
  }
  fer_copy_to_dense(out_copy, input->rank, sizes, strides);
}

static bool describe_transpose(const fer_inference* inference, fer_copy* out_copy) {
  const fer_shape* input = fer_input_shape(inference, 0);
  fer_axis_list order;
  if (fer_transpose_order(inference->node, input->rank, &order) != FER_OK) {
    return false;
  }
  describe_permutation(input, order.items, out_copy);
  return true;
}

static fer_status expand_shape(const fer_inference* inference) {
  fer_shape target;
  FER_TRY(fer_input_as_shape(inference, 1, "the shape", &target));
  if (target.rank == FER_RANK_UNKNOWN) {
    return FER_OK;
  }
  FER_TRY(fer_broadcast(inference, fer_input_shape(inference, 0), &target, &target));
  fer_set_output_shape(inference, 0, &target);
  return FER_OK;
}

static bool describe_expand(const fer_inference* inference, fer_copy* out_copy) {
  const fer_shape* input = fer_input_shape(inference, 0);
  const fer_shape* output = &inference->outputs[0].shape;
  int64_t strides[FER_MAX_RANK] = {0};
  int64_t* aligned = strides + (output->rank - input->rank);
  fer_shape_strides(input, aligned);
  for (int axis = 0; axis < input->rank; axis++) {
    if (input->dims[axis] == 1) {
      aligned[axis] = 0;
    }
  }
  fer_copy_to_dense(out_copy, output->rank, output->dims, strides);
  return true;
}

static fer_edge* build_integer_list(fer_builder* builder, fer_edge* scalar) {
  return fer_build(builder, "Reshape", fer_build_cast(builder, scalar, FER_INT64),
                   fer_build_list(builder, 1));
}

/* The first Tile took one count and one axis. */
static fer_status tile_upgrade(fer_node* node) {
  if (node->opset >= 6 || node->input_count != 3) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_edge* input = fer_node_input(node, 0);
  fer_edge* count = build_integer_list(&builder, fer_node_input(node, 1));
  fer_edge* axis = build_integer_list(&builder, fer_node_input(node, 2));
  fer_edge* rank = fer_build(&builder, "Shape", fer_build(&builder, "Shape", input));
  fer_edge* ones = fer_build(&builder, "Expand", fer_build_list(&builder, 1), rank);
  fer_edge* repeats = fer_build(&builder, "ScatterElements", ones, axis, count);
  return fer_builder_replace(&builder, fer_build(&builder, "Tile", input, repeats));
}

static fer_status tile_shape(const fer_inference* inference) {
  const fer_shape* input = fer_input_shape(inference, 0);
  fer_shape repeats;
  FER_TRY(fer_input_as_shape(inference, 1, "repeats", &repeats));
  if (repeats.rank != FER_RANK_UNKNOWN && repeats.rank != input->rank) {
    return fer_reject(inference, "repeats has %d entries, and needs one for each axis of %s",
                      repeats.rank, fer_shape_text(input).chars);
  }
  fer_shape output = fer_shape_of_rank(input->rank);
  for (int axis = 0; axis < repeats.rank; axis++) {
    output.dims[axis] = fer_dim_multiply(inference->symbols, input->dims[axis], repeats.dims[axis]);
  }
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static bool describe_tile(const fer_inference* inference, fer_copy* out_copy) {
  const fer_shape* input = fer_input_shape(inference, 0);
  int64_t input_strides[FER_MAX_RANK];
  int64_t sizes[FER_MAX_COPY_RANK];
  int64_t strides[FER_MAX_COPY_RANK];
  fer_shape_strides(input, input_strides);
  for (int axis = 0; axis < input->rank; axis++) {
    sizes[2 * axis] = inference->outputs[0].shape.dims[axis] / input->dims[axis];
    strides[2 * axis] = 0;
    sizes[(2 * axis) + 1] = input->dims[axis];
    strides[(2 * axis) + 1] = input_strides[axis];
  }
  fer_copy_to_dense(out_copy, 2 * input->rank, sizes, strides);
  return true;
}

static const char* const block_modes[] = {"DCR", "CRD", NULL};

static fer_status read_block_size(const fer_inference* inference, int64_t* out_size) {
  int mode = 0;
  FER_TRY(fer_node_choice(inference->node, "mode", block_modes, &mode));
  FER_TRY(fer_require_rank(inference, 0, "the input", 4));
  *out_size = fer_node_integer(inference->node, "blocksize", 0);
  if (*out_size < 1 || *out_size > (1 << 20)) {
    return fer_reject(inference, "blocksize is %" PRId64 ", and must be from 1 to 2^20", *out_size);
  }
  return FER_OK;
}

static bool channels_vary_slowest(const fer_node* node) {
  return fer_text_equal(fer_node_string(node, "mode", "DCR"), "CRD");
}

static fer_status divide_axis(const fer_inference* inference, int axis, int64_t divisor,
                              fer_shape* shape) {
  const fer_dim size = shape->dims[axis];
  if (fer_dim_is_known(size) && size % divisor != 0) {
    return fer_reject(inference, "axis %d of %s must be a multiple of %" PRId64, axis,
                      fer_shape_text(fer_input_shape(inference, 0)).chars, divisor);
  }
  shape->dims[axis] = fer_dim_divide(inference->symbols, size, divisor);
  return FER_OK;
}

static fer_status depth_to_space_shape(const fer_inference* inference) {
  int64_t block = 0;
  FER_TRY(read_block_size(inference, &block));
  fer_shape output = *fer_input_shape(inference, 0);
  FER_TRY(divide_axis(inference, 1, block * block, &output));
  output.dims[2] = fer_dim_multiply(inference->symbols, output.dims[2], block);
  output.dims[3] = fer_dim_multiply(inference->symbols, output.dims[3], block);
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static bool describe_depth_to_space(const fer_inference* inference, fer_copy* out_copy) {
  const fer_dim* dims = fer_input_shape(inference, 0)->dims;
  const int64_t block = fer_node_integer(inference->node, "blocksize", 1);
  const int64_t channels = dims[1] / (block * block);
  if (channels_vary_slowest(inference->node)) {
    describe_permutation(&FER_SHAPE(dims[0], channels, block, block, dims[2], dims[3]),
                         (const int[]){0, 1, 4, 2, 5, 3}, out_copy);
  } else {
    describe_permutation(&FER_SHAPE(dims[0], block, block, channels, dims[2], dims[3]),
                         (const int[]){0, 3, 4, 1, 5, 2}, out_copy);
  }
  return true;
}

static fer_status space_to_depth_shape(const fer_inference* inference) {
  int64_t block = 0;
  FER_TRY(read_block_size(inference, &block));
  fer_shape output = *fer_input_shape(inference, 0);
  output.dims[1] = fer_dim_multiply(inference->symbols, output.dims[1], block * block);
  FER_TRY(divide_axis(inference, 2, block, &output));
  FER_TRY(divide_axis(inference, 3, block, &output));
  fer_set_output_shape(inference, 0, &output);
  return FER_OK;
}

static bool describe_space_to_depth(const fer_inference* inference, fer_copy* out_copy) {
  static const int channels_first[] = {0, 1, 3, 5, 2, 4};
  static const int blocks_first[] = {0, 3, 5, 1, 2, 4};
  const fer_dim* dims = fer_input_shape(inference, 0)->dims;
  const int64_t block = fer_node_integer(inference->node, "blocksize", 1);
  describe_permutation(&FER_SHAPE(dims[0], dims[1], dims[2] / block, block, dims[3] / block, block),
                       channels_vary_slowest(inference->node) ? channels_first : blocks_first,
                       out_copy);
  return true;
}

const fer_op fer_movement_ops[] = {
    {.type = "Transpose",
     .inputs = "T",
     .outputs = "T",
     .attributes = "perm:ints",
     .types = transpose_types,
     .shape = transpose_shape,
     .elements = fer_elements_of_copy,
     .detail = &(const fer_copy_rule){describe_transpose}},
    {.type = "Expand",
     .inputs = "T int64",
     .outputs = "T",
     .shape_inputs = FER_INPUT(1),
     .shape = expand_shape,
     .elements = fer_elements_of_copy,
     .detail = &(const fer_copy_rule){describe_expand}},
    {.type = "Tile",
     .inputs = "T int64",
     .outputs = "T",
     .shape_inputs = FER_INPUT(1),
     .upgrade = tile_upgrade,
     .shape = tile_shape,
     .elements = fer_elements_of_copy,
     .detail = &(const fer_copy_rule){describe_tile}},
    {.type = "DepthToSpace",
     .inputs = "T",
     .outputs = "T",
     .attributes = "blocksize:int! mode:string",
     .shape = depth_to_space_shape,
     .detail = &(const fer_copy_rule){describe_depth_to_space}},
    {.type = "SpaceToDepth",
     .inputs = "T",
     .outputs = "T",
     .attributes = "blocksize:int! mode:string",
     .shape = space_to_depth_shape,
     .detail = &(const fer_copy_rule){describe_space_to_depth}},
    {0},
};
