/* A regular expression as a tree. */
#ifndef FERRULE_BACKENDS_CPU_TEXT_REGEX_SYNTAX_H_
#define FERRULE_BACKENDS_CPU_TEXT_REGEX_SYNTAX_H_

#include "core/base/arena.h"
#include "core/base/text.h"

/* One member of a character class. Its tests are alternatives. */
typedef struct fer_regex_member {
  uint32_t first; /* an empty range if `last` is smaller */
  uint32_t last;
  const char* ranges;  /* pairs of first and last ASCII characters, or NULL */
  uint32_t categories; /* as in unicode.h */
  bool negated;
  struct fer_regex_member* next;
} fer_regex_member;

typedef enum fer_regex_kind {
  FER_REGEX_CLASS,
  FER_REGEX_ASSERTION,
  FER_REGEX_SEQUENCE,
  FER_REGEX_CHOICE,
  FER_REGEX_REPEAT,
} fer_regex_kind;

/* What holds at a position between two characters. */
enum {
  FER_AT_TEXT_START = 1 << 0,
  FER_AT_TEXT_END = 1 << 1,
  FER_AT_LINE_START = 1 << 2,
  FER_AT_LINE_END = 1 << 3,
  FER_AT_WORD_EDGE = 1 << 4,
  FER_AT_NO_WORD_EDGE = 1 << 5,
};

enum { FER_REGEX_UNBOUNDED = -1 };

typedef struct fer_regex_term {
  fer_regex_kind kind;
  fer_regex_member* members; /* these three are of a class */
  bool negated;
  bool ignore_case;
  unsigned assertion;
  int least; /* these two are of a repeat */
  int most;
  struct fer_regex_term* last_child;
  struct fer_regex_term* previous; /* among its siblings */
} fer_regex_term;

FER_MUST_CHECK fer_status fer_regex_parse(fer_arena* arena, fer_string pattern,
                                          fer_regex_term** out_term);

bool fer_regex_class_has(const fer_regex_term* term, uint32_t code);

#endif
