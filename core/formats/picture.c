#include "core/formats/picture.h"

#include "core/graph/builder.h"

static fer_port port_of(const char* name, fer_dtype dtype, fer_shape shape) {
  return (fer_port){.name = name,
                    .type = {.kind = FER_KIND_TENSOR, .dtype = dtype, .shape = shape}};
}

static fer_port picture_port(fer_dim height, fer_dim width) {
  return port_of("picture", FER_UINT8, FER_SHAPE(height, width, FER_PIXEL_BYTES));
}

static fer_port tensor_port(const fer_picture_recipe* recipe, fer_dim height, fer_dim width) {
  const fer_dim channels = (fer_dim)recipe->channels;
  return port_of("tensor", recipe->dtype,
                 recipe->channels_last ? FER_SHAPE(1, height, width, channels)
                                       : FER_SHAPE(1, channels, height, width));
}

static fer_edge* build_conversion(fer_builder* builder, const fer_picture_recipe* recipe,
                                  fer_edge* edge) {
  const bool casts = recipe->dtype != FER_FLOAT32;
  if (casts && recipe->gives_picture) {
    edge = fer_build_cast(builder, edge, FER_FLOAT32);
  }
  edge = fer_build(
      builder, recipe->gives_picture ? "ferrule.TensorToPicture" : "ferrule.PictureToTensor", edge);
  fer_node* node = fer_built(edge);
  fer_set_integer(builder, node, "height", recipe->height);
  fer_set_integer(builder, node, "width", recipe->width);
  fer_set_integer(builder, node, "channels_last", recipe->channels_last);
  fer_set_integer(builder, node, "reversed", recipe->reversed);
  fer_set_floats(builder, node, "mean", recipe->mean, recipe->channels);
  fer_set_floats(builder, node, "scale", recipe->scale, recipe->channels);
  return casts && !recipe->gives_picture ? fer_build_cast(builder, edge, recipe->dtype) : edge;
}

/* A builder replaces a node, so the graph starts with one that only joins its two ends. */
static fer_status write_graph(const fer_picture_recipe* recipe, const fer_document* document) {
  fer_module* module = document->module;
  fer_edge* input = NULL;
  fer_edge* output = NULL;
  fer_node* anchor = NULL;
  FER_TRY(fer_graph_new(module, 1, 1, &module->main));
  FER_TRY(fer_edge_new(module, document->inputs->name, &input));
  FER_TRY(fer_edge_new(module, document->outputs->name, &output));
  FER_TRY(fer_node_new(module, "Identity", "conversion", 1, 1, &anchor));
  input->fact.type = document->inputs->type;
  module->main->inputs[0] = input;
  fer_node_set_output(anchor, 0, output);
  fer_use_set(&module->main->outputs[0], output);
  fer_graph_insert(module->main, NULL, anchor);
  fer_builder builder = fer_builder_before(anchor);
  return fer_builder_replace(&builder, build_conversion(&builder, recipe, input));
}

static fer_status fill(const fer_picture_recipe* recipe, fer_document* document) {
  const fer_dim any = FER_DIM_UNKNOWN;
  FER_TRY(fer_arena_new(&document->module->arena, 1, &document->inputs));
  FER_TRY(fer_arena_new(&document->module->arena, 1, &document->outputs));
  if (recipe->gives_picture) {
    *document->inputs = tensor_port(recipe, any, any);
    *document->outputs = picture_port(recipe->height, recipe->width);
  } else {
    *document->inputs = picture_port(any, any);
    *document->outputs = tensor_port(recipe, recipe->height, recipe->width);
  }
  return write_graph(recipe, document);
}

fer_status fer_picture_write_model(fer_pool* pool, const fer_picture_recipe* recipe,
                                   fer_document* out_document) {
  *out_document = (fer_document){
      .input_count = 1,
      .required_input_count = 1,
      .output_count = 1,
      .producer = "ferrule",
      .producer_version = "",
      .graph_name = recipe->gives_picture ? "tensor_to_picture" : "picture_to_tensor",
      .domain = "",
      .description = ""};
  FER_TRY(fer_module_new(pool, &out_document->module));
  const fer_status status = fill(recipe, out_document);
  if (status != FER_OK) {
    fer_module_free(out_document->module);
  }
  return status;
}
