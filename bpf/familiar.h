/* Whether a sample that lacks a table must wake the reader. user/capture/familiar.h says why not.
 */
#pragma once

#include "bpf/targets.h"
#include "bpf/walk.h"

enum {
	LARGEST_PATIENT_COPY = 32 << 10,
	FILE_SUM_SLOTS = 1024,
};

volatile struct familiar_runs familiar_runs; /* Set from user space. */

/* By PID: a hash of the files that a run has mapped since its fork or exec. */
static struct file_sum {
	__u64 identity;
	__u64 sum;
} file_sums[FILE_SUM_SLOTS];

/*
 * Outside mmap() the register is no descriptor, and at worst makes the run an unfamiliar one. In an
 * exec there is no program yet.
 */
static __always_inline void note_mapped_file(struct task_struct *task, __u32 pid, __u64 identity)
{
	struct file_sum *files = &file_sums[opaque(pid) % FILE_SUM_SLOTS];
	__u32 fd = ((const __u64 *)bpf_task_pt_regs(task))[SAVED_MMAP_FD];
	struct file *file = NULL;

	if ((__s32)fd < 0 || !task->mm->end_code || !is_target(pid) ||
	    fd >= task->files->fdt->max_fds)
		return;
	bpf_probe_read_kernel(&file, sizeof(__u64), task->files->fdt->fd + fd);
	if (files->identity != identity)
		*files = (struct file_sum){ identity };

	struct inode *inode = BPF_CORE_READ(file, f_inode);

	files->sum +=
		hash_of_inode(BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_generation));
}

/* A table can wait for the reader's next round if the run is familiar and its copies are small. */
static __always_inline void judge_urgency(struct walk *walk, struct task_struct *task,
					  __u64 identity)
{
	const struct file_sum *files = &file_sums[opaque(walk->record.pid) % FILE_SUM_SLOTS];
	const struct inode *program = task->mm->exe_file->f_inode;
	__u64 likeness = hash_of_inode(program->i_ino, program->i_generation) + task->mm->exec_vm;

	likeness = likeness * MIXING_CONSTANT + (files->identity == identity ? files->sum : 0);
	likeness = (likeness * MIXING_CONSTANT + walk->record.cgroup_id) * MIXING_CONSTANT;
	walk->handover.likeness = likeness;
	walk->handover.started_ns = task->group_leader->start_time;
	walk->is_urgent = familiar_runs.likenesses[familiar_slot(likeness)] != likeness ||
			  walk->handover.started_ns <= familiar_runs.since_ns ||
			  walk->stack.top - walk->frame.sp > LARGEST_PATIENT_COPY;
}
