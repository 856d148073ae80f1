#include "tests/support/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Noreturn void check_fail(check_site site) {
  printf("%s:%d: check failed: %s\n", site.file, site.line, site.expression);
  fflush(stdout);
  /* Skips the leak check, whose report of the unfinished test would bury the failure. */
  _Exit(EXIT_FAILURE);
}

void check_equal(check_site site, int64_t actual, int64_t expected) {
  if (actual != expected) {
    printf("expected %" PRId64 ", got %" PRId64 "\n", expected, actual);
    check_fail(site);
  }
}

void check_near(check_site site, double actual, double expected, double tolerance) {
  bool same = actual == expected || (isnan(actual) && isnan(expected));
  if (!same && !(fabs(actual - expected) <= tolerance)) {
    printf("expected %.9g within %g, got %.9g\n", expected, tolerance, actual);
    check_fail(site);
  }
}

void check_contains(check_site site, const char* text, const char* part) {
  if (text == NULL || strstr(text, part) == NULL) {
    printf("expected \"%s\" in \"%s\"\n", part, text == NULL ? "(null)" : text);
    check_fail(site);
  }
}

void check_run(const char* name, void (*test)(void)) {
  printf("%s\n", name);
  fflush(stdout);
  test();
}
