#define _GNU_SOURCE
#include "core/base/machine.h"

#include <sched.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "core/base/checked.h"
#include "core/base/platform.h"

static void find_name(fer_text* name) {
#ifdef __x86_64__
  enum { FIRST_BRAND_LEAF = 2, BRAND_LEAVES = 3 };
  unsigned words[BRAND_LEAVES][4] = {{0}};
  for (unsigned leaf = 0; leaf < BRAND_LEAVES; leaf++) {
    unsigned* word = words[leaf];
    __get_cpuid(0x80000000U + FIRST_BRAND_LEAF + leaf, &word[0], &word[1], &word[2], &word[3]);
  }
  memcpy(name->chars, words, sizeof words);
#endif
  struct utsname system;
  if (name->chars[0] == '\0' && uname(&system) == 0) {
    fer_text_append(name->chars, sizeof name->chars, "%s", system.machine);
  }
}

fer_text fer_processor_name(void) {
  fer_text padded = {""};
  find_name(&padded);
  const char* start = padded.chars + strspn(padded.chars, " ");
  int length = (int)strlen(start);
  while (length > 0 && start[length - 1] == ' ') {
    length--;
  }
  fer_text name = {""};
  fer_text_append(name.chars, sizeof name.chars, "%.*s", length, start);
  fer_text_make_utf8(name.chars);
  return name;
}

uint64_t fer_physical_memory(void) {
  const long pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

static int64_t core_cache_bytes = 512 << 10;

static void find_core_cache(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
  const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  core_cache_bytes = bytes > 0 ? fer_clamp(bytes, 256 << 10, 2 << 20) : core_cache_bytes;
#endif
}

int64_t fer_core_cache_bytes(void) {
  static fer_once once = FER_ONCE_INIT;
  fer_call_once(&once, find_core_cache);
  return core_cache_bytes;
}

bool fer_processor_has_arm_dot_product(void) {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

static bool has_separate_adders;

static void find_adders(void) {
#ifdef __x86_64__
  enum { ZEN_3_EXTENDED_FAMILY = 0xa };
  unsigned version = 0;
  unsigned vendor = 0;
  unsigned unused = 0;
  __get_cpuid(0, &unused, &vendor, &unused, &unused);
  __get_cpuid(1, &version, &unused, &unused, &unused);
  has_separate_adders =
      vendor == signature_AMD_ebx && ((version >> 20) & 0xff) >= ZEN_3_EXTENDED_FAMILY;
#endif
}

bool fer_processor_has_separate_adders(void) {
  static fer_once once = FER_ONCE_INIT;
  fer_call_once(&once, find_adders);
  return has_separate_adders;
}

int fer_current_cpu(void) {
#ifdef __linux__
  return sched_getcpu();
#else
  return -1;
#endif
}
