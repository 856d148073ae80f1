#include <stdlib.h>

#include "backends/cpu/isa.h"
#include "backends/cpu/simd/unary.h"
#include "tests/support/check.h"

static void the_environment_lowers_the_instruction_set(void) {
  CHECK_EQUAL(setenv("FERRULE_MAX_ISA", "portable", 1), 0);
  CHECK_EQUAL(fer_cpu_isa(), FER_CPU_PORTABLE);
  CHECK(FER_SIMD_SELECT(fer_unary) == &fer_unary_portable);
}

int main(void) {
  RUN(the_environment_lowers_the_instruction_set);
  return 0;
}
