/* The reader on its own, under the sanitizers: a model that uses every part of the format is cut,
 * corrupted and starved of memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/formats/read.h"
#include "core/graph/attribute.h"
#include "tests/support/check.h"
#include "tests/support/onnx_writer.h"

static fer_string branch(const char* name, const char* operand) {
  return onnx_attribute(
      name, ONNX_MESSAGE(ONNX_ATTRIBUTE_GRAPH,
                         onnx_node(ONNX_GRAPH_NODE, "Add", "sum",
                                   ONNX_MESSAGE(0, onnx_input(operand), onnx_input("raw"))),
                         onnx_port(ONNX_GRAPH_OUTPUT, "sum")));
}

static fer_string initializers(void) {
  static const float values[] = {1.5F, -2.0F};
  const int field = ONNX_GRAPH_INITIALIZER;
  const fer_string floats = onnx_bytes(ONNX_TENSOR_FLOAT_DATA, values, sizeof(values));
  const fer_string location =
      ONNX_MESSAGE(ONNX_TENSOR_EXTERNAL_DATA, onnx_text(1, "location"), onnx_text(2, "w"));
  return ONNX_MESSAGE(
      0,
      onnx_tensor(field, "raw", FER_FLOAT32, 2,
                  onnx_bytes(ONNX_TENSOR_RAW_DATA, values, sizeof(values))),
      onnx_tensor(field, "default", FER_FLOAT32, 2, floats),
      onnx_tensor(field, "six", FER_FLOAT6_E2M3, 3, onnx_text(ONNX_TENSOR_INT32_DATA, "\1\2\3")),
      onnx_tensor(field, "word", FER_STRING, 1, onnx_text(ONNX_TENSOR_STRING_DATA, "ferrule")),
      onnx_tensor(field, "far", FER_INT8, 5,
                  ONNX_MESSAGE(0, location,
                               onnx_number(ONNX_TENSOR_DATA_LOCATION, ONNX_LOCATION_EXTERNAL))),
      ONNX_MESSAGE(ONNX_GRAPH_SPARSE_INITIALIZER, onnx_number(ONNX_SPARSE_DIMS, 9),
                   onnx_tensor(ONNX_SPARSE_VALUES, "sparse", FER_FLOAT32, 2, floats),
                   onnx_tensor(ONNX_SPARSE_INDICES, "", FER_INT64, 2,
                               onnx_text(ONNX_TENSOR_INT64_DATA, "\1\7"))));
}

static fer_string scale_function(void) {
  const fer_string reference =
      onnx_attribute("value_int", onnx_text(ONNX_ATTRIBUTE_REFERENCE, "factor"));
  return ONNX_MESSAGE(
      ONNX_MODEL_FUNCTION, onnx_text(ONNX_FUNCTION_NAME, "Scale"),
      onnx_text(ONNX_FUNCTION_INPUT, "a"), onnx_text(ONNX_FUNCTION_OUTPUT, "b"),
      onnx_node(ONNX_FUNCTION_NODE, "Constant", "k", reference),
      onnx_node(ONNX_FUNCTION_NODE, "Mul", "b", ONNX_MESSAGE(0, onnx_input("a"), onnx_input("k"))));
}

/* The If comes before the node whose output it captures. The opset is last, so no prefix is whole.
 */
static fer_string sample_model(void) {
  onnx_reset();
  const fer_string choice =
      onnx_node(ONNX_GRAPH_NODE, "If", "y",
                ONNX_MESSAGE(0, onnx_input("flag"), branch("then_branch", "scaled"),
                             branch("else_branch", "default")));
  const fer_string call =
      onnx_node(ONNX_GRAPH_NODE, "Scale", "scaled",
                ONNX_MESSAGE(0, onnx_input("x"),
                             onnx_attribute("factor", onnx_number(ONNX_ATTRIBUTE_INT, 3))));
  const fer_string flag = onnx_tensor(ONNX_ATTRIBUTE_TENSOR, "", FER_BOOL, 1, onnx_number(5, 1));
  const fer_string graph =
      ONNX_MESSAGE(ONNX_MODEL_GRAPH, choice, call,
                   onnx_node(ONNX_GRAPH_NODE, "Constant", "flag", onnx_attribute("value", flag)),
                   initializers(), onnx_port(ONNX_GRAPH_INPUT, "default"),
                   onnx_port(ONNX_GRAPH_INPUT, "x"), onnx_port(ONNX_GRAPH_OUTPUT, "y"));
  return ONNX_MESSAGE(
      0, onnx_number(ONNX_MODEL_IR_VERSION, 10), graph, scale_function(),
      ONNX_MESSAGE(ONNX_MODEL_METADATA, onnx_text(1, "key"), onnx_text(2, "value")),
      ONNX_MESSAGE(ONNX_MODEL_OPSET_IMPORT, onnx_text(1, "ai.onnx"), onnx_number(2, 18)));
}

static fer_status read_zeros(void* context, const char* location, uint64_t offset, void* buffer,
                             uint64_t size) {
  (void)context;
  (void)location;
  (void)offset;
  memset(buffer, 0, size);
  return FER_OK;
}

/* Hands over a copy of exactly that size, so that a sanitizer sees any read past its end. */
static fer_status read_copy(fer_pool* pool, fer_string model, fer_document* out_document) {
  void* copy = malloc(model.size + (model.size == 0));
  CHECK(copy != NULL);
  memcpy(copy, model.bytes, model.size);
  const fer_source source = {.kind = FER_SOURCE_BYTES,
                             .bytes = copy,
                             .size = model.size,
                             .release = free,
                             .owner = copy,
                             .reader.read = read_zeros};
  return fer_read_document(pool, &source, out_document);
}

static fer_status read_and_free(fer_pool* pool, fer_string model) {
  const uint64_t before = fer_pool_get_stats(pool).in_use;
  fer_document document;
  const fer_status status = read_copy(pool, model, &document);
  fer_module_free(document.module);
  CHECK_EQUAL(fer_pool_get_stats(pool).in_use, before);
  return status;
}

static fer_pool* new_pool(const fer_memory_source* source) {
  fer_pool* pool = NULL;
  CHECK_EQUAL(fer_pool_new(source, 16 << 20, &pool), FER_OK);
  return pool;
}

static void sorts_inlines_and_makes_captures_explicit(void) {
  fer_pool* pool = new_pool(NULL);
  fer_document document;
  CHECK_EQUAL(read_copy(pool, sample_model(), &document), FER_OK);
  CHECK_EQUAL(document.required_input_count, 1);
  CHECK(fer_text_equal(document.inputs[0].name, "x"));
  CHECK(fer_text_equal(document.inputs[0].dim_names[0], "n"));
  CHECK_EQUAL(document.inputs[1].initializer->count, 2);

  const fer_graph* graph = document.module->main;
  const fer_node* product = graph->first;
  CHECK(fer_node_is(product, "Mul") && fer_text_equal(product->name, "scaled/b"));
  CHECK_EQUAL(product->opset, 18);
  CHECK_EQUAL(*(const int64_t*)fer_node_constant(product, 1)->data, 3);

  const fer_node* choice = product->next;
  CHECK(choice == graph->last);
  CHECK_EQUAL(choice->capture_count, 2);
  CHECK(fer_node_input(choice, 1) == product->outputs[0]);
  CHECK(fer_node_input(choice, 2) == graph->inputs[1]);
  const fer_graph* otherwise = fer_node_subgraph(choice, "else_branch");
  CHECK_EQUAL(otherwise->input_count, 2);
  CHECK(fer_node_input(otherwise->first, 0) == otherwise->inputs[1]);
  CHECK(fer_node_constant(otherwise->first, 1) != NULL);
  fer_module_free(document.module);
  fer_release(pool);
}

static void refuses_a_file_cut_at_any_byte(void) {
  fer_pool* pool = new_pool(NULL);
  const fer_string model = sample_model();
  for (size_t size = 0; size < model.size; size++) {
    CHECK_EQUAL(read_and_free(pool, (fer_string){model.bytes, size}), FER_INVALID_MODEL);
  }
  fer_release(pool);
}

static uint32_t next_random(uint64_t* state) {
  *state = (*state * 6364136223846793005U) + 1442695040888963407U;
  return (uint32_t)(*state >> 33);
}

static void survives_seeded_corruption(void) {
  enum { ROUNDS = 20000 };
  fer_pool* pool = new_pool(NULL);
  const fer_string model = sample_model();
  char damaged[2048];
  CHECK(model.size <= sizeof(damaged));
  uint64_t state = 1;
  int refused = 0;
  for (int round = 0; round < ROUNDS; round++) {
    memcpy(damaged, model.bytes, model.size);
    for (int change = 0; change <= round % 3; change++) {
      const uint32_t value = next_random(&state);
      damaged[next_random(&state) % model.size] = (char)(round % 2 == 0 ? value : value % 32);
    }
    refused += read_and_free(pool, (fer_string){damaged, model.size}) != FER_OK;
  }
  CHECK(refused > ROUNDS / 2 && refused < ROUNDS);
  fer_release(pool);
}

/* `context` counts down to the allocation from which all fail. */
static void* allocate_some(void* context, size_t size, size_t alignment) {
  int* left = context;
  if (*left == 0) {
    return NULL;
  }
  --*left;
  return aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

static void free_some(void* context, void* memory, size_t size) {
  (void)context;
  (void)size;
  free(memory);
}

static void survives_each_failed_allocation(void) {
  const fer_string model = sample_model();
  fer_status status = FER_OUT_OF_MEMORY;
  int allowed = 0;
  for (; status == FER_OUT_OF_MEMORY; allowed++) {
    int left = 1000;
    const fer_memory_source source = {
        .context = &left, .allocate = allocate_some, .free = free_some};
    fer_pool* pool = new_pool(&source);
    left = allowed;
    status = read_and_free(pool, model);
    fer_release(pool);
  }
  CHECK_EQUAL(status, FER_OK);
  CHECK(allowed > 5);
}

static void maps_large_weights_from_a_range_of_a_descriptor(void) {
  static char weights[3 * FER_SMALL_CONSTANT];
  memset(weights, 7, sizeof(weights));
  onnx_reset();
  const fer_string data = onnx_bytes(ONNX_TENSOR_RAW_DATA, weights, sizeof(weights));
  const fer_string graph = ONNX_MESSAGE(
      ONNX_MODEL_GRAPH, onnx_tensor(ONNX_GRAPH_INITIALIZER, "w", FER_INT8, sizeof(weights), data),
      onnx_port(ONNX_GRAPH_OUTPUT, "w"));
  const fer_string model =
      ONNX_MESSAGE(0, graph, ONNX_MESSAGE(ONNX_MODEL_OPSET_IMPORT, onnx_number(2, 18)));
  FILE* file = tmpfile();
  CHECK(file != NULL);
  CHECK(fputs("lead", file) >= 0 && fwrite(model.bytes, model.size, 1, file) == 1);
  CHECK(fputs("trailer", file) >= 0 && fflush(file) == 0);

  fer_pool* pool = new_pool(NULL);
  fer_source source = {.kind = FER_SOURCE_DESCRIPTOR, .descriptor = fileno(file), .offset = 4};
  fer_document document;
  source.size = model.size + 100;
  CHECK_EQUAL(fer_read_document(pool, &source, &document), FER_FILE_FAILED);
  source.size = model.size;
  CHECK_EQUAL(fer_read_document(pool, &source, &document), FER_OK);
  CHECK(fclose(file) == 0);

  fer_tensor* constant = fer_retain(document.module->main->outputs[0].edge->constant);
  fer_module_free(document.module);
  CHECK(constant->mapped && memcmp(constant->data, weights, sizeof(weights)) == 0);
  CHECK_EQUAL(fer_pool_get_stats(pool).mapped, model.size);
  fer_release(constant);
  CHECK_EQUAL(fer_pool_get_stats(pool).mapped, 0);
  fer_release(pool);
}

int main(void) {
  RUN(sorts_inlines_and_makes_captures_explicit);
  RUN(refuses_a_file_cut_at_any_byte);
  RUN(survives_seeded_corruption);
  RUN(survives_each_failed_allocation);
  RUN(maps_large_weights_from_a_range_of_a_descriptor);
  return 0;
}
