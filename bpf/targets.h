/* Which tasks are sampled, and the numbers by which the profiler's user knows them. */
#pragma once

#include "bpf/maps.h"

/* The profiler's PID namespace. These never leave the kernel. */
static unsigned int own_level;
static struct pid_namespace *own_namespace;

/* Set from user space. The events stay on, since they also report mappings and exits. */
volatile __u32 is_paused;

static __always_inline struct upid *number_at_level(struct pid *pid, unsigned int level)
{
	return (struct upid *)((char *)pid + bpf_core_field_offset(struct pid, numbers) +
			       (__u64)level * bpf_core_type_size(struct upid));
}

/* The profiler runs this once, before any sample. Its own clock may be in a namespace too. */
SEC("syscall")
int learn_namespace(__u64 *kernel_time_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	own_level = task->thread_pid->level;

	struct upid *number = number_at_level(pid, own_level);

	own_namespace = BPF_CORE_READ(number, ns);
	*kernel_time_ns = bpf_ktime_get_ns();
	return 0;
}

/* 0 if the task is outside the profiler's namespace. */
static __always_inline __u32 visible_tid(struct task_struct *task)
{
	if (settings.in_host_pid_namespace)
		return task->pid;

	/* Read as a plain number, since the verifier allows no indexing of a typed pointer. */
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = number_at_level(pid, own_level);

	if (task->thread_pid->level < own_level || BPF_CORE_READ(number, ns) != own_namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	return settings.in_host_pid_namespace ? task->tgid : visible_tid(task->group_leader);
}

static __always_inline __u64 *target_word(__u32 pid)
{
	__u32 index = pid / 64;

	return bpf_map_lookup_elem(&target_pids, &index);
}

static __always_inline bool is_target_pid(__u32 pid)
{
	__u64 *word = target_word(pid);

	return word && *word >> pid % 64 & 1;
}

/* `pid` is the current task's. */
static __always_inline bool is_target(__u32 pid)
{
	if (!pid || is_paused)
		return false;
	if (settings.target == TARGET_PIDS)
		return is_target_pid(pid);
	if (settings.target == TARGET_CGROUP)
		return bpf_current_task_under_cgroup(&target_cgroup, 0) == 1;
	return true;
}

/* Every new process has its bit written, so a PID that is used again starts afresh. */
SEC("tp_btf/sched_process_fork")
int follow_fork(__u64 *arguments)
{
	struct task_struct *parent = (struct task_struct *)arguments[0];
	struct task_struct *child = (struct task_struct *)arguments[1];

	if (settings.target != TARGET_PIDS || child->pid != child->tgid)
		return 0;

	__u32 pid = visible_pid(child);
	__u64 *word = target_word(pid);
	__u64 bit = 1ULL << pid % 64;

	if (!pid || !word)
		return 0;
	if (is_target_pid(visible_pid(parent)))
		__sync_fetch_and_or(word, bit);
	else if (*word & bit)
		__sync_fetch_and_and(word, ~bit);
	return 0;
}
