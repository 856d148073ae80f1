#include "core/base/number_text.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/checked.h"

enum {
  MAX_DIGITS = 768, /* later ones cannot change a double, except by being there */
  MAX_EXPONENT = 100000000,
};

typedef struct cursor {
  const char* next;
  const char* end;
} cursor;

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool at_digit(const cursor* text) { return text->next < text->end && is_digit(*text->next); }

static cursor trimmed(fer_string text) {
  const char* bytes = text.size != 0 ? text.bytes : "";
  cursor result = {bytes, bytes + text.size};
  while (result.next < result.end && is_space(*result.next)) {
    result.next++;
  }
  while (result.next < result.end && is_space(result.end[-1])) {
    result.end--;
  }
  return result;
}

static bool take(cursor* text, char wanted) {
  const bool found = text->next < text->end && *text->next == wanted;
  text->next += found;
  return found;
}

/* Returns whether it is a minus. */
static bool take_sign(cursor* text) { return !take(text, '+') && take(text, '-'); }

static bool is_word(cursor text, const char* lower_case) {
  for (; *lower_case != '\0'; lower_case++) {
    if (!take(&text, *lower_case) && !take(&text, (char)(*lower_case - 'a' + 'A'))) {
      return false;
    }
  }
  return text.next == text.end;
}

/* A number as its significant digits times a power of ten. */
typedef struct decimal {
  char digits[MAX_DIGITS + 32];
  size_t count;
  int64_t exponent;
} decimal;

/* Returns whether there was a digit. */
static bool take_digits(cursor* text, bool fractional, decimal* number) {
  const bool found = at_digit(text);
  for (; at_digit(text); text->next++) {
    const char digit = *text->next;
    number->exponent -= fractional;
    if (number->count == MAX_DIGITS + 1) {
      number->exponent++;
      if (digit != '0') {
        number->digits[MAX_DIGITS] = '1';
      }
    } else if (number->count > 0 || digit != '0') {
      number->digits[number->count++] = digit;
    }
  }
  return found;
}

static bool take_exponent(cursor* text, decimal* number) {
  if (!take(text, 'e') && !take(text, 'E')) {
    return true;
  }
  const bool negative = take_sign(text);
  const bool found = at_digit(text);
  int64_t exponent = 0;
  for (; at_digit(text); text->next++) {
    exponent = fer_min((exponent * 10) + (*text->next - '0'), MAX_EXPONENT);
  }
  number->exponent += negative ? -exponent : exponent;
  return found;
}

/* The C library does the rounding. It never sees a decimal point, which depends on the locale. */
bool fer_parse_real(fer_string text, double* out_value) {
  cursor rest = trimmed(text);
  const double sign = take_sign(&rest) ? -1 : 1;
  if (is_word(rest, "inf") || is_word(rest, "infinity") || is_word(rest, "nan")) {
    *out_value = is_word(rest, "nan") ? NAN : sign * INFINITY;
    return true;
  }
  decimal number = {0};
  const bool has_whole = take_digits(&rest, false, &number);
  const bool has_fraction = take(&rest, '.') && take_digits(&rest, true, &number);
  if (!(has_whole || has_fraction) || !take_exponent(&rest, &number) || rest.next != rest.end) {
    return false;
  }
  fer_text_append(number.digits, sizeof number.digits, "e%lld", (long long)number.exponent);
  *out_value = sign * (number.count == 0 ? 0 : strtod(number.digits, NULL));
  return true;
}

bool fer_parse_whole(fer_string text, int64_t* out_value) {
  cursor rest = trimmed(text);
  const bool negative = take_sign(&rest);
  if (!at_digit(&rest)) {
    return false;
  }
  uint64_t magnitude = 0;
  for (; at_digit(&rest); rest.next++) {
    if (!fer_checked_multiply(magnitude, 10U, &magnitude) ||
        !fer_checked_add(magnitude, (unsigned)(*rest.next - '0'), &magnitude)) {
      return false;
    }
  }
  *out_value = (int64_t)(negative ? 0 - magnitude : magnitude);
  return rest.next == rest.end && (!negative || magnitude <= (uint64_t)1 << 63);
}

static fer_text with_digits(double value, int digits) {
  fer_text local = {0};
  fer_text_append(local.chars, sizeof local.chars, "%.*g", digits, value);
  fer_text text = {0};
  size_t size = 0;
  for (const char* c = local.chars; *c != '\0'; c++) {
    if (is_digit(*c) || strchr("e+-", *c) != NULL) {
      text.chars[size++] = *c;
    } else if (size > 0 && text.chars[size - 1] != '.') {
      text.chars[size++] = '.';
    }
  }
  return text;
}

fer_text fer_real_text(double value, bool single) {
  if (isnan(value)) {
    return (fer_text){"NaN"};
  }
  if (isinf(value)) {
    return value < 0 ? (fer_text){"-INF"} : (fer_text){"INF"};
  }
  for (int digits = single ? FLT_DIG : DBL_DIG; digits < DBL_DECIMAL_DIG; digits++) {
    const fer_text text = with_digits(value, digits);
    double parsed = 0;
    if (fer_parse_real((fer_string){text.chars, strlen(text.chars)}, &parsed) &&
        (single ? (float)parsed == (float)value : parsed == value)) {
      return text;
    }
  }
  return with_digits(value, DBL_DECIMAL_DIG);
}
