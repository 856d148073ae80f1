#include "core/formats/ncnn/reader.h"

#include <string.h>

#include "core/formats/data_file.h"
#include "core/formats/ncnn/parts.h"

bool fer_ncnn_is_param_path(const char* path) { return fer_text_matches("*.param", path); }

bool fer_ncnn_is_document(const fer_document* document) {
  return document->ir_version == 0 && document->opset_count == 1 &&
         fer_text_equal(document->opsets[0].domain, FER_NCNN_DOMAIN);
}

void fer_ncnn_weights_path(const char* param_path, char* out_path) {
  const char* dot = strrchr(param_path, '.');
  const bool has_suffix = dot != NULL && strchr(dot, '/') == NULL;
  const size_t stem = has_suffix ? (size_t)(dot - param_path) : strlen(param_path);
  out_path[0] = '\0';
  fer_text_append(out_path, FER_PATH_CAPACITY, "%.*s.bin", (int)stem, param_path);
}

static bool is_input(const fer_node* node) { return fer_node_is(node, FER_NCNN_DOMAIN ".Input"); }

static fer_status add_input(fer_document* document, fer_node* node) {
  const int index = document->input_count++;
  fer_layer layer;
  FER_TRY(fer_layer_open(node, &layer));
  fer_type type = {.dtype = FER_FLOAT32, .shape = fer_layer_declared_shape(&layer)};
  FER_TRY(layer.builder.status);
  const bool has_rank = type.shape.rank > 0 || fer_ncnn_infer_shape(node, &type.shape);
  fer_edge* edge = fer_node_input(node, 0);
  edge->fact.type = type;
  document->module->main->inputs[index] = edge;
  if (!has_rank && index < FER_MAX_UNRANKED_HINTS) {
    type.shape.rank = FER_RANK_UNKNOWN;
  }
  document->inputs[index] = (fer_port){.name = edge->name, .type = type, .is_hint = true};
  return FER_OK;
}

static void add_output(fer_document* document, fer_edge* blob) {
  const int index = document->output_count++;
  document->outputs[index] = (fer_port){
      .name = blob->name, .type = {.dtype = FER_FLOAT32, .shape.rank = FER_RANK_UNKNOWN}};
  fer_use_set(&document->module->main->outputs[index], blob);
}

static fer_status make_room_for_ports(fer_document* document) {
  fer_graph* graph = document->module->main;
  size_t inputs = 0;
  size_t outputs = 0;
  for (const fer_node* node = graph->first; node != NULL; node = node->next) {
    inputs += is_input(node);
    for (int index = 0; index < node->output_count; index++) {
      outputs += node->outputs[index]->use_count == 0;
    }
  }
  if (outputs == 0 || inputs > FER_MAX_ARITY || outputs > FER_MAX_ARITY) {
    return fer_fail(FER_INVALID_MODEL,
                    "the model has %zu inputs and %zu outputs; expected at least "
                    "one output, and at most %d of each",
                    inputs, outputs, FER_MAX_ARITY);
  }
  fer_arena* arena = &document->module->arena;
  FER_TRY(fer_arena_new(arena, inputs, &graph->inputs));
  FER_TRY(fer_arena_new(arena, outputs, &graph->outputs));
  graph->input_count = (int)inputs;
  graph->output_count = (int)outputs;
  FER_TRY(fer_arena_new(arena, inputs, &document->inputs));
  return fer_arena_new(arena, outputs, &document->outputs);
}

/* The outputs are the blobs that no layer takes. */
static fer_status add_ports(fer_document* document) {
  FER_TRY(make_room_for_ports(document));
  for (fer_node* node = document->module->main->first; node != NULL; node = node->next) {
    if (is_input(node)) {
      FER_TRY(add_input(document, node));
    }
    for (int index = 0; index < node->output_count; index++) {
      if (node->outputs[index]->use_count == 0) {
        add_output(document, node->outputs[index]);
      }
    }
  }
  document->required_input_count = document->input_count;
  return FER_OK;
}

fer_status fer_ncnn_read(const fer_source* source, fer_string text, fer_document* document) {
  fer_module* module = document->module;
  FER_TRY(fer_refuse_lfs_pointer(text));
  FER_TRY(fer_graph_new(module, 0, 0, &module->main));
  FER_TRY(fer_ncnn_read_layers(module, text));
  FER_TRY(fer_ncnn_read_weights(source, document));
  FER_TRY(add_ports(document));
  FER_TRY(fer_arena_new(&module->arena, 1, &document->opsets));
  document->opsets[document->opset_count++] = (fer_opset){FER_NCNN_DOMAIN, 1};
  document->producer = "";
  document->producer_version = "";
  document->graph_name = "";
  document->domain = "";
  document->description = "";
  return FER_OK;
}
