#include "backends/cpu/text/regex_syntax.h"

#include <string.h>

#include "backends/cpu/text/unicode.h"
#include "core/base/utf8.h"

enum { MAX_DEPTH = 100, MAX_REPEAT = 1000, MAX_CODE = 0x10FFFF };
enum {
  IGNORE_CASE = 1,
  MULTI_LINE = 2,
  DOT_IS_ALL = 4
}; /* the bits of "ims"; U changes nothing here */

typedef struct parser {
  fer_arena* arena;
  fer_string pattern;
  size_t position;
  unsigned flags;
  int depth;
} parser;

/* ---- Reading ---- */

static fer_status refuse(const parser* parser, const char* problem) {
  return fer_fail(FER_INVALID_MODEL, "%s at byte %zu of the pattern \"%.*s\"", problem,
                  parser->position, parser->pattern.size < 200 ? (int)parser->pattern.size : 200,
                  parser->pattern.bytes);
}

static bool at_end(const parser* parser) { return parser->position == parser->pattern.size; }

/* A NUL at the end. */
static char peek(const parser* parser) {
  return (char)(at_end(parser) ? 0 : parser->pattern.bytes[parser->position]);
}

static bool looking_at(const parser* parser, const char* text) {
  return strlen(text) <= parser->pattern.size - parser->position &&
         memcmp(parser->pattern.bytes + parser->position, text, strlen(text)) == 0;
}

static bool accept(parser* parser, const char* text) {
  const bool found = looking_at(parser, text);
  parser->position += found ? strlen(text) : 0;
  return found;
}

/* Takes the next byte if it is one of `choices`, and gives its position there; else -1. */
static int accept_one_of(parser* parser, const char* choices) {
  const char* found = peek(parser) != '\0' ? strchr(choices, peek(parser)) : NULL;
  parser->position += found != NULL;
  return found != NULL ? (int)(found - choices) : -1;
}

static uint32_t take_character(parser* parser) {
  uint32_t code = 0;
  parser->position += fer_utf8_decode(parser->pattern.bytes + parser->position,
                                      parser->pattern.size - parser->position, &code);
  return code;
}

/* Takes up to `most` digits, and gives how many. A large value stops growing past MAX_CODE. */
static int take_number(parser* parser, int base, int most, int* out_value) {
  int count = 0;
  for (*out_value = 0; count < most; count++) {
    const char* digits = base == 8 ? "01234567" : "0123456789";
    const int digit = accept_one_of(parser, base == 16 ? "0123456789abcdefABCDEF" : digits);
    if (digit < 0) {
      break;
    }
    if (*out_value <= MAX_CODE) {
      *out_value = (*out_value * base) + (digit >= 16 ? digit - 6 : digit);
    }
  }
  return count;
}

/* ---- Classes ---- */

static const char digit_ranges[] = "09";
static const char word_ranges[] = "09AZ__az";

static bool ranges_have(const char* ranges, uint32_t code) {
  for (; ranges != NULL && *ranges != '\0'; ranges += 2) {
    if (code >= (uint32_t)ranges[0] && code <= (uint32_t)ranges[1]) {
      return true;
    }
  }
  return false;
}

static bool member_has(const fer_regex_member* member, uint32_t code) {
  return (code >= member->first && code <= member->last) || ranges_have(member->ranges, code) ||
         (member->categories != 0 && (member->categories & fer_unicode_category(code)) != 0);
}

/* The Turkish dotted and dotless I are cases of no other letter. */
bool fer_regex_class_has(const fer_regex_term* term, uint32_t code) {
  const bool folds = term->ignore_case && code != 0x130 && code != 0x131;
  const uint32_t lower = folds ? fer_unicode_lower(fer_unicode_upper(code)) : code;
  const uint32_t upper = folds ? fer_unicode_upper(lower) : code;
  for (const fer_regex_member* member = term->members; member != NULL; member = member->next) {
    const bool found = member_has(member, code) ||
                       (folds && (member_has(member, lower) || member_has(member, upper)));
    if (found != member->negated) {
      return !term->negated;
    }
  }
  return term->negated;
}

static fer_status add_member(parser* parser, fer_regex_term* term, fer_regex_member member) {
  member.next = term->members;
  FER_TRY(fer_arena_new(parser->arena, 1, &term->members));
  *term->members = member;
  return FER_OK;
}

static fer_status add_range(parser* parser, fer_regex_term* term, uint32_t first, uint32_t last) {
  const bool folds = term->ignore_case && first == last && first != 0x130 && first != 0x131;
  const uint32_t folded = folds ? fer_unicode_lower(fer_unicode_upper(first)) : first;
  if (folded != first) {
    FER_TRY(add_member(parser, term, (fer_regex_member){.first = folded, .last = folded}));
  }
  return add_member(parser, term, (fer_regex_member){.first = first, .last = last});
}

/* Reads what follows \p or \P. */
static fer_status parse_category(parser* parser, fer_regex_member* member) {
  const bool braced = accept(parser, "{");
  member->negated = member->negated != (braced && accept(parser, "^"));
  if (braced && accept(parser, "Any}")) {
    member->categories = UINT32_MAX;
    return FER_OK;
  }
  fer_string name = {parser->pattern.bytes + parser->position, 0};
  while (!at_end(parser) && (braced ? peek(parser) != '}' : name.size == 0)) {
    parser->position++;
    name.size++;
  }
  member->categories = fer_unicode_categories_named(name);
  if (member->categories == 0 || (braced && !accept(parser, "}"))) {
    return refuse(parser, "\\p needs a general category, such as L or {Lu},");
  }
  return FER_OK;
}

/* Adds \d, \s, \w, \p or one of their opposites to `term`, if one comes next. */
static fer_status parse_escaped_class(parser* parser, fer_regex_term* term, bool* out_found) {
  static const char* const ranges[] = {digit_ranges, "\t\n\f\r  ", word_ranges, NULL};
  const size_t start = parser->position;
  const int which = accept(parser, "\\") ? accept_one_of(parser, "dDsSwWpP") : -1;
  *out_found = which >= 0;
  if (which < 0) {
    parser->position = start;
    return FER_OK;
  }
  fer_regex_member member = {.first = 1, .ranges = ranges[which / 2], .negated = which % 2 != 0};
  if (member.ranges == NULL) {
    FER_TRY(parse_category(parser, &member));
  }
  return add_member(parser, term, member);
}

/* Adds a class such as [:alpha:] to `term`, if one comes next. */
static fer_status parse_named_class(parser* parser, fer_regex_term* term, bool* out_found) {
  static const struct {
    const char* name;
    const char* ranges;
    bool has_nul;
  } classes[] = {
      {"alnum:]", "09AZaz", false},
      {"alpha:]", "AZaz", false},
      {"ascii:]", "\x01\x7F", true},
      {"blank:]", "\t\t  ", false},
      {"cntrl:]", "\x01\x1F\x7F\x7F", true},
      {"digit:]", digit_ranges, false},
      {"graph:]", "!~", false},
      {"lower:]", "az", false},
      {"print:]", " ~", false},
      {"punct:]", "!/:@[`{~", false},
      {"space:]", "\t\r  ", false},
      {"upper:]", "AZ", false},
      {"word:]", word_ranges, false},
      {"xdigit:]", "09AFaf", false},
  };
  const size_t start = parser->position;
  *out_found = accept(parser, "[:");
  const bool negated = *out_found && accept(parser, "^");
  for (size_t i = 0; *out_found && i < FER_COUNT_OF(classes); i++) {
    if (accept(parser, classes[i].name)) {
      const fer_regex_member member = {
          .first = !classes[i].has_nul, .ranges = classes[i].ranges, .negated = negated};
      return add_member(parser, term, member);
    }
  }
  while (*out_found && ranges_have(word_ranges, (uint32_t)peek(parser))) {
    parser->position++;
  }
  if (*out_found && looking_at(parser, ":]")) {
    return refuse(parser, "an unknown class name");
  }
  parser->position = start;
  *out_found = false;
  return FER_OK;
}

/* Reads one character, which may be escaped. */
static fer_status parse_character(parser* parser, uint32_t* out_code) {
  const bool escaped = accept(parser, "\\");
  if (at_end(parser)) {
    return refuse(parser, "an early end");
  }
  const uint32_t next = (unsigned char)peek(parser);
  if (!escaped || (next < 0x80 && !ranges_have("09AZaz", next))) {
    *out_code = take_character(parser);
    return FER_OK;
  }
  const int control = accept_one_of(parser, "aftnrv");
  int value = 0;
  bool valid = true;
  if (control >= 0) {
    value = (unsigned char)"\a\f\t\n\r\v"[control];
  } else if (accept(parser, "x{")) {
    valid = take_number(parser, 16, INT32_MAX, &value) > 0 && accept(parser, "}");
  } else if (accept(parser, "x")) {
    valid = take_number(parser, 16, 2, &value) == 2;
  } else {
    valid = take_number(parser, 8, 3, &value) > 1 || next == '0'; /* \1 is a back-reference */
  }
  *out_code = (uint32_t)value;
  return valid && value <= MAX_CODE ? FER_OK : refuse(parser, "an unsupported escape");
}

static fer_status parse_range(parser* parser, fer_regex_term* term) {
  uint32_t first = 0;
  FER_TRY(parse_character(parser, &first));
  uint32_t last = first;
  if (!looking_at(parser, "-]") && accept(parser, "-")) {
    FER_TRY(parse_character(parser, &last));
  }
  return last < first ? refuse(parser, "a backward range") : add_range(parser, term, first, last);
}

/* Reads what follows '['. */
static fer_status parse_brackets(parser* parser, fer_regex_term* term) {
  term->negated = accept(parser, "^");
  do {
    bool found = false;
    FER_TRY(parse_named_class(parser, term, &found));
    if (!found) {
      FER_TRY(parse_escaped_class(parser, term, &found));
    }
    if (!found) {
      FER_TRY(parse_range(parser, term));
    }
  } while (!accept(parser, "]"));
  return FER_OK;
}

/* ---- Terms ---- */

static fer_status add_term(parser* parser, fer_regex_term* parent, fer_regex_kind kind,
                           fer_regex_term** out_term) {
  FER_TRY(fer_arena_new(parser->arena, 1, out_term));
  (*out_term)->kind = kind;
  (*out_term)->ignore_case = (parser->flags & IGNORE_CASE) != 0;
  (*out_term)->previous = parent->last_child;
  parent->last_child = *out_term;
  return FER_OK;
}

static unsigned accept_assertion(parser* parser) {
  static const struct {
    const char* text;
    unsigned plain;
    unsigned multi_line;
  } assertions[] = {
      {"^", FER_AT_TEXT_START, FER_AT_LINE_START},
      {"$", FER_AT_TEXT_END, FER_AT_LINE_END},
      {"\\A", FER_AT_TEXT_START, FER_AT_TEXT_START},
      {"\\z", FER_AT_TEXT_END, FER_AT_TEXT_END},
      {"\\b", FER_AT_WORD_EDGE, FER_AT_WORD_EDGE},
      {"\\B", FER_AT_NO_WORD_EDGE, FER_AT_NO_WORD_EDGE},
  };
  for (size_t i = 0; i < FER_COUNT_OF(assertions); i++) {
    if (accept(parser, assertions[i].text)) {
      return (parser->flags & MULTI_LINE) != 0 ? assertions[i].multi_line : assertions[i].plain;
    }
  }
  return 0;
}

static fer_status parse_atom(parser* parser, fer_regex_term* sequence) {
  const unsigned assertion = accept_assertion(parser);
  fer_regex_term* term = NULL;
  FER_TRY(
      add_term(parser, sequence, assertion != 0 ? FER_REGEX_ASSERTION : FER_REGEX_CLASS, &term));
  term->assertion = assertion;
  if (assertion != 0) {
    return FER_OK;
  }
  if (accept(parser, "[")) {
    return parse_brackets(parser, term);
  }
  if (accept(parser, ".")) {
    term->negated = true;
    return (parser->flags & DOT_IS_ALL) != 0 ? FER_OK : add_range(parser, term, '\n', '\n');
  }
  bool found = false;
  FER_TRY(parse_escaped_class(parser, term, &found));
  if (found) {
    return FER_OK;
  }
  uint32_t code = 0;
  FER_TRY(parse_character(parser, &code));
  return add_range(parser, term, code, code);
}

/* Reads what follows \Q. */
static fer_status parse_quoted(parser* parser, fer_regex_term* sequence) {
  while (!at_end(parser) && !accept(parser, "\\E")) {
    fer_regex_term* term = NULL;
    FER_TRY(add_term(parser, sequence, FER_REGEX_CLASS, &term));
    const uint32_t code = take_character(parser);
    FER_TRY(add_range(parser, term, code, code));
  }
  return FER_OK;
}

/* A brace that starts no count is an ordinary character. */
static bool accept_repeat(parser* parser, int* out_least, int* out_most) {
  const size_t start = parser->position;
  const int which = accept_one_of(parser, "*+?{");
  *out_least = which == 1;
  *out_most = which == 2 ? 1 : FER_REGEX_UNBOUNDED;
  if (which != 3) {
    return which >= 0;
  }
  const bool counted = take_number(parser, 10, INT32_MAX, out_least) > 0;
  *out_most = *out_least;
  if (accept(parser, ",") && take_number(parser, 10, INT32_MAX, out_most) == 0) {
    *out_most = FER_REGEX_UNBOUNDED;
  }
  if (counted && accept(parser, "}")) {
    return true;
  }
  parser->position = start;
  return false;
}

/* Whether a repeat is lazy changes neither whether a text matches, nor the longest match. */
static fer_status repeat_last(parser* parser, fer_regex_term* sequence, int least, int most) {
  fer_regex_term* repeated = sequence->last_child;
  if (repeated == NULL || repeated->kind == FER_REGEX_REPEAT) {
    return refuse(parser, "nothing to repeat");
  }
  if (least > MAX_REPEAT || most > MAX_REPEAT || (most != FER_REGEX_UNBOUNDED && most < least)) {
    return refuse(parser, "a count that falls, or passes 1000,");
  }
  (void)accept(parser, "?");
  sequence->last_child = repeated->previous;
  repeated->previous = NULL;
  fer_regex_term* term = NULL;
  FER_TRY(add_term(parser, sequence, FER_REGEX_REPEAT, &term));
  term->last_child = repeated;
  term->least = least;
  term->most = most;
  return FER_OK;
}

static void accept_flags(parser* parser, bool set) {
  for (int i = accept_one_of(parser, "imsU"); i >= 0; i = accept_one_of(parser, "imsU")) {
    parser->flags = set ? parser->flags | (1U << i) : parser->flags & ~(1U << i);
  }
}

static fer_status parse_choice(parser* parser, fer_regex_term* parent);

/* Reads what follows '('. */
static fer_status parse_group(parser* parser, fer_regex_term* sequence) {
  const unsigned outer_flags = parser->flags;
  if (accept(parser, "?P<") || accept(parser, "?<")) {
    const size_t start = parser->position;
    while (ranges_have(word_ranges, (uint32_t)peek(parser)) || (unsigned char)peek(parser) > 0x7F) {
      parser->position++;
    }
    if (parser->position == start || !accept(parser, ">")) {
      return refuse(parser, "look-behind, which RE2 lacks, or a bad group name");
    }
  } else if (accept(parser, "?")) {
    accept_flags(parser, true);
    if (accept(parser, "-")) {
      accept_flags(parser, false);
    }
    if (accept(parser, ")")) {
      return FER_OK;
    }
    if (!accept(parser, ":")) {
      return refuse(parser, "look-ahead, which RE2 lacks, or an unknown flag");
    }
  }
  FER_TRY(parse_choice(parser, sequence));
  parser->flags = outer_flags;
  return accept(parser, ")") ? FER_OK : refuse(parser, "a missing ')'");
}

static fer_status parse_choice(parser* parser, fer_regex_term* parent) {
  if (++parser->depth > MAX_DEPTH) {
    return refuse(parser, "more than 100 nested groups");
  }
  fer_regex_term* choice = NULL;
  fer_regex_term* sequence = NULL;
  FER_TRY(add_term(parser, parent, FER_REGEX_CHOICE, &choice));
  FER_TRY(add_term(parser, choice, FER_REGEX_SEQUENCE, &sequence));
  while (!at_end(parser) && peek(parser) != ')') {
    int least = 0;
    int most = 0;
    if (accept(parser, "|")) {
      FER_TRY(add_term(parser, choice, FER_REGEX_SEQUENCE, &sequence));
    } else if (accept(parser, "(")) {
      FER_TRY(parse_group(parser, sequence));
    } else if (accept(parser, "\\Q")) {
      FER_TRY(parse_quoted(parser, sequence));
    } else if (accept_repeat(parser, &least, &most)) {
      FER_TRY(repeat_last(parser, sequence, least, most));
    } else {
      FER_TRY(parse_atom(parser, sequence));
    }
  }
  parser->depth--;
  return FER_OK;
}

fer_status fer_regex_parse(fer_arena* arena, fer_string pattern, fer_regex_term** out_term) {
  parser parser = {.arena = arena, .pattern = pattern};
  if (fer_utf8_count(pattern) < 0) {
    return fer_fail(FER_INVALID_MODEL, "the pattern is not valid UTF-8");
  }
  fer_regex_term root = {0};
  FER_TRY(parse_choice(&parser, &root));
  *out_term = root.last_child;
  return at_end(&parser) ? FER_OK : refuse(&parser, "an unmatched ')'");
}
