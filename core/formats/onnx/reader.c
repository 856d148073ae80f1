#include "core/formats/onnx/reader.h"

#include "core/formats/onnx/loader.h"

enum { FIRST_IR_WITH_OPSETS = 3 };

static fer_status read_properties(fer_string model, fer_document* document) {
  fer_arena* arena = &document->module->arena;
  document->property_count = fer_message_count(model, ONNX_MODEL_METADATA);
  FER_TRY(fer_arena_new(arena, document->property_count, &document->properties));
  for (size_t i = 0; i < document->property_count; i++) {
    fer_string entry = {0};
    fer_message_next(&model, ONNX_MODEL_METADATA, &entry);
    FER_TRY(fer_message_check(entry, "a metadata entry"));
    fer_property* property = &document->properties[i];
    FER_TRY(fer_onnx_copy_name(arena, fer_message_bytes(entry, ONNX_ENTRY_KEY), &property->key));
    FER_TRY(
        fer_onnx_copy_name(arena, fer_message_bytes(entry, ONNX_ENTRY_VALUE), &property->value));
  }
  return FER_OK;
}

static fer_status read_metadata(fer_string model, fer_document* document) {
  const struct {
    int number;
    const char** text;
  } fields[] = {
      {ONNX_MODEL_PRODUCER_NAME, &document->producer},
      {ONNX_MODEL_PRODUCER_VERSION, &document->producer_version},
      {ONNX_MODEL_DOMAIN, &document->domain},
      {ONNX_MODEL_DOC_STRING, &document->description},
  };
  for (size_t i = 0; i < FER_COUNT_OF(fields); i++) {
    FER_TRY(fer_onnx_copy_name(&document->module->arena, fer_message_bytes(model, fields[i].number),
                               fields[i].text));
  }
  document->version = fer_message_integer(model, ONNX_MODEL_VERSION, 0);
  document->ir_version = fer_message_integer(model, ONNX_MODEL_IR_VERSION, 0);
  return read_properties(model, document);
}

static fer_status read_imports(fer_loader* loader, fer_string model, fer_document* document) {
  FER_TRY(fer_onnx_read_opsets(loader, model, ONNX_MODEL_OPSET_IMPORT, &loader->opsets,
                               &document->opsets, &document->opset_count));
  if (document->opset_count > 0) {
    return FER_OK;
  }
  if (document->ir_version < 1 || document->ir_version >= FIRST_IR_WITH_OPSETS) {
    return fer_fail(FER_INVALID_MODEL,
                    "the model imports no opset; the file is cut short or damaged");
  }
  FER_TRY(fer_arena_new(loader->names, 1, &document->opsets));
  document->opsets[document->opset_count++] = (fer_opset){"", 1};
  return fer_table_put(&loader->opsets, &loader->scratch, "", 0, document->opsets);
}

static fer_status read_model(fer_loader* loader, fer_string model, fer_document* document) {
  if (model.size == 0) {
    return fer_fail(FER_INVALID_MODEL, "the model is empty");
  }
  FER_TRY(fer_refuse_lfs_pointer(model));
  FER_TRY(fer_message_check(model, "the model"));
  const fer_string graph = fer_message_bytes(model, ONNX_MODEL_GRAPH);
  if (graph.bytes == NULL) {
    return fer_fail(FER_INVALID_MODEL,
                    "the model has no graph; the file is cut short, damaged or not ONNX");
  }
  loader->names = &document->module->arena;
  FER_TRY(read_metadata(model, document));
  FER_TRY(read_imports(loader, model, document));
  FER_TRY(fer_onnx_read_main_graph(loader, graph, document));
  FER_TRY(fer_onnx_inline_functions(loader, model, document->module));
  document->weight_bytes = loader->weight_bytes;
  return FER_OK;
}

fer_status fer_onnx_read(const fer_source* source, fer_mapping* mapping, fer_string bytes,
                         fer_document* document) {
  fer_pool* pool = document->module->pool;
  fer_loader loader = {.pool = pool,
                       .source = source,
                       .document = document,
                       .mapping = mapping,
                       .scratch = fer_arena_make(pool, FER_FOR_GRAPH)};
  const fer_status status = read_model(&loader, bytes, document);
  fer_arena_clear(&loader.scratch);
  return status;
}
