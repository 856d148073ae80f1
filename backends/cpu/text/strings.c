/* StringConcat, StringNormalizer and RegexFullMatch. */
#include <string.h>

#include "backends/cpu/families.h"
#include "backends/cpu/lookup.h"
#include "backends/cpu/text/regex.h"
#include "backends/cpu/text/unicode.h"
#include "core/base/checked.h"
#include "core/base/utf8.h"

/* The element of `input` that broadcasts to `position` in `shape`. */
static fer_string broadcast_string(const fer_operand* input, const fer_shape* shape,
                                   int64_t position) {
  int64_t index = 0;
  int64_t stride = 1;
  for (int back = 1; back <= input->shape.rank; back++) {
    const int64_t size = input->shape.dims[input->shape.rank - back];
    index += position % size * stride;
    stride *= size;
    position /= shape->dims[shape->rank - back];
  }
  return ((const fer_string*)input->data)[index];
}

static fer_status concat_run(fer_call* call) {
  const fer_operand* output = &call->outputs[0];
  for (int64_t i = 0; i < output->count; i++) {
    const fer_string left = broadcast_string(&call->inputs[0], &output->shape, i);
    const fer_string right = broadcast_string(&call->inputs[1], &output->shape, i);
    fer_string joined = left.size == 0 ? right : left;
    if (left.size > 0 && right.size > 0) {
      char* bytes = NULL;
      FER_TRY(fer_call_allocate_text(call, left.size + right.size, &bytes));
      memcpy(bytes, left.bytes, left.size);
      memcpy(bytes + left.size, right.bytes, right.size);
      joined = (fer_string){bytes, left.size + right.size};
    }
    ((fer_string*)output->data)[i] = joined;
  }
  return FER_OK;
}

/* ---- StringNormalizer ---- */

typedef uint32_t (*case_map)(uint32_t code);

typedef struct normalizer {
  case_map change; /* NULL for none */
  bool ignore_case;
  fer_lookup stopwords; /* in lower case, if that is ignored */
} normalizer;

/* No character's other case takes more than half as many bytes again. */
static size_t room_for_case(fer_string text) { return text.size + (text.size / 2) + 1; }

/* Bytes that are not valid UTF-8 stay as they are. */
static fer_string change_case(case_map map, fer_string text, char* room) {
  size_t size = 0;
  for (size_t position = 0; position < text.size;) {
    uint32_t code = 0;
    const size_t length = fer_utf8_decode(text.bytes + position, text.size - position, &code);
    if (length == 0) {
      room[size++] = text.bytes[position++];
    } else {
      size += fer_utf8_encode(map(code), room + size);
      position += length;
    }
  }
  return (fer_string){room, size};
}

static fer_status normalizer_create(const fer_node* node, fer_arena* arena, void* state) {
  static const char* const actions[] = {"NONE", "LOWER", "UPPER", NULL};
  static const case_map maps[] = {NULL, fer_unicode_lower, fer_unicode_upper};
  normalizer* normalizer = state;
  int action = 0;
  FER_TRY(fer_node_choice(node, "case_change_action", actions, &action));
  const fer_strings given = fer_node_strings(node, "stopwords");
  normalizer->change = maps[action];
  normalizer->ignore_case = given.count > 0 && fer_node_integer(node, "is_case_sensitive", 0) == 0;
  fer_string* words = NULL;
  FER_TRY(fer_arena_new(arena, given.count, &words));
  for (size_t i = 0; i < given.count; i++) {
    words[i] = given.items[i];
    if (normalizer->ignore_case) {
      char* room = NULL;
      FER_TRY(fer_arena_new(arena, room_for_case(words[i]), &room));
      words[i] = change_case(fer_unicode_lower, words[i], room);
    }
  }
  return fer_lookup_build(arena, (fer_column){FER_STRING, (int64_t)given.count, words},
                          &normalizer->stopwords);
}

static fer_status normalize(fer_call* call, fer_string* kept) {
  const normalizer* normalizer = call->state;
  int64_t count = 0;
  for (int64_t i = 0; i < call->inputs[0].count; i++) {
    const fer_string text = ((const fer_string*)call->inputs[0].data)[i];
    char* room = NULL;
    if (normalizer->ignore_case || normalizer->change != NULL) {
      FER_TRY(fer_call_allocate_text(call, room_for_case(text), &room));
    }
    const fer_string word =
        normalizer->ignore_case ? change_case(fer_unicode_lower, text, room) : text;
    if (fer_lookup_find(&normalizer->stopwords, FER_STRING, &word, 0) < 0) {
      kept[count++] =
          normalizer->change != NULL ? change_case(normalizer->change, text, room) : text;
    }
  }
  fer_shape shape = call->inputs[0].shape;
  shape.dims[shape.rank - 1] = fer_max(count, 1);
  FER_TRY(fer_call_create_output(call, 0, &shape));
  memcpy(call->outputs[0].data, kept, (size_t)count * sizeof(*kept));
  return FER_OK;
}

static fer_status normalizer_run(fer_call* call) {
  fer_string* kept = NULL;
  FER_TRY(fer_allocate(fer_call_pool(call), fer_operand_bytes(&call->inputs[0]), FER_FOR_SCRATCH,
                       (void*)&kept));
  const fer_status status = normalize(call, kept);
  fer_free(kept);
  return status;
}

/* ---- RegexFullMatch ---- */

typedef struct matcher {
  const fer_regex* regex;
} matcher;

static fer_status match_create(const fer_node* node, fer_arena* arena, void* state) {
  const fer_attribute* pattern = fer_node_attribute(node, "pattern");
  const fer_status status =
      fer_regex_compile(arena, pattern != NULL ? pattern->strings[0] : (fer_string){"", 0},
                        &((matcher*)state)->regex);
  return status == FER_OK ? FER_OK : fer_fail_within(status, "%s", fer_node_text(node).chars);
}

static fer_status match_reshape(fer_call* call) {
  call->scratch_size = fer_regex_work_size(((const matcher*)call->state)->regex);
  return FER_OK;
}

static fer_status match_run(fer_call* call) {
  const matcher* matcher = call->state;
  const fer_string* texts = call->inputs[0].data;
  uint8_t* results = call->outputs[0].data;
  for (int64_t i = 0; i < call->inputs[0].count; i++) {
    FER_TRY(fer_call_check_cancelled(call));
    results[i] = fer_regex_matches_all(matcher->regex, texts[i], call->scratch);
  }
  return FER_OK;
}

const fer_kernel fer_cpu_string_kernels[] = {
    {.op = "StringConcat", .run = concat_run},
    {.op = "StringNormalizer",
     .state_size = sizeof(normalizer),
     .create = normalizer_create,
     .run = normalizer_run},
    {.op = "RegexFullMatch",
     .state_size = sizeof(matcher),
     .create = match_create,
     .reshape = match_reshape,
     .run = match_run},
    {0},
};
