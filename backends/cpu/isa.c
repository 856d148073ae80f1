#include "backends/cpu/isa.h"

#include "core/base/environment.h"
#include "core/base/machine.h"
#include "core/base/platform.h"
#include "core/base/text.h"

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* The register files that the operating system saves. */
static unsigned saved_registers(void) {
  unsigned low = 0;
  unsigned high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

static fer_isa detect(void) {
  enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
      !has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) {
    return FER_CPU_PORTABLE;
  }
  const unsigned saved = saved_registers();
  if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || !has_all(ebx, bit_AVX2) ||
      !has_all(saved, YMM_STATE)) {
    return FER_CPU_PORTABLE;
  }
  const bool has_avx512 = has_all(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  return has_avx512 && has_all(saved, ZMM_STATE) ? FER_CPU_AVX512 : FER_CPU_AVX2;
}

static bool detect_byte_dot(fer_isa isa) {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (isa == FER_CPU_AVX512) {
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && has_all(ecx, bit_AVX512VNNI);
  }
  return isa == FER_CPU_AVX2 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) &&
         has_all(eax, bit_AVXVNNI);
}
#elif defined(__aarch64__)
static fer_isa detect(void) { return FER_CPU_PORTABLE; }

static bool detect_byte_dot(fer_isa isa) {
  (void)isa;
  return fer_processor_has_arm_dot_product();
}
#else
static fer_isa detect(void) { return FER_CPU_PORTABLE; }

static bool detect_byte_dot(fer_isa isa) {
  (void)isa;
  return false;
}
#endif

static fer_isa chosen;
static bool has_byte_dot[FER_CPU_AVX512 + 1];
static fer_once chosen_once = FER_ONCE_INIT;

static void choose(void) {
  chosen = detect();
  const char* limit = fer_environment_variable("FERRULE_MAX_ISA");
  for (fer_isa isa = FER_CPU_PORTABLE; limit != NULL && isa < chosen; isa++) {
    if (fer_text_equal(limit, fer_isa_name(isa))) {
      chosen = isa;
      return;
    }
  }
  for (fer_isa isa = FER_CPU_PORTABLE; isa <= chosen; isa++) {
    has_byte_dot[isa] = detect_byte_dot(isa);
  }
}

fer_isa fer_cpu_isa(void) {
  fer_call_once(&chosen_once, choose);
  return chosen;
}

bool fer_cpu_has_byte_dot(fer_isa isa) {
  fer_call_once(&chosen_once, choose);
  return has_byte_dot[isa];
}

const char* fer_isa_name(fer_isa isa) {
#if defined(__aarch64__)
  static const char* const names[] = {"neon"};
#elif defined(__wasm_simd128__)
  static const char* const names[] = {"simd128"};
#else
  static const char* const names[] = {"portable", "avx2", "avx512"};
#endif
  return names[isa];
}
