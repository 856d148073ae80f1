#include "core/formats/onnx/writer.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/formats/onnx/encoder.h"
#include "core/formats/onnx/schema.h"
#include "core/graph/line.h"

/* Runtimes can map external data that starts on a page. */
enum { DATA_ALIGNMENT = 4096 };

typedef struct writer {
  fer_encoder encoder;
  const fer_document* document;
  fer_draft* data;
  uint64_t data_size;
} writer;

static void write_entry(fer_encoder* encoder, int number, const char* key, const char* value) {
  fer_encode_begin(encoder, number);
  fer_encode_text(encoder, ONNX_ENTRY_KEY, key);
  fer_encode_text(encoder, ONNX_ENTRY_VALUE, value);
  fer_encode_end(encoder);
}

static void write_unless_empty(fer_encoder* encoder, int number, const char* text) {
  if (text != NULL && text[0] != '\0') {
    fer_encode_text(encoder, number, text);
  }
}

/* ---- Tensors ---- */

static fer_text decimal(uint64_t number) {
  fer_text text = {""};
  fer_text_append(text.chars, sizeof text.chars, "%" PRIu64, number);
  return text;
}

static void write_externally(writer* self, const fer_tensor* tensor) {
  fer_encoder* encoder = &self->encoder;
  const char* slash = strrchr(self->data->path, '/');
  const size_t size = fer_tensor_bytes(tensor);
  const uint64_t offset = (self->data_size + DATA_ALIGNMENT - 1) / DATA_ALIGNMENT * DATA_ALIGNMENT;
  self->data_size = offset + size;
  write_entry(encoder, ONNX_TENSOR_EXTERNAL_DATA, "location",
              slash != NULL ? slash + 1 : self->data->path);
  write_entry(encoder, ONNX_TENSOR_EXTERNAL_DATA, "offset", decimal(offset).chars);
  write_entry(encoder, ONNX_TENSOR_EXTERNAL_DATA, "length", decimal(size).chars);
  fer_encode_integer(encoder, ONNX_TENSOR_DATA_LOCATION, ONNX_LOCATION_EXTERNAL);
  if (encoder->draft != NULL) {
    fer_draft_align(self->data, DATA_ALIGNMENT);
    fer_draft_append(self->data, tensor->data, size);
  }
}

static void write_tensor(writer* self, int number, const char* name, const fer_tensor* tensor) {
  fer_encoder* encoder = &self->encoder;
  fer_encode_begin(encoder, number);
  for (int axis = 0; axis < tensor->shape.rank; axis++) {
    fer_encode_integer(encoder, ONNX_TENSOR_DIMS, tensor->shape.dims[axis]);
  }
  fer_encode_integer(encoder, ONNX_TENSOR_DATA_TYPE, tensor->dtype);
  write_unless_empty(encoder, ONNX_TENSOR_NAME, name);
  if (tensor->dtype == FER_STRING) {
    const fer_string* strings = tensor->data;
    for (int64_t index = 0; index < tensor->count; index++) {
      fer_encode_bytes(encoder, ONNX_TENSOR_STRING_DATA, strings[index].bytes, strings[index].size);
    }
  } else if (self->data != NULL && fer_tensor_bytes(tensor) > FER_SMALL_CONSTANT) {
    write_externally(self, tensor);
  } else {
    fer_encode_bytes(encoder, ONNX_TENSOR_RAW_DATA, tensor->data, fer_tensor_bytes(tensor));
  }
  fer_encode_end(encoder);
  fer_tensor_drop_pages(tensor);
}

/* ---- Types ---- */

static void write_shape(fer_encoder* encoder, const fer_port* port) {
  const fer_shape* shape = &port->type.shape;
  fer_encode_begin(encoder, ONNX_TYPE_SHAPE);
  for (int axis = 0; axis < shape->rank; axis++) {
    fer_encode_begin(encoder, ONNX_SHAPE_DIM);
    if (fer_dim_is_known(shape->dims[axis])) {
      fer_encode_integer(encoder, ONNX_DIM_VALUE, shape->dims[axis]);
    } else if (port->dim_names[axis] != NULL) {
      fer_encode_text(encoder, ONNX_DIM_PARAM, port->dim_names[axis]);
    }
    fer_encode_end(encoder);
  }
  fer_encode_end(encoder);
}

/* Each container holds the type of the port without that container. */
static void write_type(fer_encoder* encoder, int number, const fer_port* port) {
  const fer_type* type = &port->type;
  fer_port inner = *port;
  fer_encode_begin(encoder, number);
  if (type->optional) {
    inner.type.optional = false;
    fer_encode_begin(encoder, ONNX_TYPE_OPTIONAL);
    write_type(encoder, ONNX_TYPE_ELEMENT, &inner);
  } else if (type->kind == FER_KIND_SEQUENCE || type->kind == FER_KIND_MAP_SEQUENCE) {
    inner.type.kind = type->kind == FER_KIND_SEQUENCE ? FER_KIND_TENSOR : FER_KIND_MAP;
    fer_encode_begin(encoder, ONNX_TYPE_SEQUENCE);
    write_type(encoder, ONNX_TYPE_ELEMENT, &inner);
  } else if (type->kind == FER_KIND_MAP) {
    inner.type.kind = FER_KIND_TENSOR;
    fer_encode_begin(encoder, ONNX_TYPE_MAP);
    fer_encode_integer(encoder, ONNX_MAP_KEY, type->key_dtype);
    write_type(encoder, ONNX_MAP_VALUE, &inner);
  } else {
    fer_encode_begin(encoder, ONNX_TYPE_TENSOR);
    fer_encode_integer(encoder, ONNX_TYPE_ELEMENT, type->dtype);
    if (type->shape.rank != FER_RANK_UNKNOWN) {
      write_shape(encoder, port);
    }
  }
  fer_encode_end(encoder);
  fer_encode_end(encoder);
}

static void write_port(fer_encoder* encoder, int number, const fer_port* port) {
  fer_encode_begin(encoder, number);
  fer_encode_text(encoder, ONNX_VALUE_NAME, port->name);
  if (port->type.dtype != FER_NO_DTYPE) {
    write_type(encoder, ONNX_VALUE_TYPE, port);
  }
  fer_encode_end(encoder);
}

/* ---- Nodes ---- */

static void write_nodes(writer* self, const fer_graph* graph);

static void write_subgraph(writer* self, const fer_node* owner, const fer_attribute* attribute) {
  fer_encoder* encoder = &self->encoder;
  const fer_graph* graph = attribute->graph;
  fer_encode_begin(encoder, ONNX_ATTRIBUTE_GRAPH);
  write_nodes(self, graph);
  fer_encode_text(encoder, ONNX_GRAPH_NAME, attribute->name);
  for (int index = 0; index < graph->input_count - owner->capture_count; index++) {
    const fer_edge* edge = graph->inputs[index];
    write_port(encoder, ONNX_GRAPH_INPUT, &(fer_port){edge->name, .type = edge->fact.type});
  }
  for (int index = 0; index < graph->output_count; index++) {
    const fer_edge* edge = graph->outputs[index].edge;
    fer_port port = {edge->name, .type = edge->fact.type};
    port.type.shape = graph->declared_shapes != NULL ? graph->declared_shapes[index]
                                                     : (fer_shape){.rank = FER_RANK_UNKNOWN};
    write_port(encoder, ONNX_GRAPH_OUTPUT, &port);
  }
  fer_encode_end(encoder);
}

static void write_item(writer* self, const fer_node* node, const fer_attribute* attribute,
                       int number, size_t index) {
  fer_encoder* encoder = &self->encoder;
  if (attribute->integers != NULL) {
    fer_encode_integer(encoder, number, attribute->integers[index]);
  } else if (attribute->floats != NULL) {
    fer_encode_float(encoder, number, attribute->floats[index]);
  } else if (attribute->strings != NULL) {
    const fer_string string = attribute->strings[index];
    fer_encode_bytes(encoder, number, string.bytes, string.size);
  } else if (attribute->tensor != NULL) {
    write_tensor(self, number, "", attribute->tensor);
  } else if (attribute->graph != NULL) {
    write_subgraph(self, node, attribute);
  } else {
    write_type(encoder, number, &(fer_port){.type = *attribute->type});
  }
}

static void write_attribute(writer* self, const fer_node* node, const fer_attribute* attribute) {
  static const struct {
    int kind;
    int number;
  } codes[] = {
      [FER_ATTRIBUTE_INT] = {ONNX_KIND_INT, ONNX_ATTRIBUTE_INT},
      [FER_ATTRIBUTE_INTS] = {ONNX_KIND_INTS, ONNX_ATTRIBUTE_INTS},
      [FER_ATTRIBUTE_FLOAT] = {ONNX_KIND_FLOAT, ONNX_ATTRIBUTE_FLOAT},
      [FER_ATTRIBUTE_FLOATS] = {ONNX_KIND_FLOATS, ONNX_ATTRIBUTE_FLOATS},
      [FER_ATTRIBUTE_STRING] = {ONNX_KIND_STRING, ONNX_ATTRIBUTE_STRING},
      [FER_ATTRIBUTE_STRINGS] = {ONNX_KIND_STRINGS, ONNX_ATTRIBUTE_STRINGS},
      [FER_ATTRIBUTE_TENSOR] = {ONNX_KIND_TENSOR, ONNX_ATTRIBUTE_TENSOR},
      [FER_ATTRIBUTE_GRAPH] = {ONNX_KIND_GRAPH, ONNX_ATTRIBUTE_GRAPH},
      [FER_ATTRIBUTE_TYPE] = {ONNX_KIND_TYPE_PROTO, ONNX_ATTRIBUTE_TYPE_PROTO},
  };
  fer_encoder* encoder = &self->encoder;
  fer_encode_begin(encoder, ONNX_NODE_ATTRIBUTE);
  fer_encode_text(encoder, ONNX_ATTRIBUTE_NAME, attribute->name);
  for (size_t index = 0; index < attribute->count; index++) {
    write_item(self, node, attribute, codes[attribute->kind].number, index);
  }
  fer_encode_integer(encoder, ONNX_ATTRIBUTE_KIND, codes[attribute->kind].kind);
  fer_encode_end(encoder);
}

static const char* name_of(const fer_edge* edge) { return edge != NULL ? edge->name : ""; }

static void write_node(writer* self, const fer_node* node) {
  fer_encoder* encoder = &self->encoder;
  fer_encode_begin(encoder, ONNX_GRAPH_NODE);
  for (int index = 0; index < node->input_count - node->capture_count; index++) {
    fer_encode_text(encoder, ONNX_NODE_INPUT, name_of(node->inputs[index].edge));
  }
  for (int index = 0; index < node->output_count; index++) {
    fer_encode_text(encoder, ONNX_NODE_OUTPUT, name_of(node->outputs[index]));
  }
  fer_encode_text(encoder, ONNX_NODE_NAME, node->name);
  const size_t prefix = node->domain[0] != '\0' ? strlen(node->domain) + 1 : 0;
  fer_encode_text(encoder, ONNX_NODE_OP_TYPE, node->type + prefix);
  for (const fer_attribute* next = node->attributes; next != NULL; next = next->next) {
    if (!fer_attribute_is_line(next)) {
      write_attribute(self, node, next);
    }
  }
  write_unless_empty(encoder, ONNX_NODE_DOMAIN, node->domain);
  fer_encode_end(encoder);
}

static void write_nodes(writer* self, const fer_graph* graph) {
  for (const fer_node* node = graph->first; node != NULL; node = node->next) {
    write_node(self, node);
  }
}

/* ---- The model ---- */

/* Subgraphs see the constants of the main graph, so it holds them all. */
static void write_main_graph(writer* self) {
  fer_encoder* encoder = &self->encoder;
  const fer_document* document = self->document;
  fer_encode_begin(encoder, ONNX_MODEL_GRAPH);
  write_nodes(self, document->module->main);
  fer_encode_text(encoder, ONNX_GRAPH_NAME,
                  document->graph_name[0] != '\0' ? document->graph_name : "main");
  write_unless_empty(encoder, ONNX_GRAPH_DOC_STRING, document->graph_description);
  for (const fer_edge* edge = document->module->edges; edge != NULL; edge = edge->next_created) {
    if (edge->constant != NULL && edge->use_count > 0) {
      write_tensor(self, ONNX_GRAPH_INITIALIZER, edge->name, edge->constant);
    }
  }
  for (int index = 0; index < document->input_count; index++) {
    const fer_port* port = &document->inputs[index];
    write_port(encoder, ONNX_GRAPH_INPUT, port);
    if (port->initializer != NULL) {
      write_tensor(self, ONNX_GRAPH_INITIALIZER, port->name, port->initializer);
    }
  }
  for (int index = 0; index < document->output_count; index++) {
    write_port(encoder, ONNX_GRAPH_OUTPUT, &document->outputs[index]);
  }
  fer_encode_end(encoder);
}

static void write_model(writer* self) {
  fer_encoder* encoder = &self->encoder;
  const fer_document* document = self->document;
  self->data_size = 0;
  fer_encode_integer(encoder, ONNX_MODEL_IR_VERSION, document->ir_version);
  write_unless_empty(encoder, ONNX_MODEL_PRODUCER_NAME, document->producer);
  write_unless_empty(encoder, ONNX_MODEL_PRODUCER_VERSION, document->producer_version);
  write_unless_empty(encoder, ONNX_MODEL_DOMAIN, document->domain);
  if (document->version != 0) {
    fer_encode_integer(encoder, ONNX_MODEL_VERSION, document->version);
  }
  write_unless_empty(encoder, ONNX_MODEL_DOC_STRING, document->description);
  write_main_graph(self);
  for (size_t index = 0; index < document->opset_count; index++) {
    fer_encode_begin(encoder, ONNX_MODEL_OPSET_IMPORT);
    fer_encode_text(encoder, ONNX_OPSET_DOMAIN, document->opsets[index].domain);
    fer_encode_integer(encoder, ONNX_OPSET_VERSION, document->opsets[index].version);
    fer_encode_end(encoder);
  }
  for (size_t index = 0; index < document->property_count; index++) {
    const fer_property* property = &document->properties[index];
    write_entry(encoder, ONNX_MODEL_METADATA, property->key, property->value);
  }
}

fer_status fer_onnx_write(fer_document* document, fer_draft* model, fer_draft* data) {
  FER_TRY(fer_onnx_settle_names(document));
  writer self = {.encoder.arena = &document->module->arena, .document = document, .data = data};
  write_model(&self);
  FER_TRY(self.encoder.status);
  if (self.encoder.size > INT32_MAX) {
    return fer_fail(FER_UNSUPPORTED,
                    "the model would take %s, and protobuf allows 2 GiB; ask for external data",
                    fer_bytes_text(self.encoder.size).chars);
  }
  fer_encoder_start_writing(&self.encoder, model);
  write_model(&self);
  FER_TRY(data != NULL ? fer_draft_flush(data) : FER_OK);
  return fer_draft_flush(model);
}
