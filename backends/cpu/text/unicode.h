/* Unicode's general categories and one-to-one case mappings, the same in every locale. */
#ifndef FERRULE_BACKENDS_CPU_TEXT_UNICODE_H_
#define FERRULE_BACKENDS_CPU_TEXT_UNICODE_H_

#include "core/base/text.h"

uint32_t fer_unicode_lower(uint32_t code);
uint32_t fer_unicode_upper(uint32_t code);

/* A set of categories has one bit for each. This gives a character's own. */
uint32_t fer_unicode_category(uint32_t code);

/* The set for a name such as "Lu" or "L"; empty if there is none. */
uint32_t fer_unicode_categories_named(fer_string name);

#endif
