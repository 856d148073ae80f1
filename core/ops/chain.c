#include "core/ops/chain.h"

#include <string.h>

#include "core/ops/families.h"
#include "core/ops/pooling.h"
#include "core/ops/rules.h"

/* All that a stage can have. */
static const char* const attribute_names[] = {"activation", "activation_alpha", "activation_beta",
                                              "auto_pad",   "ceil_mode",        "dilations",
                                              "group",      "kernel_shape",     "mode",
                                              "pads",       "planar_input",     "strides"};

static fer_text name_in_chain(int index, const char* name) {
  fer_text text = {""};
  fer_text_append(text.chars, sizeof text.chars, "%d.%s", index, name);
  return text;
}

static bool is_pointwise(const fer_window* window) {
  bool pointwise = true;
  for (int i = 0; i < window->rank; i++) {
    const fer_window_axis* axis = &window->axes[i];
    pointwise = pointwise && axis->kernel == 1 && axis->stride == 1 && axis->pad_begin == 0 &&
                axis->pad_end == 0;
  }
  return pointwise;
}

static fer_status read_convolution(const fer_node* node, fer_symbols* symbols, const fer_shape* x,
                                   const fer_shape* weights, fer_stage* stage) {
  const fer_convolution* geometry = &stage->geometry;
  FER_TRY(fer_convolution_of(node, symbols, x, weights, &stage->geometry));
  const bool depthwise =
      geometry->groups == weights->dims[0] && weights->dims[1] == 1 && !geometry->planar_input;
  int64_t count = 0;
  if (!fer_shape_checked_count(weights, &count) || count == 0 ||
      (geometry->groups > 1 && !depthwise)) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "weights %s must be constant in size, and depthwise or in one group",
                         fer_shape_text(weights).chars);
  }
  const bool pointwise = is_pointwise(&geometry->window) && !geometry->planar_input;
  stage->kind = pointwise ? FER_STAGE_POINTWISE : FER_STAGE_DENSE;
  stage->kind = depthwise ? FER_STAGE_DEPTHWISE : stage->kind;
  return fer_node_fused_activation(node, &stage->activation);
}

static fer_status read_maximum(const fer_node* node, fer_symbols* symbols, const fer_shape* x,
                               fer_stage* stage) {
  fer_pooling pooling;
  FER_TRY(fer_pooling_of(node, symbols, x, &pooling));
  if (pooling.mode != FER_POOLING_MAX || fer_node_integers(node, "kernel_shape").count == 0) {
    return fer_node_fail(node, FER_INVALID_MODEL, "a stage needs weights, or a window for maxima");
  }
  *stage = (fer_stage){.kind = FER_STAGE_MAXIMUM,
                       .geometry = {.channels_last = true,
                                    .groups = pooling.channels,
                                    .batch = pooling.batch,
                                    .input_channels = pooling.channels,
                                    .output_channels = pooling.channels,
                                    .window = pooling.window}};
  return FER_OK;
}

fer_status fer_stage_of(const fer_node* node, fer_symbols* symbols, const fer_shape* x,
                        const fer_shape* weights, fer_stage* out_stage) {
  if (x->rank < 3 || x->rank > 4) {
    return fer_node_fail(node, FER_INVALID_MODEL, "input %s must have one or two spatial axes",
                         fer_shape_text(x).chars);
  }
  return weights != NULL ? read_convolution(node, symbols, x, weights, out_stage)
                         : read_maximum(node, symbols, x, out_stage);
}

fer_status fer_chain_stage(const fer_node* chain, int index, fer_symbols* symbols,
                           const fer_shape* x, const fer_shape* weights, fer_stage* out_stage) {
  fer_attribute attributes[FER_COUNT_OF(attribute_names)];
  fer_node alone = *chain;
  alone.attributes = NULL;
  for (size_t i = 0; i < FER_COUNT_OF(attribute_names); i++) {
    const fer_attribute* found =
        fer_node_attribute(chain, name_in_chain(index, attribute_names[i]).chars);
    if (found != NULL) {
      attributes[i] = *found;
      attributes[i].name = attribute_names[i];
      attributes[i].next = alone.attributes;
      alone.attributes = &attributes[i];
    }
  }
  return fer_stage_of(&alone, symbols, x, weights, out_stage);
}

static fer_status copy_attribute(fer_node* chain, int index, fer_attribute attribute) {
  fer_module* module = chain->graph->module;
  const fer_text name = name_in_chain(index, attribute.name);
  FER_TRY(fer_arena_copy_text(&module->arena, name.chars, strlen(name.chars), &attribute.name));
  return fer_node_put_attribute(module, chain, &attribute);
}

void fer_append_stage(fer_builder* builder, fer_node* chain, const fer_node* node) {
  if (builder->status != FER_OK) {
    return;
  }
  const int index = (int)fer_node_integer(chain, "stages", 0);
  fer_set_integer(builder, chain, "stages", index + 1);
  fer_set_input(builder, chain, fer_stage_input(index) + 1, fer_node_input(node, 2));
  fer_set_input(builder, chain, fer_stage_input(index), fer_node_input(node, 1));
  for (size_t i = 0; i < FER_COUNT_OF(attribute_names) && builder->status == FER_OK; i++) {
    const fer_attribute* attribute = fer_node_attribute(node, attribute_names[i]);
    builder->status = attribute != NULL ? copy_attribute(chain, index, *attribute) : FER_OK;
  }
}

/* Replaces `shape`, which enters a stage, by what leaves it. */
static fer_status pass_through(const fer_inference* inference, int index, bool is_last,
                               fer_shape* shape) {
  const int input = fer_stage_input(index);
  const fer_shape* weights =
      fer_input(inference, input) != NULL ? fer_input_shape(inference, input) : NULL;
  fer_stage stage;
  FER_TRY(fer_chain_stage(inference->node, index, inference->symbols, shape, weights, &stage));
  const bool adds =
      fer_input(inference, input + 1) != NULL || (is_last && fer_input(inference, 3) != NULL);
  if ((stage.kind == FER_STAGE_DENSE && index > 0) || (stage.kind == FER_STAGE_MAXIMUM && adds)) {
    return fer_reject(inference, "stage %d is dense but not the first, or adds to maxima", index);
  }
  *shape = fer_convolution_output_shape(&stage.geometry);
  if (!fer_shape_within_limits(shape)) {
    return fer_reject(inference, "stage %d would give %s, which is too large", index,
                      fer_shape_text(shape).chars);
  }
  return fer_require_shape(inference, input + 1, "the bias",
                           &FER_SHAPE(stage.geometry.output_channels));
}

static fer_status chain_shape(const fer_inference* inference) {
  const int64_t count = fer_node_integer(inference->node, "stages", 0);
  if (count < 1 || count > FER_MAX_STAGES) {
    return fer_reject(inference, "stages must be from 1 to %d", FER_MAX_STAGES);
  }
  fer_shape shape = *fer_input_shape(inference, 0);
  for (int index = 0; index < count; index++) {
    FER_TRY(pass_through(inference, index, index == count - 1, &shape));
  }
  FER_TRY(fer_require_shape(inference, 3, "the residual", &shape));
  fer_set_output_shape(inference, 0, &shape);
  return FER_OK;
}

#define SIX_OPTIONAL " T? T? T? T? T? T?"

const fer_op fer_chain_ops[] = {
    {"ferrule.ConvolutionChain", "T T?" SIX_OPTIONAL SIX_OPTIONAL SIX_OPTIONAL SIX_OPTIONAL, "T",
     FER_FLOATS, "stages:int!", .shape = chain_shape},
    {0},
};
