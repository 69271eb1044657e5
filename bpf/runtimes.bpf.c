/*
 * The walkers of language runtimes, as a program that the sampler jumps to and shares its maps
 * with. Verifying them takes a third as long again as all the rest, so they are loaded when a
 * runtime is first seen.
 */

/* One field, even in a function that is not called, has libbpf read the kernel's types: 16 ms. */
#define WITHOUT_KERNEL_FIELDS

#include "bpf/other_stack.h"
#include "bpf/sample_end.h"

#include "bpf/runtimes.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum {
	SALT_LIFETIME_BITS = 33 /* Of nanoseconds. */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct runtime_walk);
} runtime_walks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, RUNTIME_CACHE_SIZE);
} runtime_caches SEC(".maps");

/*
 * By program_identity(), which covers a forked child from its first sample. A runtime that is part
 * of the executable is also here by executable_identity(), with its bias counted from the end of
 * the code, which does the same for the next run of it.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct runtime_settings);
} runtime_settings SEC(".maps");

static __always_inline bool read_target(void *to, __u64 size, __u64 address)
{
	return !bpf_probe_read_user(to, size, (void *)address);
}

static __always_inline void stack_forget(struct stack *stack)
{
	stack->top = stack->size = 0;
}

__noinline int is_in_layout(__u64 address)
{
	struct walk *walk = this_cpu_walk();

	return walk && walk->record.epoch && enter_region(walk, address);
}

static __always_inline bool is_known_code(__u64 address)
{
	return is_in_layout(address);
}

static __always_inline void send_record(struct runtime_walk *runtime, __u64 size)
{
	struct walk *walk = this_cpu_walk();

	if (walk)
		send(walk, &runtime->record.header, RECORD_RUNTIME, sizeof(runtime->record) + size);
}

static __always_inline void *runtime_cache(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&runtime_caches, &zero);
}

static __always_inline void repeat(__u32 most,
				   long (*step)(__u64 index, struct runtime_context *context),
				   struct runtime_context *context)
{
	bpf_loop(most, step, context, 0);
}

__noinline int find_runtime_settings(struct runtime_walk *runtime)
{
	if (!runtime)
		return false;

	__u64 program = runtime->task.program;
	__u64 executable = executable_identity(runtime->task.start_code, runtime->task.end_code);
	const struct runtime_settings *own = bpf_map_lookup_elem(&runtime_settings, &program);
	const struct runtime_settings *found =
		own ?: bpf_map_lookup_elem(&runtime_settings, &executable);

	if (!found)
		return false;
	runtime->settings = *found;
	if (!own)
		runtime->settings.bias += runtime->task.end_code;
	return true;
}

/* It is loaded with the type of the program that calls it. */
SEC("perf_event")
int walk_runtimes(void *context)
{
	__u32 zero = 0;
	struct walk *walk = this_cpu_walk();
	struct runtime_walk *runtime = bpf_map_lookup_elem(&runtime_walks, &zero);
	const __u64 *lost = walk ? bpf_map_lookup_elem(&losses, &walk->cpu) : NULL;

	if (!runtime || !lost)
		return 0;
	bpf_probe_read_kernel(&runtime->task, sizeof(runtime->task), &walk->runtime_task);
	runtime->task.frame = walk->frame;
	runtime->task.tid = walk->record.tid;
	runtime->task.is_in_runtime_code = walk->record.status == WALK_IN_RUNTIME;
	/* Each CPU has its own ring, and a sample that was lost may have held anything. */
	runtime->salt = (*lost * MIXING_CONSTANT + walk->cpu) * MIXING_CONSTANT +
			(bpf_ktime_get_ns() >> SALT_LIFETIME_BITS);
	/* Haskell's needs no settings: the registers show whether it is running. */
	if (runtime->task.is_in_runtime_code || !find_runtime_settings(runtime))
		runtime->settings.kind = RUNTIME_HASKELL;
	walk_runtime_stack(runtime, settings.max_depth);
	if (runtime->task.needs_all_registers) {
		walk->record.status = WALK_NEEDS_ALL_REGISTERS;
		walk->stack.top = walk->frame.sp;
	}
	if (is_handed_over(walk))
		hand_over(walk, runtime->task.saved, runtime->task.program + walk->record.pid);
	send_other_stack(walk, runtime->task.start_code, runtime->task.end_code);
	send_sample(walk);
	return 0;
}
