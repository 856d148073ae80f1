#define _GNU_SOURCE
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/cpu_count.h"
#include "core/base/platform.h"
#include "core/base/threads.h"
#include "tests/support/check.h"

enum { THREAD_COUNT = 3, MOST_ITEMS = 1000, COSTLY = 1 << 20 };

static fer_threads* threads;

typedef struct tally {
  int visits[MOST_ITEMS];
  atomic_bool at_work[THREAD_COUNT];
} tally;

static void visit(void* context, int64_t begin, int64_t end, int worker) {
  tally* self = context;
  CHECK(worker < THREAD_COUNT && !atomic_exchange(&self->at_work[worker], true));
  for (int64_t item = begin; item < end; item++) {
    self->visits[item]++;
  }
  atomic_store(&self->at_work[worker], false);
}

static void every_item_is_visited_once(void) {
  for (int count = 0; count < MOST_ITEMS; count += 1 + (count / 4)) {
    tally seen = {0};
    fer_threads_split(threads, count, 1, visit, &seen);
    fer_threads_split(threads, count, COSTLY, visit, &seen);
    fer_threads_split(threads, count, INT64_MAX, visit, &seen);
    fer_threads_each(threads, count, visit, &seen);
    fer_threads_each(NULL, count, visit, &seen);
    for (int item = 0; item < MOST_ITEMS; item++) {
      CHECK_EQUAL(seen.visits[item], item < count ? 5 : 0);
    }
  }
}

static void start_jobs(void* context, int64_t begin, int64_t end, int worker) {
  (void)context, (void)begin, (void)end, (void)worker;
  every_item_is_visited_once();
}

static void a_task_can_start_jobs(void) { fer_threads_each(threads, 4, start_jobs, NULL); }

static void* start_jobs_from_outside(void* argument) {
  every_item_is_visited_once();
  return argument;
}

static void two_threads_can_start_jobs_at_once(void) {
  fer_thread other;
  CHECK_EQUAL(fer_thread_start(start_jobs_from_outside, NULL, &other), FER_OK);
  every_item_is_visited_once();
  fer_thread_join(other);
}

static void meet(void* arrived, int64_t begin, int64_t end, int worker) {
  (void)begin, (void)end, (void)worker;
  atomic_fetch_add((atomic_int*)arrived, 1);
  while (atomic_load((atomic_int*)arrived) < THREAD_COUNT) {
    fer_thread_yield();
  }
}

static void sleeping_workers_all_wake_for_a_job(void) {
  usleep(20000);
  atomic_int arrived = 0;
  fer_threads_each(threads, THREAD_COUNT, meet, &arrived);
  CHECK_EQUAL(arrived, THREAD_COUNT);
}

static void write_file(const char* path, const char* text) {
  FILE* file = fopen(path, "w");
  CHECK(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char* path, const struct stat* status, int kind, struct FTW* walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

static int quota_for(const char* membership) {
  write_file("membership", membership);
  return fer_cgroup_cpu_count("membership", ".");
}

static void the_least_quota_of_a_group_and_its_ancestors_counts(void) {
  char folder[] = "cgroups-XXXXXX";
  CHECK(mkdtemp(folder) != NULL && chdir(folder) == 0);
  CHECK(mkdir("outer", 0700) == 0 && mkdir("outer/inner", 0700) == 0);
  CHECK(mkdir("cpu,cpuacct", 0700) == 0);
  write_file("outer/inner/cpu.max", "max 100000\n");
  CHECK_EQUAL(quota_for("0::/outer/inner\n"), 0);
  write_file("outer/inner/cpu.max", "800000 100000\n");
  CHECK_EQUAL(quota_for("0::/outer/inner\n"), 8);
  write_file("outer/cpu.max", "150000 100000\n");
  CHECK_EQUAL(quota_for("0::/outer/inner\n"), 2);
  write_file("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write_file("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  CHECK_EQUAL(quota_for("3:memory:/\n2:cpu,cpuacct:/docker/hidden\n"), 0);
  write_file("cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  CHECK_EQUAL(quota_for("3:memory:/\n2:cpu,cpuacct:/docker/hidden\n"), 3);
  CHECK_EQUAL(quota_for("nonsense"), 0);
  CHECK(chdir("..") == 0 && nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

static int big_cpus_of(const char* name, const int figures[8]) {
  static const int cpus[] = {0, 1, 2, 3, 4, 5, 6, 7};
  char folder[] = "cpus-XXXXXX";
  CHECK(mkdtemp(folder) != NULL);
  for (int cpu = 0; cpu < 8; cpu++) {
    char path[128];
    char text[16];
    snprintf(path, sizeof path, "%s/cpu%d", folder, cpu);
    CHECK(mkdir(path, 0700) == 0);
    snprintf(path, sizeof path, "%s/cpu%d/cpufreq", folder, cpu);
    CHECK(mkdir(path, 0700) == 0);
    snprintf(path, sizeof path, "%s/cpu%d/%s", folder, cpu, name);
    snprintf(text, sizeof text, "%d\n", figures[cpu]);
    write_file(path, text);
  }
  const int count = fer_big_cpu_count(folder, cpus, 8);
  CHECK(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
  return count;
}

static void little_cores_do_not_count(void) {
  const char* capacity = "cpu_capacity";
  const char* clock = "cpufreq/cpuinfo_max_freq";
  CHECK_EQUAL(big_cpus_of(capacity, (int[]){160, 160, 160, 160, 500, 500, 1024, 1024}), 4);
  CHECK_EQUAL(big_cpus_of(capacity, (int[]){1024, 1024, 400, 400, 400, 400, 400, 400}), 2);
  CHECK_EQUAL(big_cpus_of(capacity, (int[]){740, 740, 740, 740, 740, 740, 1024, 1024}), 8);
  CHECK_EQUAL(big_cpus_of(clock, (int[]){1800, 1800, 1800, 1800, 2400, 2400, 2400, 2800}), 4);
  CHECK_EQUAL(big_cpus_of(clock, (int[]){2000, 2000, 2000, 2000, 2000, 2000, 2000, 2000}), 8);
  CHECK_EQUAL(big_cpus_of("online", (int[]){1, 1, 1, 1, 1, 1, 1, 1}), 8);
}

int main(void) {
  fer_pool* pool = NULL;
  CHECK_EQUAL(fer_pool_new(NULL, 0, &pool), FER_OK);
  CHECK_EQUAL(fer_threads_new(pool, THREAD_COUNT, &threads), FER_OK);
  RUN(every_item_is_visited_once);
  RUN(a_task_can_start_jobs);
  RUN(two_threads_can_start_jobs_at_once);
  RUN(sleeping_workers_all_wake_for_a_job);
  RUN(the_least_quota_of_a_group_and_its_ancestors_counts);
  RUN(little_cores_do_not_count);
  fer_release(threads);
  fer_release(pool);
  return 0;
}
