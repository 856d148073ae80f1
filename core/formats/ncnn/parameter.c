/* The words of a line, and the values of parameters. */
#include <string.h>

#include "core/base/number_text.h"
#include "core/formats/ncnn/parts.h"

static bool is_blank(char character) { return character == ' ' || character == '\t'; }

fer_string fer_ncnn_next_word(fer_string* line) {
  size_t begin = 0;
  while (begin < line->size && is_blank(line->bytes[begin])) {
    begin++;
  }
  size_t end = begin;
  bool quoted = false;
  for (; end < line->size && (quoted || !is_blank(line->bytes[end])); end++) {
    if (line->bytes[end] == '"') {
      quoted = !quoted && end > begin && line->bytes[end - 1] == '=';
    }
  }
  const fer_string word = {line->bytes + begin, end - begin};
  *line = (fer_string){line->bytes + end, line->size - end};
  return word;
}

/* Takes what comes before the first `separator` off the front, and that too. */
static fer_string take_until(fer_string* text, char separator) {
  const char* found = memchr(text->bytes, separator, text->size);
  const fer_string piece = {text->bytes,
                            found != NULL ? (size_t)(found - text->bytes) : text->size};
  const size_t taken = piece.size + (found != NULL);
  *text = (fer_string){text->bytes + taken, text->size - taken};
  return piece;
}

static size_t count_values(fer_string values) {
  size_t count = 0;
  for (; values.size > 0; count++) {
    take_until(&values, ',');
  }
  return count;
}

static bool is_text(fer_string value) {
  const int letter = value.bytes[0] | ('a' - 'A');
  double unused = 0;
  return value.bytes[0] == '"' ||
         (letter >= 'a' && letter <= 'z' && !fer_parse_real(take_until(&value, ','), &unused));
}

static fer_status read_text(fer_arena* arena, fer_string value, fer_attribute* attribute) {
  if (value.bytes[0] == '"') {
    if (value.size < 2 || value.bytes[value.size - 1] != '"') {
      return fer_fail(FER_INVALID_MODEL, "its text lacks the closing quote");
    }
    value = (fer_string){value.bytes + 1, value.size - 2};
  }
  fer_string* text = NULL;
  FER_TRY(fer_arena_new(arena, 1, &text));
  FER_TRY(fer_arena_copy_text(arena, value.bytes, value.size, &text->bytes));
  text->size = value.size;
  *attribute = (fer_attribute){attribute->name, FER_ATTRIBUTE_STRING, 1, .strings = text};
  return FER_OK;
}

static fer_status read_numbers(fer_arena* arena, fer_string values, bool is_array,
                               fer_attribute* attribute) {
  const size_t count = count_values(values);
  int64_t* integers = NULL;
  float* floats = NULL;
  FER_TRY(fer_arena_new(arena, count, &integers));
  FER_TRY(fer_arena_new(arena, count, &floats));
  bool all_integers = true;
  for (size_t index = 0; index < count; index++) {
    const fer_string value = take_until(&values, ',');
    double real = 0;
    if (!fer_parse_real(value, &real)) {
      return fer_fail(FER_INVALID_MODEL, "\"%.*s\" is not a number", FER_WORD(value));
    }
    const bool is_integer = fer_parse_whole(value, &integers[index]);
    if (is_integer && (real < INT32_MIN || real > INT32_MAX)) {
      return fer_fail(FER_INVALID_MODEL, "%.*s does not fit 32 bits", FER_WORD(value));
    }
    floats[index] = is_integer ? fer_parameter_real(integers[index]) : (float)real;
    all_integers = all_integers && is_integer;
  }
  attribute->count = count;
  if (all_integers) {
    attribute->kind = is_array ? FER_ATTRIBUTE_INTS : FER_ATTRIBUTE_INT;
    attribute->integers = integers;
  } else {
    attribute->kind = is_array ? FER_ATTRIBUTE_FLOATS : FER_ATTRIBUTE_FLOAT;
    attribute->floats = floats;
  }
  return FER_OK;
}

static fer_status read_old_array(fer_arena* arena, fer_string values, fer_attribute* attribute) {
  const fer_string length = take_until(&values, ',');
  int64_t count = 0;
  if (!fer_parse_whole(length, &count) || count != (int64_t)count_values(values)) {
    return fer_fail(FER_INVALID_MODEL, "the array has %zu values, but gives its length as \"%.*s\"",
                    count_values(values), FER_WORD(length));
  }
  return read_numbers(arena, values, true, attribute);
}

static fer_status read_parameter(fer_node* node, fer_string word) {
  fer_module* module = node->graph->module;
  int64_t id = 0;
  if (!fer_parse_whole(take_until(&word, '='), &id) || word.size == 0) {
    return fer_fail(FER_INVALID_MODEL, "expected id=value; are the layer's counts of blobs right?");
  }
  const bool is_old_array =
      id <= FER_NCNN_OLD_ARRAY_BASE && id > FER_NCNN_OLD_ARRAY_BASE - FER_NCNN_PARAMETERS;
  if (!is_old_array && (id < 0 || id >= FER_NCNN_PARAMETERS)) {
    return fer_fail(FER_INVALID_MODEL,
                    "ids run from 0 to 31, and from -23300 to -23331 for arrays");
  }
  fer_attribute attribute = {
      .name = fer_parameter_name((int)(is_old_array ? FER_NCNN_OLD_ARRAY_BASE - id : id))};
  if (is_old_array) {
    FER_TRY(read_old_array(&module->arena, word, &attribute));
  } else if (is_text(word)) {
    FER_TRY(read_text(&module->arena, word, &attribute));
  } else {
    FER_TRY(
        read_numbers(&module->arena, word, memchr(word.bytes, ',', word.size) != NULL, &attribute));
  }
  return fer_node_put_attribute(module, node, &attribute);
}

fer_status fer_ncnn_read_parameter(fer_node* node, fer_string word) {
  const fer_status status = read_parameter(node, word);
  return status == FER_INVALID_MODEL ? fer_fail_within(status, "parameter `%.*s`", FER_WORD(word))
                                     : status;
}
