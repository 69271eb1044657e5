/* The sampler: on each tick of a CPU's clock, one sample of the running task into its ring. */
#include "bpf/handover.h"
#include "bpf/targets.h"

/* The kernel lends the helpers that read memory only to programs under such a licence. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

/*
 * The main thread's stack ends where its arguments start. C libraries put each other thread's
 * control block just above its stack.
 */
static __always_inline __u64 top_of_stack(struct task_struct *task, __u64 sp, __u64 start_stack)
{
	if (start_stack - sp < LARGEST_STACK)
		return start_stack + 16;

	__u64 control_block = thread_pointer(task);

	return control_block - sp < LARGEST_STACK ? control_block : 0;
}

static __always_inline void walk_user_stack(struct walk *walk, struct task_struct *task)
{
	struct mm_struct *mm = task->mm;
	__u64 end_code = mm->end_code;

	/* No user stack: a kernel thread, an exit, or an exec that has yet to load its program. */
	walk->record.status = WALK_WHOLE;
	if (!end_code || task->flags & (PF_KTHREAD | PF_IO_WORKER))
		return;

	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	__u64 start_stack = mm->start_stack;
	__u64 identity = process_identity(walk->record.pid, start_stack, end_code);

	walk->frame = first_frame(saved);
	if (!walk->frame.sp) /* A kernel worker that borrows its owner's memory. */
		return;
	if (runs_32_bit_code(saved)) {
		push_word(walk, walk->frame.pc);
		walk->record.status = WALK_32_BIT;
		return;
	}
	walk->stack.top = top_of_stack(task, walk->frame.sp, start_stack);
	walk->stack.size = 0;
	walk->record.status = WALK_NEEDS_TABLE;
	if (find_layout(walk->record.pid, identity, &walk->layout)) {
		walk->record.epoch = walk->layout.epoch;
		walk_native_stack(walk);
	}
	if (walk->record.status == WALK_NEEDS_TABLE ||
	    walk->record.status == WALK_NEEDS_ALL_REGISTERS)
		hand_over(walk, saved, identity);
}

/* The reader sleeps unless it has a table to supply or the ring is filling. */
static __always_inline __u64 wakeup_flag(struct walk *walk)
{
	void *ring = bpf_map_lookup_elem(&rings, &walk->cpu);

	if (walk->record.status == WALK_NEEDS_TABLE ||
	    (ring && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 4))
		return BPF_RB_FORCE_WAKEUP;
	return BPF_RB_NO_WAKEUP;
}

static __always_inline void send_sample(struct walk *walk)
{
	/* Stamped last, so that no sample lands in a ring long after its time. */
	walk->record.time_ns = bpf_ktime_get_ns();
	send_words(walk, RECORD_SAMPLE, wakeup_flag(walk));
	if (walk->lost) {
		__u64 *count = bpf_map_lookup_elem(&losses, &walk->cpu);

		if (count)
			++*count;
	}
}

SEC("perf_event")
int take_sample(__u64 *interrupted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);
	__u32 zero = 0;

	if (!is_target(pid))
		return 0;

	struct walk *walk = bpf_map_lookup_elem(&walks, &zero);

	if (!walk)
		return 0;

	struct sample_record *record = &walk->record;
	long kernel_bytes = 0;

	if (settings.kernel_frames && (__s64)interrupted[SAVED_PC] < 0)
		kernel_bytes = bpf_get_stack(interrupted, walk->words, MAX_KERNEL_DEPTH * 8, 0);
	walk->count = kernel_bytes > 0 ? (__u64)kernel_bytes / 8 : 0;
	walk->cpu = bpf_get_smp_processor_id();
	walk->lost = false;
	record->header.serial++;
	record->kernel_depth = walk->count;
	record->cgroup_id = bpf_get_current_cgroup_id();
	record->pid = pid;
	record->tid = visible_tid(task);
	record->epoch = 0;
	__builtin_memcpy(record->comm, __builtin_assume_aligned(task->comm, 8), COMM_SIZE);
	walk_user_stack(walk, task);
	send_sample(walk);
	return 0;
}

/*
 * The kernel reports no munmap, so a layout can outlive a library. That does harm only once the
 * addresses are given out again, and this sees it before any code can run there.
 */
SEC("raw_tp/vm_unmapped_area")
int notice_reuse(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct vm_unmapped_area_info *info = (struct vm_unmapped_area_info *)arguments[1];
	struct reuse_record record = { .header.type = RECORD_ADDRESS_REUSE, .start = arguments[0] };
	struct layout_slot layout;
	struct region region = { 0 };

	record.pid = visible_pid(task);
	if (!find_layout(record.pid,
			 process_identity(record.pid, task->mm->start_stack, task->mm->end_code),
			 &layout))
		return 0;
	record.end = record.start + BPF_CORE_READ(info, length);
	if (!find_region(&layout, record.start, &region) || region.start >= record.end)
		return 0;

	__u32 cpu = bpf_get_smp_processor_id();
	struct layout_slot *slot = slot_of(record.pid);
	void *ring = bpf_map_lookup_elem(&rings, &cpu);

	record.time_ns = bpf_ktime_get_ns();
	if (slot)
		slot->check = 0;
	if (ring)
		bpf_ringbuf_output(ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
	return 0;
}

/* Asking the kernel's kallsyms for one address spares reading all of them, and is never stale. */
SEC("syscall")
int name_kernel_address(struct kernel_name_request *request)
{
	char name[KERNEL_NAME_SIZE] __attribute__((aligned(8))) = { 0 };
	static const char format[] = "%ps";
	__u64 address = request->address;

	bpf_snprintf(name, sizeof(name), format, &address, sizeof(address));
	__builtin_memcpy(request->name, name, sizeof(name));
	return 0;
}
