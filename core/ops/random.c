/* Operators that draw random numbers, and Dropout. */
#include "core/ops/random.h"

#include "core/graph/convert.h"
#include "core/ops/families.h"
#include "core/ops/rules.h"

static fer_status set_drawn_dtype(const fer_inference* inference, fer_dtype fallback,
                                  fer_dtype_set allowed) {
  fer_dtype dtype = FER_NO_DTYPE;
  FER_TRY(fer_node_dtype(inference->node, "dtype", fallback, &dtype));
  if (!fer_dtype_in(dtype, allowed)) {
    return fer_reject(inference, "cannot draw values of type %s; set the attribute \"dtype\"",
                      fer_dtype_name(dtype));
  }
  fer_set_output_dtype(inference, 0, dtype);
  return FER_OK;
}

static fer_status random_types(const fer_inference* inference) {
  const bool like = fer_input(inference, 0) != NULL;
  return set_drawn_dtype(inference, like ? fer_input_dtype(inference, 0) : FER_FLOAT32, FER_FLOATS);
}

static fer_status random_shape(const fer_inference* inference) {
  const fer_integers dims = fer_node_integers(inference->node, "shape");
  if (dims.count > FER_MAX_RANK) {
    return fer_reject(inference, "shape has %zu dimensions; the limit is %d", dims.count,
                      FER_MAX_RANK);
  }
  fer_shape shape = {.rank = (int)dims.count};
  for (int axis = 0; axis < shape.rank; axis++) {
    if (dims.items[axis] < 0) {
      return fer_reject(inference, "shape holds the negative size %lld",
                        (long long)dims.items[axis]);
    }
    shape.dims[axis] = dims.items[axis];
  }
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

static fer_status bernoulli_types(const fer_inference* inference) {
  return set_drawn_dtype(inference, fer_input_dtype(inference, 0),
                         FER_NUMBERS | FER_ONLY(FER_BOOL));
}

static fer_status multinomial_types(const fer_inference* inference) {
  return set_drawn_dtype(inference, FER_INT32, FER_ONLY(FER_INT32) | FER_ONLY(FER_INT64));
}

static fer_status multinomial_shape(const fer_inference* inference) {
  FER_TRY(fer_require_rank(inference, 0, "input", 2));
  const int64_t samples = fer_node_integer(inference->node, "sample_size", 1);
  if (samples < 0) {
    return fer_reject(inference, "sample_size must not be negative, but is %lld",
                      (long long)samples);
  }
  fer_set_output_shape(inference, 0, &FER_SHAPE(fer_input_shape(inference, 0)->dims[0], samples));
  return FER_OK;
}

bool fer_dropout_may_train(const fer_node* node) {
  const fer_tensor* mode = fer_node_constant(node, 2);
  if (mode != NULL && mode->count == 1) {
    return fer_load_integer(mode->dtype, mode->data, 0) != 0;
  }
  return fer_node_input(node, 2) != NULL;
}

static fer_status remove_dropout(fer_node* node, fer_dtype mask_dtype) {
  fer_builder builder = fer_builder_before(node);
  fer_edge* results[2] = {fer_node_input(node, 0), NULL};
  const fer_edge* mask = fer_node_output(node, 1);
  if (mask != NULL && mask->use_count > 0) {
    fer_edge* one = fer_build_scalar(&builder, mask_dtype, 1);
    results[1] = fer_build(&builder, "Expand", one, fer_build(&builder, "Shape", results[0]));
  }
  return fer_builder_replace_all(&builder, results, 2);
}

static fer_status dropout_expand(fer_node* node) {
  if (fer_dropout_may_train(node)) {
    return fer_node_fail(node, FER_UNSUPPORTED, "in training mode it needs a kernel");
  }
  return remove_dropout(node, FER_BOOL);
}

/* Before opset 12 nothing can ask for training, and before opset 10 the mask has the data's type.
 */
static fer_status dropout_upgrade(fer_node* node) {
  const fer_edge* data = fer_node_input(node, 0);
  if (node->opset >= 10 || data == NULL || !fer_dtype_in(fer_edge_dtype(data), FER_FLOATS)) {
    return FER_OK;
  }
  return remove_dropout(node, fer_edge_dtype(data));
}

static fer_status dropout_types(const fer_inference* inference) {
  if (fer_input(inference, 1) != NULL &&
      !fer_dtype_in(fer_input_dtype(inference, 1), FER_FLOATS | FER_TINY_FLOATS)) {
    return fer_reject(inference, "ratio must be a floating-point number, not %s",
                      fer_dtype_name(fer_input_dtype(inference, 1)));
  }
  return FER_OK;
}

static fer_status dropout_shape(const fer_inference* inference) {
  FER_TRY(fer_require_scalar(inference, 1, "ratio"));
  FER_TRY(fer_require_scalar(inference, 2, "training_mode"));
  fer_set_output_shape(inference, 1, fer_input_shape(inference, 0));
  return fer_shape_like_input(inference);
}

#define NORMAL_ATTRIBUTES "dtype:int seed:float mean:float scale:float "
#define UNIFORM_ATTRIBUTES "dtype:int seed:float low:float high:float "

const fer_op fer_random_ops[] = {
    {.type = "RandomNormal",
     .inputs = "",
     .outputs = "tensor",
     .attributes = NORMAL_ATTRIBUTES "shape:ints!",
     .flags = FER_OP_RANDOM,
     .types = random_types,
     .shape = random_shape},
    {.type = "RandomUniform",
     .inputs = "",
     .outputs = "tensor",
     .attributes = UNIFORM_ATTRIBUTES "shape:ints!",
     .flags = FER_OP_RANDOM,
     .types = random_types,
     .shape = random_shape},
    {.type = "RandomNormalLike",
     .inputs = "tensor",
     .outputs = "tensor",
     .attributes = NORMAL_ATTRIBUTES,
     .flags = FER_OP_RANDOM,
     .types = random_types,
     .shape = fer_shape_like_input},
    {.type = "RandomUniformLike",
     .inputs = "tensor",
     .outputs = "tensor",
     .attributes = UNIFORM_ATTRIBUTES,
     .flags = FER_OP_RANDOM,
     .types = random_types,
     .shape = fer_shape_like_input},
    {.type = "Bernoulli",
     .inputs = "T",
     .outputs = "tensor",
     .dtypes = FER_FLOATS,
     .attributes = "dtype:int seed:float",
     .flags = FER_OP_RANDOM,
     .types = bernoulli_types,
     .shape = fer_shape_like_input},
    {.type = "Multinomial",
     .inputs = "T",
     .outputs = "tensor",
     .dtypes = FER_FLOATS,
     .attributes = "dtype:int seed:float sample_size:int",
     .flags = FER_OP_RANDOM,
     .types = multinomial_types,
     .shape = multinomial_shape},
    {.type = "Dropout",
     .inputs = "T tensor? bool?",
     .outputs = "T bool?",
     .dtypes = FER_FLOATS | FER_TINY_FLOATS,
     .attributes = "seed:int",
     .flags = FER_OP_RANDOM,
     .upgrade = dropout_upgrade,
     .types = dropout_types,
     .shape = dropout_shape,
     .expand = dropout_expand},
    {0},
};
