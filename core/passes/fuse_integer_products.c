/* Joins an integer product with the nodes that turn it into floats, as dynamic quantisers write it:
 *
 *   MatMulInteger or ConvInteger -> [Add int32] -> Cast to float32 -> Mul -> [Add] -> [activation]
 *
 * A product that gives floats already takes the last two. A QuantizeLinear joins too, if no
 * activation other than Relu or Clip stands before it.
 *
 * DynamicQuantizeLinear stays a node: it must see all of its input before the product can start,
 * and the products for Q, K and V share it.
 *
 * Preconditions: each node is the only reader of the one before it, and all are in one place. The
 * scale and the biases are each one value or one for each output channel, and do not enlarge the
 * result. The product has at most one bias. */
#include "core/ops/activation.h"
#include "core/ops/quantised/integer.h"
#include "core/passes/linear.h"
#include "core/passes/operands.h"
#include "core/passes/quantised.h"

typedef struct chain {
  fer_node* last;
  int rank;
  int channel_axis;
  fer_dim channels;
  fer_edge* inputs[FER_INTEGER_INPUT_COUNT];
  fer_activation activation;
} chain;

static bool is_by_channel(const chain* self, const fer_edge* edge) {
  const fer_shape* shape = fer_edge_shape(edge);
  if (shape->rank == FER_RANK_UNKNOWN || shape->rank > self->rank) {
    return false;
  }
  for (int axis = 0; axis < shape->rank; axis++) {
    const bool is_channels = axis + self->rank - shape->rank == self->channel_axis &&
                             fer_dims_equal(shape->dims[axis], self->channels);
    if (shape->dims[axis] != 1 && !is_channels) {
      return false;
    }
  }
  return true;
}

/* Takes in a following Add or Mul, whose other operand becomes input `slot`. */
static bool take_binary(chain* self, const char* type, int slot) {
  fer_node* node = fer_joinable_reader(self->last);
  if (!fer_node_is(node, type) || self->inputs[slot] != NULL) {
    return false;
  }
  fer_edge* other = fer_node_input(node, fer_node_input(node, 0) == self->last->outputs[0] ? 1 : 0);
  if (!is_by_channel(self, other)) {
    return false;
  }
  self->inputs[slot] = other;
  self->last = node;
  return true;
}

static bool take_cast(chain* self) {
  fer_node* node = fer_joinable_reader(self->last);
  if (!fer_node_is(node, "Cast") || fer_edge_dtype(node->outputs[0]) != FER_FLOAT32) {
    return false;
  }
  self->last = node;
  return true;
}

static void take_activation(chain* self) {
  fer_node* node = fer_joinable_reader(self->last);
  fer_activation activation;
  if (self->activation.kind == FER_ACTIVATION_NONE && fer_activation_of_node(node, &activation) &&
      fer_node_input(node, 0) == self->last->outputs[0]) {
    self->activation = activation;
    self->last = node;
  }
}

static void take_quantisation(chain* self, fer_builder* builder) {
  fer_node* node = fer_joinable_reader(self->last);
  fer_uniform_scaling scaling;
  if ((self->activation.kind == FER_ACTIVATION_NONE || fer_is_clamp(&self->activation)) &&
      fer_scales_uniformly(node, "QuantizeLinear", &scaling)) {
    self->inputs[FER_INTEGER_OUTPUT_SCALE] = fer_node_input(node, 1);
    self->inputs[FER_INTEGER_OUTPUT_ZERO] = fer_build_scalar(builder, scaling.dtype, scaling.zero);
    self->last = node;
  }
}

/* Gives false if the node is no integer product that could take in more. */
static bool start_chain(fer_node* node, bool is_conv, chain* out_chain) {
  const fer_shape* result = fer_edge_shape(node->outputs[0]);
  const int weight_rank = fer_edge_shape(fer_node_input(node, FER_INTEGER_WEIGHTS))->rank;
  if (result->rank < 1 || weight_rank < 2 || fer_node_attribute(node, "activation") != NULL) {
    return false;
  }
  const bool is_planar = is_conv && fer_node_integer(node, "channels_last", 0) == 0;
  const int axis = is_planar ? 1 : result->rank - 1;
  *out_chain = (chain){node, result->rank, axis, result->dims[axis], {0}, {0}};
  for (int index = 0; index < FER_INTEGER_INPUT_COUNT; index++) {
    out_chain->inputs[index] = fer_node_input(node, index);
  }
  return out_chain->inputs[FER_INTEGER_OUTPUT_SCALE] == NULL;
}

static fer_status fuse(fer_node* node, bool is_conv) {
  chain self;
  if (!start_chain(node, is_conv, &self)) {
    return FER_OK;
  }
  if (self.inputs[FER_INTEGER_WEIGHT_SCALE] == NULL) {
    take_binary(&self, "Add", FER_INTEGER_BIAS);
    if (!take_cast(&self) || !take_binary(&self, "Mul", FER_INTEGER_WEIGHT_SCALE)) {
      return FER_OK;
    }
  }
  take_binary(&self, "Add", FER_INTEGER_BIAS);
  take_activation(&self);
  fer_builder builder = fer_builder_before(node);
  take_quantisation(&self, &builder);
  if (self.last == node) {
    return FER_OK;
  }
  builder.anchor = self.last;
  for (int slot = FER_INTEGER_WEIGHT_SCALE; is_conv && slot <= FER_INTEGER_BIAS; slot++) {
    if (self.inputs[slot] != NULL && fer_edge_shape(self.inputs[slot])->rank > 1) {
      self.inputs[slot] =
          fer_build(&builder, "Reshape", self.inputs[slot], fer_build_list(&builder, -1));
    }
  }
  fer_edge* result =
      fer_build_single(&builder, is_conv ? "ferrule.IntegerConv" : "ferrule.IntegerMatMul",
                       self.inputs, FER_INTEGER_INPUT_COUNT);
  FER_TRY(builder.status);
  fer_built(result)->name = node->name;
  fer_copy_attributes(&builder, fer_built(result), node);
  if (self.activation.kind != FER_ACTIVATION_NONE) {
    fer_set_fused_activation(&builder, fer_built(result), &self.activation);
  }
  return fer_builder_replace_typed(&builder, result);
}

fer_status fer_fuse_integer_products(const fer_compiler* compiler, fer_graph* graph) {
  (void)compiler;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    const bool is_conv =
        fer_node_is(node, "ConvInteger") || fer_node_is(node, "ferrule.IntegerConv");
    const bool is_matmul =
        fer_node_is(node, "MatMulInteger") || fer_node_is(node, "ferrule.IntegerMatMul");
    if (is_conv || is_matmul) {
      FER_TRY(fuse(node, is_conv));
    }
  }
  return FER_OK;
}
