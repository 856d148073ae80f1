/* The weights of a .bin, which has no index: each layer's follow those of the one before. */
#include "core/formats/ncnn/bin.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/checked.h"
#include "core/formats/data_file.h"
#include "core/formats/ncnn/parts.h"
#include "core/formats/ncnn/reader.h"

enum { TABLE_SIZE = 256 };

/* Opened on first use, since a model without weights needs none. */
typedef struct bin {
  const fer_source* source;
  fer_document* document;
  fer_pool* pool;
  char name[FER_PATH_CAPACITY];
  bool is_open;
  fer_mapping* mapping; /* NULL for lent bytes, and for a reader */
  fer_string bytes;     /* NULL for a reader */
  uint64_t offset;
} bin;

static fer_status map_file(bin* self) {
  if (self->source->kind != FER_SOURCE_PATH && self->source->data_folder == NULL &&
      self->source->data_file == NULL) {
    return fer_fail(FER_INVALID_MODEL,
                    "the .param was not loaded from a path, so give the bytes of "
                    "its .bin along with it");
  }
  const fer_string location = {self->name, strlen(self->name)};
  FER_TRY(fer_map_data_file(self->source, location, self->document, &self->mapping));
  self->bytes = (fer_string){self->mapping->bytes, self->mapping->size};
  return FER_OK;
}

static fer_status open_bin(bin* self) {
  const fer_source* source = self->source;
  const char* param = source->kind == FER_SOURCE_PATH ? source->path : "model.param";
  const char* slash = strrchr(param, '/');
  fer_ncnn_weights_path(slash != NULL ? slash + 1 : param, self->name);
  self->bytes = source->weights;
  fer_status status =
      self->bytes.bytes == NULL && source->reader.read == NULL ? map_file(self) : FER_OK;
  if (status == FER_OK) {
    status = fer_refuse_lfs_pointer(self->bytes);
  }
  self->is_open = status == FER_OK;
  return self->is_open ? FER_OK : fer_fail_within(status, "the weights, \"%s\"", self->name);
}

static fer_status require(const bin* self, uint64_t size) {
  if (self->bytes.bytes != NULL && self->offset + size > self->bytes.size) {
    return fer_fail(FER_INVALID_MODEL,
                    "its weights take %" PRIu64 " bytes from offset %" PRIu64
                    " of the .bin, which has %zu; that is cut short, or another model's",
                    size, self->offset, self->bytes.size);
  }
  return FER_OK;
}

static fer_status take_bytes(bin* self, void* buffer, size_t size) {
  FER_TRY(require(self, size));
  const fer_data_reader* reader = &self->source->reader;
  if (self->bytes.bytes != NULL) {
    memcpy(buffer, self->bytes.bytes + self->offset, size);
  } else {
    FER_TRY(reader->read(reader->context, self->name, self->offset, buffer, size));
  }
  self->offset += fer_round_up(size, FER_BIN_ALIGNMENT);
  return FER_OK;
}

/* The caller releases the tensor, also after a failure. */
static fer_status take_tensor(bin* self, fer_dtype dtype, const fer_shape* shape,
                              fer_tensor** out_tensor) {
  const size_t size = fer_dtype_bytes(dtype, fer_shape_count(shape));
  FER_TRY(require(self, size));
  if (self->bytes.bytes == NULL) {
    FER_TRY(fer_tensor_new(self->pool, FER_FOR_WEIGHTS, dtype, shape, out_tensor));
    return take_bytes(self, (*out_tensor)->data, size);
  }
  const char* start = self->bytes.bytes + self->offset;
  self->offset += fer_round_up(size, FER_BIN_ALIGNMENT);
  return fer_tensor_of_bytes(self->pool, self->mapping, start,
                             &(fer_type){.dtype = dtype, .shape = *shape}, out_tensor);
}

static fer_status take_from_table(bin* self, const fer_shape* shape, fer_tensor** out_tensor) {
  float table[TABLE_SIZE];
  FER_TRY(take_bytes(self, table, sizeof table));
  fer_tensor* indices = NULL;
  fer_status status = take_tensor(self, FER_UINT8, shape, &indices);
  if (status == FER_OK) {
    status = fer_tensor_new(self->pool, FER_FOR_WEIGHTS, FER_FLOAT32, shape, out_tensor);
  }
  for (int64_t index = 0; status == FER_OK && index < indices->count; index++) {
    ((float*)(*out_tensor)->data)[index] = table[((const uint8_t*)indices->data)[index]];
  }
  fer_release(indices);
  return status;
}

static fer_status take_array(bin* self, const fer_weight_layout* layout, fer_tensor** out_tensor) {
  uint32_t tag = FER_TAG_FLOAT32;
  if (layout->tagged) {
    FER_TRY(take_bytes(self, &tag, sizeof tag));
  }
  switch (tag) {
    case FER_TAG_FLOAT32:
    case FER_TAG_SCALED_FLOAT32:
      return take_tensor(self, FER_FLOAT32, &layout->shape, out_tensor);
    case FER_TAG_FLOAT16:
      return take_tensor(self, FER_FLOAT16, &layout->shape, out_tensor);
    case FER_TAG_INT8:
      return take_tensor(self, FER_INT8, &layout->shape, out_tensor);
    default:
      return take_from_table(self, &layout->shape, out_tensor);
  }
}

static fer_status read_weight(bin* self, const fer_weight_layout* layout, fer_use* use) {
  fer_tensor* tensor = NULL;
  fer_edge* edge = NULL;
  fer_status status = take_array(self, layout, &tensor);
  if (status == FER_OK) {
    self->document->weight_bytes += fer_tensor_bytes(tensor);
    status = fer_edge_new_constant(self->document->module, use->node->name, tensor, &edge);
  }
  fer_release(tensor);
  fer_use_set(use, edge);
  return status == FER_OK ? FER_OK : fer_fail_within(status, "%s", fer_node_text(use->node).chars);
}

/* Checks the sizes of all weights, and gives each an input that is omitted so far. */
static fer_status add_weight_inputs(bin* self) {
  for (fer_node* node = self->document->module->main->first; node != NULL; node = node->next) {
    fer_layer layer = {0};
    if (fer_layer_kind_of(node) != NULL) {
      FER_TRY(fer_layer_open(node, &layer));
    }
    if (layer.weight_count > 0) {
      FER_TRY(fer_node_set_input(node, node->input_count + layer.weight_count - 1, NULL));
      FER_TRY(self->is_open ? FER_OK : open_bin(self));
    } else if (layer.kind == NULL && !self->is_open && self->mapping == NULL) {
      (void)open_bin(self); /* an unknown layer may have weights, but needs no .bin */
    }
  }
  return FER_OK;
}

static fer_status read_all(bin* self) {
  for (fer_node* node = self->document->module->main->first; node != NULL; node = node->next) {
    fer_layer layer = {0};
    if (fer_layer_kind_of(node) != NULL) {
      FER_TRY(fer_layer_open(node, &layer));
    }
    fer_use* uses = node->inputs + node->input_count - layer.weight_count;
    for (int position = 0; position < layer.weight_count; position++) {
      FER_TRY(read_weight(self, &layer.weights[position], &uses[position]));
    }
  }
  if (self->offset < self->bytes.size) {
    return fer_fail(FER_INVALID_MODEL,
                    "the layers have %" PRIu64
                    " bytes of weights, but the .bin has %zu, so it is "
                    "another model's; if only the last layers were removed, cut it to that size",
                    self->offset, self->bytes.size);
  }
  return FER_OK;
}

/* An unknown layer may have weights, and then those after it were read from the wrong place. The
 * model still loads, so that its report can name the layer. Returns whether there is one. */
static bool forget_weights_after_unknown_layer(const fer_graph* graph) {
  bool is_lost = false;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    is_lost = is_lost || fer_layer_kind_of(node) == NULL;
    for (int index = 0; is_lost && index < node->input_count; index++) {
      if (fer_node_constant(node, index) != NULL) {
        fer_use_set(&node->inputs[index], NULL);
      }
    }
  }
  return is_lost;
}

/* Whether a layer before the first unknown one has an omitted input. */
static bool lacks_early_weights(const fer_graph* graph) {
  for (const fer_node* node = graph->first; node != NULL && fer_layer_kind_of(node) != NULL;
       node = node->next) {
    if (node->input_count > 0 && fer_node_input(node, node->input_count - 1) == NULL) {
      return true;
    }
  }
  return false;
}

fer_status fer_ncnn_read_weights(const fer_source* source, fer_document* document) {
  const fer_graph* graph = document->module->main;
  bin self = {source, document, .pool = document->module->pool};
  fer_status status = add_weight_inputs(&self);
  if (status == FER_OK) {
    status = read_all(&self);
    if (status == FER_INVALID_MODEL && !lacks_early_weights(graph) &&
        forget_weights_after_unknown_layer(graph)) {
      document->lacks_weights = true;
      status = FER_OK;
    }
  }
  fer_release(self.mapping);
  return status;
}
