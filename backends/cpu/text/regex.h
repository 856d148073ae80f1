/* Regular expressions in RE2's syntax, over UTF-8, matched in time linear in the text. Script names
 * such as \p{Greek}, and \C, are not supported. */
#ifndef FERRULE_BACKENDS_CPU_TEXT_REGEX_H_
#define FERRULE_BACKENDS_CPU_TEXT_REGEX_H_

#include "core/base/arena.h"
#include "core/base/text.h"

typedef struct fer_regex fer_regex; /* read-only, so threads can share it */

FER_MUST_CHECK fer_status fer_regex_compile(fer_arena* arena, fer_string pattern,
                                            const fer_regex** out_regex);

/* The bytes of aligned, dirty working memory that a match needs. */
size_t fer_regex_work_size(const fer_regex* regex);

/* In both of these, a byte that is not valid UTF-8 matches nothing. */

bool fer_regex_matches_all(const fer_regex* regex, fer_string text, void* work);

/* Finds the longest of the leftmost matches that start at or after the byte `from`. */
bool fer_regex_find(const fer_regex* regex, fer_string text, size_t from, void* work,
                    size_t* out_begin, size_t* out_end);

#endif
