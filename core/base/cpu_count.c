#define _GNU_SOURCE
#include "core/base/cpu_count.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/checked.h"
#include "core/base/platform.h"
#include "core/base/text.h"

enum { TEXT_CAPACITY = 4096 };

/* A file that cannot be read gives the empty text. */
static void read_text(const char* path, char* text, size_t capacity) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t length = 0;
  if (descriptor >= 0) {
    length = read(descriptor, text, capacity - 1);
    close(descriptor);
  }
  text[length > 0 ? length : 0] = '\0';
}

/* Reads up to two numbers. What is missing or is no number, such as "max", gives 0. */
static void read_numbers(const char* folder, const char* name, int64_t out_numbers[2]) {
  char path[TEXT_CAPACITY] = "";
  char text[64];
  fer_text_append(path, sizeof path, "%s/%s", folder, name);
  read_text(path, text, sizeof text);
  char* rest = NULL;
  out_numbers[0] = strtoll(text, &rest, 10);
  out_numbers[1] = strtoll(rest, NULL, 10);
}

/* INT_MAX stands for no quota, here and below. */
static int64_t quota_of_group(const char* folder) {
  int64_t numbers[2];
  read_numbers(folder, "cpu.max", numbers);
  int64_t quota = numbers[0];
  int64_t period = numbers[1];
  if (quota <= 0) {
    read_numbers(folder, "cpu.cfs_quota_us", numbers);
    quota = numbers[0];
    read_numbers(folder, "cpu.cfs_period_us", numbers);
    period = numbers[0];
  }
  return quota > 0 && period > 0 ? fer_divide_up(quota, period) : INT_MAX;
}

/* A group is also bound by each of its ancestors. */
static int64_t quota_with_ancestors(const char* root, const char* controllers, const char* group) {
  char folder[TEXT_CAPACITY] = "";
  fer_text_append(folder, sizeof folder, "%s/%s", root, controllers);
  char* relative = folder + strlen(folder);
  fer_text_append(folder, sizeof folder, "%s", group);
  int64_t least = quota_of_group(folder);
  for (char* slash = strrchr(relative, '/'); slash != NULL; slash = strrchr(relative, '/')) {
    *slash = '\0';
    least = fer_min(least, quota_of_group(folder));
  }
  return least;
}

int fer_cgroup_cpu_count(const char* membership_path, const char* root) {
  char text[TEXT_CAPACITY];
  read_text(membership_path, text, sizeof text);
  int64_t least = INT_MAX;
  char* position = NULL;
  /* Each line is "number:controllers:path", with no controllers in version 2. */
  for (char* line = strtok_r(text, "\n", &position); line != NULL;
       line = strtok_r(NULL, "\n", &position)) {
    char* controllers = strchr(line, ':');
    char* group = controllers != NULL ? strchr(controllers + 1, ':') : NULL;
    if (group != NULL) {
      *group = '\0';
      least = fer_min(least, quota_with_ancestors(root, controllers + 1, group + 1));
    }
  }
  return least < INT_MAX ? (int)least : 0;
}

/* Little cores are the slowest kind, if that has under `percent` of the fastest's figure in the
 * file `name`. Gives -1 unless every CPU has that figure. */
static int count_little_cpus(const char* root, const int* cpus, int count, const char* name,
                             int percent) {
  int64_t slowest = INT64_MAX;
  int64_t fastest = 0;
  int slowest_count = 0;
  for (int index = 0; index < count; index++) {
    char file[64] = "";
    int64_t figure[2];
    fer_text_append(file, sizeof file, "cpu%d/%s", cpus[index], name);
    read_numbers(root, file, figure);
    if (figure[0] <= 0) {
      return -1;
    }
    slowest_count = figure[0] < slowest ? 1 : slowest_count + (figure[0] == slowest);
    slowest = fer_min(slowest, figure[0]);
    fastest = fer_max(fastest, figure[0]);
  }
  return slowest < fastest / 100 * percent ? slowest_count : 0;
}

int fer_big_cpu_count(const char* root, const int* cpus, int count) {
  /* Capacity is work per second. Older kernels tell only the clock, which differs less. */
  int little = count_little_cpus(root, cpus, count, "cpu_capacity", 60);
  if (little < 0) {
    little = count_little_cpus(root, cpus, count, "cpufreq/cpuinfo_max_freq", 80);
  }
  return count - (int)fer_max(little, 0);
}

/* On a phone, a thread on a little core would hold up the others at the end of every node. */
static int count_worth_using(const cpu_set_t* allowed) {
#ifdef __ANDROID__
  int cpus[CPU_SETSIZE];
  int count = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (CPU_ISSET(cpu, allowed)) {
      cpus[count++] = cpu;
    }
  }
  return fer_big_cpu_count("/sys/devices/system/cpu", cpus, count);
#else
  return CPU_COUNT(allowed);
#endif
}

int fer_usable_cpu_count(void) {
  cpu_set_t allowed;
  const int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                            ? count_worth_using(&allowed)
                            : sysconf(_SC_NPROCESSORS_ONLN);
  const int quota = fer_cgroup_cpu_count("/proc/self/cgroup", "/sys/fs/cgroup");
  return (int)fer_max(1, quota > 0 ? fer_min(count, quota) : count);
}
