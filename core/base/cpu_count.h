/* What the default number of threads follows from: control groups, and the kinds of core. */
#ifndef FERRULE_CORE_BASE_CPU_COUNT_H_
#define FERRULE_CORE_BASE_CPU_COUNT_H_

/* Reads the membership from `membership_path` and the quotas from under `root`, which are normally
 * /proc/self/cgroup and /sys/fs/cgroup. Returns 0 if there is no quota. */
int fer_cgroup_cpu_count(const char* membership_path, const char* root);

/* Counts those of the numbered `cpus` that are not little cores, by what `root` tells of them,
 * which is normally /sys/devices/system/cpu. If it tells nothing, they all count. */
int fer_big_cpu_count(const char* root, const int* cpus, int count);

#endif
