#include "backends/cpu/text/unicode.h"

/* Every `step`th character from `first` to `last` maps to the one `distance` further on. */
typedef struct case_run {
  uint32_t first;
  uint32_t last;
  uint32_t step;
  int32_t distance;
} case_run;

#include "backends/cpu/text/unicode_tables.inc"

static uint32_t map_case(const case_run* runs, size_t count, uint32_t code) {
  for (const case_run* run = runs; run < runs + count && run->first <= code; run++) {
    if (code <= run->last && (code - run->first) % run->step == 0) {
      return code + (uint32_t)run->distance;
    }
  }
  return code;
}

uint32_t fer_unicode_lower(uint32_t code) {
  return map_case(lower_runs, FER_COUNT_OF(lower_runs), code);
}

uint32_t fer_unicode_upper(uint32_t code) {
  return map_case(upper_runs, FER_COUNT_OF(upper_runs), code);
}

uint32_t fer_unicode_category(uint32_t code) {
  size_t low = 0;
  size_t high = FER_COUNT_OF(category_runs);
  while (high - low > 1) {
    const size_t middle = low + ((high - low) / 2);
    if (category_runs[middle] >> 8U <= code) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return 1U << (category_runs[low] & 0xFFU);
}

/* Unassigned characters, which come first, are in no named set. */
uint32_t fer_unicode_categories_named(fer_string name) {
  uint32_t set = 0;
  for (size_t i = 1; category_names[2 * i] != '\0' && (name.size == 1 || name.size == 2); i++) {
    const char* letters = &category_names[2 * i];
    if (name.bytes[0] == letters[0] && (name.size == 1 || name.bytes[1] == letters[1])) {
      set |= 1U << i;
    }
  }
  return set;
}
