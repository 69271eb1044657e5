/* The floor to compare with: the kernel's own frame-pointer walk, written to a ring. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

enum {
	DEPTH = 127
};

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64[DEPTH]);
} stacks SEC(".maps");

SEC("perf_event")
int walk(void *context)
{
	__u32 zero = 0;
	void *stack = bpf_map_lookup_elem(&stacks, &zero);
	long size = stack ? bpf_get_stack(context, stack, DEPTH * 8, BPF_F_USER_STACK) : 0;

	if (size > 0 && size <= DEPTH * 8)
		bpf_ringbuf_output(&ring, stack, size, BPF_RB_NO_WAKEUP);
	return 0;
}
