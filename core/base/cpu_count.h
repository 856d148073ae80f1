/* How many CPUs a process's control groups allow it. */
#ifndef FERRULE_CORE_BASE_CPU_COUNT_H_
#define FERRULE_CORE_BASE_CPU_COUNT_H_

/* Reads the membership from `membership_path` and the quotas from under `root`, which are normally
 * /proc/self/cgroup and /sys/fs/cgroup. Returns 0 if there is no quota. */
int fer_cgroup_cpu_count(const char* membership_path, const char* root);

#endif
