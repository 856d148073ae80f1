/* libFuzzer's entry point. The build names the target in FUZZ_TARGET. */
#include "tests/support/fuzz_targets.h"

#ifndef FUZZ_TARGET
#define FUZZ_TARGET fuzz_run
#endif

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FUZZ_TARGET((fer_string){(const char*)data, size});
  return 0;
}
