/* StringSplit and Tokenizer, which cut each string into a padded row of pieces. A piece points into
 * its string. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/text/regex.h"
#include "backends/cpu/text/unicode.h"
#include "core/base/checked.h"
#include "core/base/utf8.h"
#include "core/ops/control.h"

enum { MAX_SEPARATORS = 256 };

/* The pieces of all strings, one after another. */
typedef struct pieces {
  fer_call* call;
  fer_arena arena;
  fer_string* items;
  size_t count;
  void* work; /* for regular expressions */
} pieces;

typedef struct cutter {
  fer_status (*cut)(pieces* pieces, fer_string text);
  fer_string padding;
  bool marked; /* whether a row starts and ends with a control character */
  size_t work_size;

  fer_string delimiter;
  int64_t most_splits;
  uint32_t spaces; /* Unicode's separator categories */

  int64_t least_characters;
  const fer_regex** patterns;
  size_t pattern_count;
} cutter;

static fer_string part_of(fer_string text, size_t begin, size_t end) {
  return begin < end ? (fer_string){text.bytes + begin, end - begin} : (fer_string){0};
}

static fer_status add_piece(pieces* pieces, fer_string piece) {
  FER_TRY(fer_arena_grow(&pieces->arena, pieces->count, sizeof(piece), (void*)&pieces->items));
  pieces->items[pieces->count++] = piece;
  return FER_OK;
}

/* The end of the character at `position`. A byte that is not valid UTF-8 is one of its own. */
static size_t character_end(fer_string text, size_t position, uint32_t* out_code) {
  const size_t length = fer_utf8_decode(text.bytes + position, text.size - position, out_code);
  *out_code = length > 0 ? *out_code : 0xFFFD;
  return position + (length > 0 ? length : 1);
}

static void write_rows(const pieces* pieces, const int64_t* counts, int64_t width) {
  const fer_call* call = pieces->call;
  const cutter* cutter = call->state;
  fer_string* output = call->outputs[0].data;
  size_t next = 0;
  for (int64_t row = 0; row < call->inputs[0].count && width > 0; row++) {
    const fer_string* end = output + width;
    if (cutter->marked) {
      *output++ = (fer_string){"\x02", 1};
    }
    for (int64_t i = 0; i < counts[row]; i++) {
      *output++ = pieces->items[next++];
    }
    if (cutter->marked) {
      *output++ = (fer_string){"\x03", 1};
    }
    while (output < end) {
      *output++ = cutter->padding;
    }
  }
}

static fer_status cut_all(pieces* pieces) {
  fer_call* call = pieces->call;
  const cutter* cutter = call->state;
  const fer_operand* input = &call->inputs[0];
  int64_t* counts = NULL;
  FER_TRY(fer_arena_new(&pieces->arena, input->count, &counts));
  FER_TRY(fer_arena_allocate(&pieces->arena, cutter->work_size, 1, (void*)&pieces->work));
  int64_t width = 0;
  for (int64_t row = 0; row < input->count; row++) {
    const size_t before = pieces->count;
    FER_TRY(cutter->cut(pieces, ((const fer_string*)input->data)[row]));
    counts[row] = (int64_t)(pieces->count - before);
    width = fer_max(width, counts[row] + (cutter->marked && counts[row] > 0 ? 2 : 0));
  }
  fer_shape shape = input->shape;
  FER_TRY(fer_shape_insert_axis(call->node, &shape, -1, width));
  FER_TRY(fer_call_create_output(call, 0, &shape));
  write_rows(pieces, counts, width);
  if (fer_node_output(call->node, 1) != NULL) {
    FER_TRY(fer_call_create_output(call, 1, &input->shape));
    memcpy(call->outputs[1].data, counts, fer_operand_bytes(&call->outputs[1]));
  }
  return FER_OK;
}

static fer_status cutter_run(fer_call* call) {
  pieces pieces = {.call = call, .arena = fer_arena_make(fer_call_pool(call), FER_FOR_SCRATCH)};
  const fer_status status = cut_all(&pieces);
  fer_arena_clear(&pieces.arena);
  return status;
}

/* ---- StringSplit ---- */

static fer_status cut_at_delimiter(pieces* pieces, fer_string text) {
  const cutter* cutter = pieces->call->state;
  const fer_string delimiter = cutter->delimiter;
  size_t begin = 0;
  int64_t splits = 0;
  for (size_t at = 0; at + delimiter.size <= text.size && splits < cutter->most_splits;) {
    if (memcmp(text.bytes + at, delimiter.bytes, delimiter.size) == 0) {
      FER_TRY(add_piece(pieces, part_of(text, begin, at)));
      splits++;
      at += delimiter.size;
      begin = at;
    } else {
      at++;
    }
  }
  return add_piece(pieces, part_of(text, begin, text.size));
}

static bool is_space(const cutter* cutter, uint32_t code) {
  if (code < 0xA0) {
    return code == ' ' || (code >= '\t' && code <= '\r') || code == 0x85;
  }
  return (fer_unicode_category(code) & cutter->spaces) != 0;
}

static fer_status cut_at_spaces(pieces* pieces, fer_string text) {
  const cutter* cutter = pieces->call->state;
  size_t begin = 0;
  size_t end = 0; /* of the current piece so far; 0 before the first */
  int64_t splits = 0;
  for (size_t at = 0, next = 0; at < text.size; at = next) {
    uint32_t code = 0;
    next = character_end(text, at, &code);
    if (is_space(cutter, code)) {
      continue;
    }
    if (end == 0) {
      begin = at;
    } else if (end < at && splits < cutter->most_splits) {
      FER_TRY(add_piece(pieces, part_of(text, begin, end)));
      splits++;
      begin = at;
    }
    end = next;
  }
  return end == 0 ? FER_OK : add_piece(pieces, part_of(text, begin, end));
}

static fer_status split_create(const fer_node* node, fer_arena* arena, void* state) {
  (void)arena;
  cutter* cutter = state;
  const fer_attribute* delimiter = fer_node_attribute(node, "delimiter");
  const int64_t most_splits = fer_node_integer(node, "maxsplit", -1);
  cutter->delimiter = delimiter != NULL ? delimiter->strings[0] : (fer_string){0};
  cutter->most_splits = most_splits < 0 ? INT64_MAX : most_splits;
  cutter->spaces = fer_unicode_categories_named((fer_string){"Z", 1});
  cutter->cut = cutter->delimiter.size > 0 ? cut_at_delimiter : cut_at_spaces;
  return FER_OK;
}

/* ---- Tokenizer ---- */

static fer_status cut_characters(pieces* pieces, fer_string text) {
  for (size_t at = 0, next = 0; at < text.size; at = next) {
    uint32_t code = 0;
    next = character_end(text, at, &code);
    FER_TRY(add_piece(pieces, part_of(text, at, next)));
  }
  return FER_OK;
}

/* Finds the next match of at least `least` > 0 characters; at the text's end if there is none. */
static fer_status find_match(pieces* pieces, size_t pattern, fer_string text, size_t from,
                             int64_t least, size_t* out_begin, size_t* out_end) {
  const cutter* cutter = pieces->call->state;
  while (fer_regex_find(cutter->patterns[pattern], text, from, pieces->work, out_begin, out_end) &&
         *out_begin < text.size) {
    FER_TRY(fer_call_check_cancelled(pieces->call));
    if (fer_utf8_count(part_of(text, *out_begin, *out_end)) >= least) {
      return FER_OK;
    }
    uint32_t code = 0;
    from = character_end(text, *out_begin, &code);
  }
  *out_begin = *out_end = text.size;
  return FER_OK;
}

static fer_status cut_matches(pieces* pieces, fer_string text) {
  const cutter* cutter = pieces->call->state;
  for (size_t begin = 0, end = 0; end < text.size;) {
    FER_TRY(find_match(pieces, 0, text, end, cutter->least_characters, &begin, &end));
    if (begin < end) {
      FER_TRY(add_piece(pieces, part_of(text, begin, end)));
    }
  }
  return FER_OK;
}

/* Each separator in turn cuts the pieces that the earlier ones left. */
static fer_status cut_from_separator(pieces* pieces, fer_string text, size_t pattern) {
  const cutter* cutter = pieces->call->state;
  const int64_t characters = fer_utf8_count(text);
  if (characters >= 0 && characters < cutter->least_characters) {
    return FER_OK;
  }
  if (pattern == cutter->pattern_count) {
    return add_piece(pieces, text);
  }
  for (size_t from = 0, begin = 0, end = 0; from < text.size; from = end) {
    FER_TRY(find_match(pieces, pattern, text, from, 1, &begin, &end));
    FER_TRY(cut_from_separator(pieces, part_of(text, from, begin), pattern + 1));
  }
  return FER_OK;
}

static fer_status cut_at_separators(pieces* pieces, fer_string text) {
  return cut_from_separator(pieces, text, 0);
}

static fer_status compile_patterns(const fer_node* node, fer_arena* arena, fer_strings patterns,
                                   cutter* cutter) {
  cutter->pattern_count = patterns.count;
  FER_TRY(fer_arena_new(arena, patterns.count, &cutter->patterns));
  for (size_t i = 0; i < patterns.count; i++) {
    const fer_status status = fer_regex_compile(arena, patterns.items[i], &cutter->patterns[i]);
    if (status != FER_OK) {
      return fer_fail_within(status, "%s", fer_node_text(node).chars);
    }
    const size_t size = fer_regex_work_size(cutter->patterns[i]);
    cutter->work_size = size > cutter->work_size ? size : cutter->work_size;
  }
  return FER_OK;
}

static fer_status tokenizer_create(const fer_node* node, fer_arena* arena, void* state) {
  cutter* cutter = state;
  cutter->marked = fer_node_integer(node, "mark", 0) != 0;
  cutter->padding = fer_node_attribute(node, "pad_value")->strings[0];
  cutter->least_characters = fer_node_integer(node, "mincharnum", 1);
  const fer_strings separators = fer_node_strings(node, "separators");
  const fer_attribute* expression = fer_node_attribute(node, "tokenexp");
  if (cutter->least_characters < 1 || separators.count > MAX_SEPARATORS ||
      (separators.count == 0 && expression == NULL)) {
    return fer_node_fail(node, FER_INVALID_MODEL,
                         "it needs a positive mincharnum, and tokenexp or 1 to %d separators",
                         MAX_SEPARATORS);
  }
  if (separators.count == 0) {
    cutter->cut = cut_matches;
    return compile_patterns(node, arena, (fer_strings){expression->strings, 1}, cutter);
  }
  const bool by_character = separators.count == 1 && separators.items[0].size == 0;
  cutter->cut = by_character ? cut_characters : cut_at_separators;
  return compile_patterns(node, arena, separators, cutter);
}

const fer_kernel fer_cpu_piece_kernels[] = {
    {.op = "StringSplit", .state_size = sizeof(cutter), .create = split_create, .run = cutter_run},
    {.op = "com.microsoft.Tokenizer",
     .state_size = sizeof(cutter),
     .create = tokenizer_create,
     .run = cutter_run},
    {0},
};
