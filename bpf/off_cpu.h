/*
 * Off-CPU time. A context switch only notes the time. Whether a wait is kept is decided as it
 * ends, when its length is known, and only then is the stack unwound: it has not changed meanwhile.
 *
 * That moment is in the scheduler, which still has the previous task's memory in place. So the
 * CPU is made to interrupt itself. The interrupt comes as soon as the switch is complete, with the
 * woken task current and still in the kernel, and the sample is taken there.
 */
#pragma once

#include "bpf/sample.h"

enum {
	/* Waits under 2^shift ns are sampled. The shift follows the rate at which waits are kept.
	 */
	SMALLEST_SHIFT = 14,
	LARGEST_SHIFT = 32,
	KEPT_PER_WINDOW = 32,
	FIRST_PART_NS = 50000000,
	LATER_PART_NS = 600000000,
};

struct thread_wait {
	__u64 since_ns; /* 0 if the thread is running, or is no target. */
	__u64 woken_ns; /* 0 while it sleeps. */
	__u32 phases[WAIT_KIND_COUNT];
	bool is_known_target;
	bool was_listed; /* Part of this wait has been counted already. */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_wait);
} thread_waits SEC(".maps");

struct cpu_waits {
	__u64 window_start_ns;
	__u32 kept; /* In this window. */
	__u32 extra_shift;

	/* A wait that was kept, until the interrupt. Its kernel frames are in this CPU's walk. */
	__u32 pending_task;
	bool is_known_target;
	__s32 kernel_bytes;
	__u64 user_place;
	struct wait_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_waits);
} cpu_waits SEC(".maps");

static __u64 waits_start_ns;
volatile __u32 listing; /* enum listing_kind; set from user space. */
volatile __u32 waits_are_over;

static __always_inline struct cpu_waits *this_cpu_waits(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpu_waits, &zero);
}

/*
 * A thread that has not been seen to switch has been waiting since the start, or since it was made,
 * unless it is running. Whether it is a target is found out once it is current.
 */
static __always_inline struct thread_wait *wait_of(struct task_struct *task, __u64 now_ns)
{
	struct thread_wait *wait = bpf_task_storage_get(&thread_waits, task, NULL, 0);

	if (wait)
		return wait;
	if (!waits_start_ns)
		waits_start_ns = now_ns;
	wait = bpf_task_storage_get(&thread_waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (wait) {
		wait->since_ns =
			task->start_time > waits_start_ns ? task->start_time : waits_start_ns;
		wait->woken_ns = task->__state ? 0 : wait->since_ns;
		wait->phases[WAIT_ASLEEP] = bpf_get_prandom_u32();
		wait->phases[WAIT_RUNNABLE] = bpf_get_prandom_u32();
	}
	return wait;
}

static __always_inline void split_wait(const struct thread_wait *wait, __u64 since_ns, __u64 now_ns,
				       struct wait_record *record)
{
	__u64 woken_ns = wait->woken_ns;

	if (!woken_ns || woken_ns > now_ns)
		woken_ns = now_ns;
	if (woken_ns < since_ns)
		woken_ns = since_ns;
	record->weights_ns[WAIT_ASLEEP] = woken_ns - since_ns;
	record->weights_ns[WAIT_RUNNABLE] = now_ns - woken_ns;
}

/*
 * A long wait weighs what it took. Short ones turn a wheel, and the one that completes a turn
 * stands for the whole turn. That is unbiased, and a thread's total is off by less than one turn.
 */
static __always_inline __u64 weigh(__u64 length_ns, __u32 shift, __u32 *phase)
{
	if (length_ns >> shift)
		return length_ns;

	__u64 turned = *phase + (length_ns << (32 - shift));

	*phase = turned;
	return turned >> 32 << shift;
}

static __always_inline __u32 adapt_shift(struct cpu_waits *cpu, __u64 now_ns)
{
	__u64 window_ns = settings.period_ns * KEPT_PER_WINDOW;
	__u64 elapsed_ns = now_ns - cpu->window_start_ns;

	if (cpu->kept >= KEPT_PER_WINDOW || elapsed_ns >= window_ns) {
		if (elapsed_ns < window_ns)
			cpu->extra_shift += cpu->extra_shift < LARGEST_SHIFT - SMALLEST_SHIFT;
		else if (elapsed_ns > 8 * window_ns)
			cpu->extra_shift /= 2;
		else if (cpu->kept < KEPT_PER_WINDOW / 3 && cpu->extra_shift)
			cpu->extra_shift--;
		cpu->window_start_ns = now_ns;
		cpu->kept = 0;
	}
	return SMALLEST_SHIFT + cpu->extra_shift;
}

/* Waking a ring's readers takes an interrupt, also when there are none. */
static __always_inline void interrupt_this_cpu(void)
{
	struct record_header nothing = { .type = RECORD_NOTHING };
	void *ring = ring_of(bpf_get_smp_processor_id());

	if (ring)
		bpf_ringbuf_output(ring, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

static __always_inline __u64 user_place_of(struct task_struct *task)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);

	return saved[SAVED_PC] * MIXING_CONSTANT + saved[SAVED_SP];
}

/*
 * A hypervisor may deliver the interrupt late. If the task has moved on by then, its stack is no
 * longer the one that it waited in, and the wait counts with its stack cut.
 */
static __always_inline void sample_pending_wait(void *context, struct cpu_waits *cpu)
{
	if (!cpu->pending_task)
		return;

	struct task_struct *task = bpf_get_current_task_btf();
	struct walk *walk = this_cpu_walk();
	__u32 pid = visible_pid(task);
	bool is_its_own = cpu->pending_task == (__u32)task->pid; /* Else a switch went unseen. */

	cpu->pending_task = 0;
	if (!is_its_own && cpu->is_known_target)
		count_loss();
	if (!is_its_own || !walk || !is_target(pid))
		return;
	begin_sample(walk, task, pid, cpu->kernel_bytes);
	send(walk, &cpu->record.header, RECORD_WAIT, sizeof(cpu->record));
	walk->record.status = WALK_UNREADABLE;
	if (cpu->user_place == user_place_of(task))
		walk_user_stack(context, walk, task);
	send_sample(walk);
}

static __always_inline void end_wait(struct cpu_waits *cpu, struct task_struct *task, __u64 now_ns)
{
	struct thread_wait *wait = wait_of(task, now_ns);
	__u64 since_ns = wait && wait->since_ns ? __sync_lock_test_and_set(&wait->since_ns, 0) : 0;
	struct wait_record record = { 0 };

	if (!wait || !since_ns || since_ns > now_ns)
		return;

	__u32 shift = adapt_shift(cpu, now_ns);
	__u64 *weights = record.weights_ns;

	split_wait(wait, since_ns, now_ns, &record);
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
		weights[kind] = weigh(weights[kind], shift, &wait->phases[kind]);

	struct walk *walk = wait_has_weight(&record) ? this_cpu_walk() : NULL;

	if (!walk)
		return;
	cpu->kept++;
	cpu->record = record;
	cpu->user_place = user_place_of(task);
	cpu->kernel_bytes = settings.kernel_frames
				    ? bpf_get_task_stack(task, walk->words, MAX_KERNEL_DEPTH * 8, 0)
				    : 0;
	cpu->pending_task = task->pid;
	cpu->is_known_target = wait->is_known_target;
	interrupt_this_cpu();
}

SEC("tp_btf/sched_switch")
int note_switch(__u64 *arguments)
{
	bool is_preempted = arguments[0];
	struct task_struct *leaving = (struct task_struct *)arguments[1];
	struct task_struct *coming = (struct task_struct *)arguments[2];
	__u64 now_ns = bpf_ktime_get_ns();
	struct thread_wait *wait = leaving->pid ? wait_of(leaving, now_ns) : NULL;
	struct cpu_waits *cpu = this_cpu_waits();

	if (!cpu)
		return 0;
	sample_pending_wait(NULL, cpu);
	if (wait) {
		wait->woken_ns = is_preempted || !leaving->__state ? now_ns : 0;
		wait->since_ns = !waits_are_over && is_target(visible_pid(leaving)) ? now_ns : 0;
		wait->is_known_target = wait->since_ns;
		wait->was_listed = false;
	}
	if (coming->pid)
		end_wait(cpu, coming, now_ns);
	return 0;
}

/* This one of the two wake-up tracepoints comes while the task's state is still that of its sleep.
 */
SEC("tp_btf/sched_waking")
int note_waking(__u64 *arguments)
{
	__u64 now_ns = bpf_ktime_get_ns();
	struct thread_wait *wait = wait_of((struct task_struct *)arguments[0], now_ns);

	if (wait && !wait->woken_ns)
		wait->woken_ns = now_ns;
	return 0;
}

#ifdef ARCH_X86_64
SEC("raw_tp/irq_work_entry")
#else
SEC("raw_tp/ipi_entry")
#endif
int sample_wait(void *arguments)
{
	struct cpu_waits *cpu = this_cpu_waits();

	if (cpu)
		sample_pending_wait(arguments, cpu);
	return 0;
}

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct waiting_thread);
} waiting_thread SEC(".maps");

/*
 * A long wait is counted in parts as it goes on. The first comes early, so that the process's files
 * are opened while it is surely there. A part goes to the listing or to the switch that ends the
 * wait, whichever takes its start.
 */
static __always_inline void take_part(struct thread_wait *wait, __u64 now_ns,
				      struct wait_record *record)
{
	__u64 since_ns = wait->since_ns;
	__u64 least_ns = wait->was_listed ? LATER_PART_NS : FIRST_PART_NS;

	if (!since_ns || since_ns >= now_ns || (!waits_are_over && now_ns - since_ns < least_ns))
		return;
	split_wait(wait, since_ns, now_ns, record);
	if (__sync_val_compare_and_swap(&wait->since_ns, since_ns, waits_are_over ? 0 : now_ns) !=
	    since_ns)
		*record = (struct wait_record){ 0 };
	wait->was_listed = true;
}

/* Lists each target thread that is not running. Two listings show which have not run in between. */
SEC("iter/task")
int list_waiting(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 zero = 0;
	struct waiting_thread *thread = bpf_map_lookup_elem(&waiting_thread, &zero);

	if (!task || !thread)
		return 0;

	__u32 pid = visible_pid(task);

	thread->switches = task->nvcsw + task->nivcsw;
	if (!pid || is_on_cpu(task) || task->flags & PF_EXITING ||
	    (settings.target != TARGET_ALL && !is_target_pid(pid)))
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	struct thread_wait *wait = wait_of(task, now_ns);
	long kernel_bytes = 0;

	thread->wait = (struct wait_record){ 0 };
	if (wait && !is_paused && listing != LIST_ONLY)
		take_part(wait, now_ns, &thread->wait);
	if (settings.kernel_frames && wait_has_weight(&thread->wait))
		kernel_bytes = bpf_get_task_stack(task, thread->kernel, sizeof(thread->kernel), 0);
	describe_task(&thread->sample, task, pid, kernel_bytes);
	thread->sample.time_ns = now_ns;
	thread->sample.status = user_stack_status(task);
	thread->identity = identity_of(task, pid);
	thread->thread_pointer = thread_pointer(task);
	bpf_probe_read_kernel(thread->saved, sizeof(thread->saved), (void *)bpf_task_pt_regs(task));
	thread->stack_top = top_of_stack(task, thread->saved[SAVED_SP]);
	bpf_seq_write(context->meta->seq, thread, sizeof(*thread));
	return 0;
}
