/* Checks for the C tests. A failed check prints where it is and what it saw, and ends the program
 * with a failure. A test file has one static function a behaviour, and a main that RUNs each. */
#ifndef FERRULE_TESTS_SUPPORT_CHECK_H_
#define FERRULE_TESTS_SUPPORT_CHECK_H_

#include <stdbool.h>
#include <stdint.h>

typedef struct check_site {
  const char* file;
  int line;
  const char* expression;
} check_site;

#define CHECK_SITE(text) ((check_site){__FILE__, __LINE__, text})

#define CHECK(condition) ((condition) ? (void)0 : check_fail(CHECK_SITE(#condition)))
/* For integers, enums and statuses. */
#define CHECK_EQUAL(actual, expected) \
  check_equal(CHECK_SITE(#actual), (int64_t)(actual), (int64_t)(expected))
/* Passes within an absolute tolerance, for equal infinities, and for two NaNs. */
#define CHECK_NEAR(actual, expected, tolerance) \
  check_near(CHECK_SITE(#actual), (actual), (expected), (tolerance))
#define CHECK_CONTAINS(text, part) check_contains(CHECK_SITE(#text), (text), (part))
#define RUN(test) check_run(#test, (test))

_Noreturn void check_fail(check_site site);
void check_equal(check_site site, int64_t actual, int64_t expected);
void check_near(check_site site, double actual, double expected, double tolerance);
void check_contains(check_site site, const char* text, const char* part);
void check_run(const char* name, void (*test)(void));

#endif /* FERRULE_TESTS_SUPPORT_CHECK_H_ */
