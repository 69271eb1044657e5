/* The few kernel fields that the programs read. The kernel relocates them by name at load. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/abi.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct inode {
	unsigned long i_ino;
	__u32 i_generation;
};

struct file {
	struct inode *f_inode;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct mm_struct {
	struct file *exe_file;
	unsigned long exec_vm;
	unsigned long start_code;
	unsigned long end_code;
	unsigned long start_stack;
};

#ifdef ARCH_X86_64
struct thread_struct {
	unsigned long fsbase;
};
#else
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#endif

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct task_struct {
	struct css_set *cgroups;
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	__u64 start_time;
	unsigned long nvcsw;
	unsigned long nivcsw;
	struct mm_struct *mm;
	struct files_struct *files;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	char comm[COMM_SIZE];
	struct thread_struct thread;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct vm_unmapped_area_info {
	unsigned long length;
};

#pragma clang attribute pop

enum {
	PF_EXITING = 0x4,
	PF_IO_WORKER = 0x10,
	PF_KTHREAD = 0x200000,
};

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
#ifdef ARCH_X86_64
	return task->thread.fsbase;
#else
	return task->thread.uw.tp_value;
#endif
}

/* The field has been an int and a byte. */
static __always_inline bool is_on_cpu(const struct task_struct *task)
{
	__u8 lowest_byte = 0;

	bpf_core_read(&lowest_byte, sizeof(lowest_byte), &task->on_cpu);
	return lowest_byte;
}

static __always_inline bool runs_32_bit_code(const __u64 *saved)
{
	__u16 mode = *(const __u16 *)&saved[SAVED_MODE];

#ifdef ARCH_X86_64
	return mode == 0x23; /* __USER32_CS */
#else
	return mode & 0x10; /* PSR_MODE32_BIT */
#endif
}
