/* The sampler: on each tick of a CPU's clock, one sample of the running task into its ring. */
#include "bpf/kernel_walk.h"
#include "bpf/off_cpu.h"
#include "bpf/sample.h"

/* The kernel lends the helpers that read memory only to programs under such a licence. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

SEC("perf_event")
int take_sample(__u64 *interrupted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);
	long kernel_bytes = 0;

	if (!is_target(pid))
		return 0;

	struct walk *walk = this_cpu_walk();

	if (!walk)
		return 0;
	if (settings.kernel_frames && (__s64)interrupted[SAVED_PC] < 0)
		kernel_bytes = walk_kernel_stack(interrupted, walk, task);
	begin_sample(walk, task, pid, kernel_bytes);
	walk_user_stack(interrupted, walk, task);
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

	__u64 identity = identity_of(task, record.pid);

	note_mapped_file(task, record.pid, identity); /* Every library comes this way. */
	if (!find_layout(record.pid, identity, &layout))
		return 0;
	record.end = record.start + BPF_CORE_READ(info, length);
	if (!find_region(&layout, record.start, &region) || region.start >= record.end)
		return 0;

	__u32 cpu = bpf_get_smp_processor_id();
	struct layout_slot *slot = slot_of(record.pid);
	void *ring = ring_of(cpu);

	record.time_ns = bpf_ktime_get_ns();
	if (slot)
		slot->check = 0;
	if (ring)
		bpf_ringbuf_output(ring, &record, sizeof(record), BPF_RB_NO_WAKEUP);
	ring_doorbell();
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
