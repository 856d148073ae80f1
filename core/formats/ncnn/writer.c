#include "core/formats/ncnn/writer.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/number_text.h"
#include "core/formats/ncnn/bin.h"
#include "core/formats/ncnn/parts.h"

static void put(fer_draft* param, const char* text) { fer_draft_append(param, text, strlen(text)); }

static void put_integer(fer_draft* param, const char* before, int64_t value) {
  fer_text text = {""};
  fer_text_append(text.chars, sizeof text.chars, "%s%" PRId64, before, value);
  put(param, text.chars);
}

/* ncnn knows a float by its point or its exponent, and has no infinities. */
static void put_real(fer_draft* param, const char* before, float value) {
  const fer_text text = fer_real_text(isinf(value) ? copysignf(FLT_MAX, value) : value, true);
  put(param, before);
  put(param, text.chars);
  if (!isnan(value) && strpbrk(text.chars, ".e") == NULL) {
    put(param, ".0");
  }
}

/* Arrays get the old form, which every version of ncnn reads. */
static void put_parameter(fer_draft* param, int id, const fer_attribute* value) {
  const bool is_array = value->kind == FER_ATTRIBUTE_INTS || value->kind == FER_ATTRIBUTE_FLOATS;
  put_integer(param, " ", is_array ? FER_NCNN_OLD_ARRAY_BASE - id : id);
  if (value->kind == FER_ATTRIBUTE_STRING) {
    put(param, "=\"");
    put(param, value->strings[0].bytes);
    put(param, "\"");
    return;
  }
  if (is_array) {
    put_integer(param, "=", (int64_t)value->count);
  }
  for (size_t index = 0; index < value->count; index++) {
    if (value->integers != NULL) {
      put_integer(param, is_array ? "," : "=", value->integers[index]);
    } else {
      put_real(param, is_array ? "," : "=", value->floats[index]);
    }
  }
}

static void put_line(fer_draft* param, const fer_node* node, int blob_count) {
  put(param, node->type + sizeof FER_NCNN_DOMAIN);
  put(param, " ");
  put(param, node->name);
  put_integer(param, " ", blob_count);
  put_integer(param, " ", node->output_count);
  for (int index = 0; index < blob_count + node->output_count; index++) {
    put(param, " ");
    put(param, index < blob_count ? fer_node_input(node, index)->name
                                  : node->outputs[index - blob_count]->name);
  }
  for (int id = 0; id < FER_NCNN_PARAMETERS; id++) {
    const fer_attribute* value = fer_node_attribute(node, fer_parameter_name(id));
    if (value != NULL) {
      put_parameter(param, id, value);
    }
  }
  put(param, "\n");
}

static void put_weight(fer_draft* bin, const fer_weight_layout* layout, const fer_tensor* tensor) {
  static const uint32_t tags[FER_DTYPE_END] = {
      [FER_FLOAT32] = FER_TAG_FLOAT32, [FER_FLOAT16] = FER_TAG_FLOAT16, [FER_INT8] = FER_TAG_INT8};
  if (layout->tagged) {
    fer_draft_append(bin, &tags[tensor->dtype], sizeof *tags);
  }
  fer_draft_append(bin, tensor->data, fer_tensor_bytes(tensor));
  fer_draft_align(bin, FER_BIN_ALIGNMENT);
  fer_tensor_drop_pages(tensor);
}

static fer_status write_layer(fer_node* node, fer_draft* param, fer_draft* bin) {
  fer_layer layer = {0};
  if (fer_layer_kind_of(node) != NULL) {
    FER_TRY(fer_layer_open(node, &layer));
  }
  const int first_weight = node->input_count - layer.weight_count;
  put_line(param, node, fer_node_is(node, FER_NCNN_DOMAIN ".Input") ? 0 : first_weight);
  for (int position = 0; position < layer.weight_count; position++) {
    put_weight(bin, &layer.weights[position], fer_node_constant(node, first_weight + position));
  }
  return FER_OK;
}

fer_status fer_ncnn_write(fer_document* document, fer_draft* param, fer_draft* bin) {
  const fer_graph* graph = document->module->main;
  int64_t layers = 0;
  int64_t blobs = 0;
  for (const fer_node* node = graph->first; node != NULL; node = node->next) {
    layers++;
    blobs += node->output_count;
  }
  put_integer(param, FER_NCNN_MAGIC "\n", layers);
  put_integer(param, " ", blobs);
  put(param, "\n");
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    FER_TRY(write_layer(node, param, bin));
  }
  FER_TRY(fer_draft_flush(bin));
  return fer_draft_flush(param);
}
