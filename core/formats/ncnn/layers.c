/* The lines of a .param. */
#include <inttypes.h>
#include <string.h>

#include "core/base/number_text.h"
#include "core/formats/ncnn/parts.h"
#include "core/formats/ncnn/reader.h"

static const char magic[] = FER_NCNN_MAGIC;

typedef struct parser {
  fer_module* module;
  fer_arena scratch;
  fer_table blobs; /* edges by name */
  fer_string rest;
  int line; /* the number of the last one taken */
} parser;

static bool starts_with(fer_string text, const char* prefix) {
  return text.size >= strlen(prefix) && memcmp(text.bytes, prefix, strlen(prefix)) == 0;
}

/* Without a byte order mark, or the NUL of a C string. */
static fer_string trimmed(fer_string text) {
  static const char mark[] = "\xEF\xBB\xBF";
  if (starts_with(text, mark)) {
    text = (fer_string){text.bytes + strlen(mark), text.size - strlen(mark)};
  }
  while (text.size > 0 && text.bytes[text.size - 1] == '\0') {
    text.size--;
  }
  return text;
}

/* The next one that is not blank; an empty one at the end. */
static fer_string next_line(parser* self) {
  while (self->rest.size > 0) {
    const char* bytes = self->rest.bytes;
    size_t size = 0;
    while (size < self->rest.size && bytes[size] != '\n' && bytes[size] != '\r') {
      size++;
    }
    const fer_string ending = {bytes + size, self->rest.size - size};
    const size_t taken = size + (ending.size > 0) + starts_with(ending, "\r\n");
    self->rest = (fer_string){bytes + taken, self->rest.size - taken};
    self->line += self->line < INT32_MAX;
    fer_string words = {bytes, size};
    if (fer_ncnn_next_word(&words).size > 0) {
      return (fer_string){bytes, size};
    }
  }
  return self->rest;
}

static bool is_binary_param(fer_string bytes) {
  return bytes.size >= 4 && memcmp(bytes.bytes, "\xDD\x85\x76\0", 4) == 0;
}

bool fer_ncnn_recognise(fer_string bytes) {
  enum { GLANCE = 256 };
  parser self = {.rest =
                     trimmed((fer_string){bytes.bytes, bytes.size < GLANCE ? bytes.size : GLANCE})};
  fer_string line = next_line(&self);
  return starts_with(fer_ncnn_next_word(&line), magic) || is_binary_param(bytes);
}

static fer_status read_count(fer_string* line, const char* what, int64_t most, int* out_count) {
  const fer_string word = fer_ncnn_next_word(line);
  int64_t count = 0;
  if (!fer_parse_whole(word, &count) || count < 0 || count > most) {
    return fer_fail(FER_INVALID_MODEL,
                    "expected the number of %s, from 0 to %" PRId64 ", got \"%.*s\"", what, most,
                    FER_WORD(word));
  }
  *out_count = (int)count;
  return FER_OK;
}

static fer_status read_magic(parser* self) {
  if (is_binary_param(self->rest)) {
    return fer_fail(
        FER_UNSUPPORTED,
        "this is the binary form of a .param; give the text that ncnn2mem made it from");
  }
  if (starts_with(self->rest, "\xFF\xFE") || starts_with(self->rest, "\xFE\xFF")) {
    return fer_fail(FER_INVALID_MODEL, "the text is in UTF-16; save it as UTF-8");
  }
  fer_string line = next_line(self);
  const fer_string word = fer_ncnn_next_word(&line);
  if (word.size != strlen(magic) || !starts_with(word, magic) ||
      fer_ncnn_next_word(&line).size > 0) {
    return fer_fail(FER_INVALID_MODEL,
                    "expected the magic number %s alone, got \"%.*s\"; this is no "
                    "ncnn .param, or one too old for ncnn",
                    magic, FER_WORD(word));
  }
  return FER_OK;
}

/* Names end up in messages and in bindings, so they are made valid UTF-8. */
static fer_status copy_name(parser* self, const char* prefix, fer_string word,
                            const char** out_name) {
  if (word.size == 0) {
    return fer_fail(FER_INVALID_MODEL,
                    "the line ends too soon; expected the layer's type, name, "
                    "counts of input and output blobs, and those blobs");
  }
  if (memchr(word.bytes, '\0', word.size) != NULL) {
    return fer_fail(FER_INVALID_MODEL, "a name holds a NUL; the file is damaged, or not text");
  }
  char* name = NULL;
  const size_t prefix_size = strlen(prefix);
  FER_TRY(fer_arena_new(&self->module->arena, prefix_size + word.size + 1, &name));
  fer_text_append(name, prefix_size + 1, "%s", prefix);
  memcpy(name + prefix_size, word.bytes, word.size);
  fer_text_make_utf8(name);
  *out_name = name;
  return FER_OK;
}

static fer_status read_inputs(parser* self, fer_string* line, fer_node* node) {
  for (int index = 0; index < node->input_count; index++) {
    const fer_string word = fer_ncnn_next_word(line);
    fer_edge* blob = fer_table_find(&self->blobs, word.bytes, word.size);
    if (blob == NULL) {
      return fer_fail(FER_INVALID_MODEL, "no earlier layer gives its input blob \"%.*s\"",
                      FER_WORD(word));
    }
    fer_use_set(&node->inputs[index], blob);
  }
  return FER_OK;
}

static fer_status read_outputs(parser* self, fer_string* line, fer_node* node) {
  for (int index = 0; index < node->output_count; index++) {
    const fer_string word = fer_ncnn_next_word(line);
    const char* name = NULL;
    FER_TRY(copy_name(self, "", word, &name));
    const fer_edge* earlier = fer_table_find(&self->blobs, word.bytes, word.size);
    if (earlier != NULL) {
      return fer_fail(FER_INVALID_MODEL,
                      "its output blob \"%.100s\" is also that of line %d; rename one", name,
                      fer_node_line(earlier->producer));
    }
    fer_edge* blob = NULL;
    FER_TRY(fer_edge_new(self->module, name, &blob));
    fer_node_set_output(node, index, blob);
    FER_TRY(fer_table_put(&self->blobs, &self->scratch, word.bytes, word.size, blob));
  }
  return FER_OK;
}

static fer_status open_input(parser* self, fer_node* node) {
  if (node->input_count != 0 || node->output_count != 1) {
    return fer_fail(FER_INVALID_MODEL, "an Input has no input blobs and one output blob");
  }
  fer_edge* source = NULL;
  FER_TRY(fer_edge_new(self->module, node->outputs[0]->name, &source));
  return fer_node_set_input(node, 0, source);
}

static fer_status read_blobs_and_parameters(parser* self, fer_string line, fer_node* node) {
  FER_TRY(read_inputs(self, &line, node));
  FER_TRY(read_outputs(self, &line, node));
  for (fer_string word = fer_ncnn_next_word(&line); word.size > 0;
       word = fer_ncnn_next_word(&line)) {
    FER_TRY(fer_ncnn_read_parameter(node, word));
  }
  return fer_node_is(node, FER_NCNN_DOMAIN ".Input") ? open_input(self, node) : FER_OK;
}

static fer_status read_layer(parser* self, fer_string line) {
  const char* type = NULL;
  const char* name = NULL;
  int inputs = 0;
  int outputs = 0;
  FER_TRY(copy_name(self, FER_NCNN_DOMAIN ".", fer_ncnn_next_word(&line), &type));
  FER_TRY(copy_name(self, "", fer_ncnn_next_word(&line), &name));
  FER_TRY(read_count(&line, "input blobs", FER_MAX_ARITY - FER_NCNN_MAX_WEIGHTS, &inputs));
  FER_TRY(read_count(&line, "output blobs", FER_MAX_ARITY, &outputs));
  fer_node* node = NULL;
  FER_TRY(fer_node_new(self->module, type, name, inputs, outputs, &node));
  node->domain = FER_NCNN_DOMAIN; /* the types that pnnx could not convert have dots */
  node->opset = 1;
  fer_graph_insert(self->module->main, NULL, node);
  fer_builder builder = fer_builder_before(node);
  fer_set_integer(&builder, node, FER_LINE_ATTRIBUTE, self->line);
  FER_TRY(builder.status);
  const fer_status status = read_blobs_and_parameters(self, line, node);
  return status == FER_OK ? FER_OK : fer_fail_within(status, "layer \"%.100s\"", name);
}

static fer_status read_lines(parser* self) {
  FER_TRY(read_magic(self));
  fer_string line = next_line(self);
  const int header = self->line;
  int layers = 0;
  int blobs = 0;
  FER_TRY(read_count(&line, "layers", FER_MAX_NODES, &layers));
  FER_TRY(read_count(&line, "blobs", INT32_MAX, &blobs));
  int found = 0;
  for (line = next_line(self); line.size > 0; line = next_line(self)) {
    FER_TRY(read_layer(self, line));
    found++;
  }
  /* Editing a file by hand often leaves it with too high a count of blobs, which ncnn allows. */
  if (found != layers || self->blobs.count > (size_t)blobs) {
    self->line = header;
    return fer_fail(FER_INVALID_MODEL,
                    "it counts %d layers and %d blobs, but the file has %d and %zu; if the file is "
                    "not cut short, the line should be `%d %zu`",
                    layers, blobs, found, self->blobs.count, found, self->blobs.count);
  }
  return FER_OK;
}

fer_status fer_ncnn_read_layers(fer_module* module, fer_string text) {
  parser self = {module, fer_arena_make(module->pool, FER_FOR_GRAPH), .rest = trimmed(text)};
  const fer_status status = read_lines(&self);
  fer_arena_clear(&self.scratch);
  return status == FER_OK ? FER_OK
                          : fer_fail_within(status, "line %d", self.line > 0 ? self.line : 1);
}
