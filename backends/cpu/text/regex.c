/* Compiles a tree to an automaton, and follows all its paths at once, so nothing is ever retried.
 */
#include "backends/cpu/text/regex.h"

#include <string.h>

#include "backends/cpu/text/regex_syntax.h"
#include "core/base/utf8.h"

enum { MAX_EMITTED = 200000, ACCEPTING = 0 };

/* A state reads a character, tests an assertion, or, without a term, goes both ways. */
typedef struct state {
  const fer_regex_term* term;
  int next;
  int other;
} state;

struct fer_regex {
  state* states;
  int count;
  int start;
  int emitted; /* terms and states so far */
};

static fer_status count_emitted(fer_regex* regex) {
  if (++regex->emitted > MAX_EMITTED) {
    return fer_fail(FER_INVALID_MODEL, "the pattern is too large once its repeats are written out");
  }
  return FER_OK;
}

static fer_status add_state(fer_arena* arena, fer_regex* regex, state added, int* out_index) {
  FER_TRY(count_emitted(regex));
  FER_TRY(fer_arena_grow(arena, (size_t)regex->count, sizeof(state), (void*)&regex->states));
  regex->states[regex->count] = added;
  *out_index = regex->count++;
  return FER_OK;
}

/* On entry `*entry` is the state that follows the term, and on return the one that starts it. */
static fer_status emit(fer_arena* arena, fer_regex* regex, const fer_regex_term* term, int* entry);

static fer_status emit_choice(fer_arena* arena, fer_regex* regex, const fer_regex_term* term,
                              int* entry) {
  const int after = *entry;
  FER_TRY(emit(arena, regex, term->last_child, entry));
  for (const fer_regex_term* child = term->last_child->previous; child != NULL;
       child = child->previous) {
    int branch = after;
    FER_TRY(emit(arena, regex, child, &branch));
    FER_TRY(add_state(arena, regex, (state){NULL, branch, *entry}, entry));
  }
  return FER_OK;
}

static fer_status emit_repeat(fer_arena* arena, fer_regex* regex, const fer_regex_term* term,
                              int* entry) {
  const int after = *entry;
  int required = term->least;
  if (term->most == FER_REGEX_UNBOUNDED) {
    int loop = 0;
    FER_TRY(add_state(arena, regex, (state){NULL, after, after}, &loop));
    int body = loop;
    FER_TRY(emit(arena, regex, term->last_child, &body));
    regex->states[loop].next = body;
    *entry = required > 0 ? body : loop;
    required--;
  }
  for (int i = term->least; i < term->most; i++) {
    FER_TRY(emit(arena, regex, term->last_child, entry));
    FER_TRY(add_state(arena, regex, (state){NULL, *entry, after}, entry));
  }
  for (int i = 0; i < required; i++) {
    FER_TRY(emit(arena, regex, term->last_child, entry));
  }
  return FER_OK;
}

static fer_status emit(fer_arena* arena, fer_regex* regex, const fer_regex_term* term, int* entry) {
  FER_TRY(count_emitted(regex));
  switch (term->kind) {
    case FER_REGEX_CHOICE:
      return emit_choice(arena, regex, term, entry);
    case FER_REGEX_REPEAT:
      return emit_repeat(arena, regex, term, entry);
    case FER_REGEX_SEQUENCE:
      for (const fer_regex_term* child = term->last_child; child != NULL; child = child->previous) {
        FER_TRY(emit(arena, regex, child, entry));
      }
      return FER_OK;
    default:
      return add_state(arena, regex, (state){term, *entry, 0}, entry);
  }
}

fer_status fer_regex_compile(fer_arena* arena, fer_string pattern, const fer_regex** out_regex) {
  fer_regex_term* term = NULL;
  fer_regex* regex = NULL;
  FER_TRY(fer_regex_parse(arena, pattern, &term));
  FER_TRY(fer_arena_new(arena, 1, &regex));
  FER_TRY(add_state(arena, regex, (state){NULL, ACCEPTING, ACCEPTING}, &regex->start));
  *out_regex = regex;
  return emit(arena, regex, term, &regex->start);
}

/* ---- Matching ---- */

typedef struct path {
  size_t begin;
  int state;
} path;

/* Paths are kept in the order of their beginnings, and the first to reach a state takes it. */
typedef struct search {
  const fer_regex* regex;
  fer_string text;
  size_t position;
  unsigned holds; /* the assertions that hold at `position` */
  path* paths;
  int path_count;
  path* spare;
  size_t* visited; /* for each state, one more than the position of its last visit */
  int* stack;
  bool found;
  size_t begin;
  size_t end;
} search;

size_t fer_regex_work_size(const fer_regex* regex) {
  return (size_t)regex->count * ((2 * sizeof(path)) + sizeof(size_t) + (2 * sizeof(int)));
}

static bool is_word_byte(char byte) {
  return (byte >= '0' && byte <= '9') || (byte >= 'A' && byte <= 'Z') ||
         (byte >= 'a' && byte <= 'z') || byte == '_';
}

static void move_to(search* search, size_t position) {
  const bool at_start = position == 0;
  const bool at_end = position == search->text.size;
  const char before = (char)(at_start ? '\n' : search->text.bytes[position - 1]);
  const char after = (char)(at_end ? '\n' : search->text.bytes[position]);
  search->position = position;
  search->holds =
      (at_start ? FER_AT_TEXT_START : 0) | (at_end ? FER_AT_TEXT_END : 0) |
      (before == '\n' ? FER_AT_LINE_START : 0) | (after == '\n' ? FER_AT_LINE_END : 0) |
      (is_word_byte(before) != is_word_byte(after) ? FER_AT_WORD_EDGE : FER_AT_NO_WORD_EDGE);
}

/* Adds a path to each reading state that can be reached from `start` without reading. */
static void follow(search* search, int start, size_t begin) {
  int depth = 0;
  search->stack[depth++] = start;
  while (depth > 0) {
    const int index = search->stack[--depth];
    const state* state = &search->regex->states[index];
    if (search->visited[index] == search->position + 1) {
      continue;
    }
    search->visited[index] = search->position + 1;
    if (index == ACCEPTING) {
      search->found = true;
      search->begin = begin;
      search->end = search->position;
    } else if (state->term == NULL) {
      search->stack[depth++] = state->next;
      search->stack[depth++] = state->other;
    } else if (state->term->kind == FER_REGEX_CLASS) {
      search->paths[search->path_count++] = (path){begin, index};
    } else if ((state->term->assertion & search->holds) != 0) {
      search->stack[depth++] = state->next;
    }
  }
}

static void read_character(search* search) {
  uint32_t code = 0;
  const size_t length = fer_utf8_decode(search->text.bytes + search->position,
                                        search->text.size - search->position, &code);
  move_to(search, search->position + (length > 0 ? length : 1));
  path* waiting = search->paths;
  const int count = length > 0 ? search->path_count : 0;
  search->paths = search->spare;
  search->spare = waiting;
  search->path_count = 0;
  for (int i = 0; i < count && !(search->found && waiting[i].begin > search->begin); i++) {
    const state* state = &search->regex->states[waiting[i].state];
    if (fer_regex_class_has(state->term, code)) {
      follow(search, state->next, waiting[i].begin);
    }
  }
}

static search run_search(const fer_regex* regex, fer_string text, size_t from, bool anchored,
                         void* work) {
  search search = {.regex = regex, .text = text, .paths = work};
  search.spare = search.paths + regex->count;
  search.visited = (size_t*)(search.spare + regex->count);
  search.stack = (int*)(search.visited + regex->count);
  memset(search.visited, 0, (size_t)regex->count * sizeof(size_t));
  move_to(&search, from);
  follow(&search, regex->start, from);
  while (search.position < text.size && (search.path_count > 0 || !(anchored || search.found))) {
    read_character(&search);
    if (!anchored && !search.found) {
      follow(&search, regex->start, search.position);
    }
  }
  return search;
}

bool fer_regex_matches_all(const fer_regex* regex, fer_string text, void* work) {
  const search search = run_search(regex, text, 0, true, work);
  return search.found && search.end == text.size;
}

bool fer_regex_find(const fer_regex* regex, fer_string text, size_t from, void* work,
                    size_t* out_begin, size_t* out_end) {
  const search search = run_search(regex, text, from, false, work);
  *out_begin = search.begin;
  *out_end = search.end;
  return search.found;
}
