/* What the walker of each language runtime works with. */
#pragma once

#include "bpf/walk.h"

enum {
	RUNTIME_STATE_SIZE = 8 << 10,
	LOWEST_USER_ADDRESS = 1 << 16,
};

struct runtime_walk {
	struct runtime_settings settings;
	__u64 saved[SAVED_REGISTER_COUNT];
	__u64 program; /* program_identity() */
	__u64 thread_pointer;
	__u32 depth_left;
	__u32 count; /* Of `words`. */
	struct runtime_record record;
	__u64 words[PIECE_WORDS];
	__u64 state[RUNTIME_STATE_SIZE / 8]; /* Each runtime lays its own structure over this. */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct runtime_walk);
} runtime_walks SEC(".maps");

struct runtime_context {
	struct walk *walk;
	struct runtime_walk *runtime;
};

/* A number that is plainly no address is refused here, as a failed read costs a page fault. */
static __always_inline bool could_be_address(__u64 word)
{
	return word >= LOWEST_USER_ADDRESS && word <= settings.address_mask;
}

static __always_inline bool read_target(void *to, __u64 size, __u64 address)
{
	return !bpf_probe_read_user(to, size, (void *)address);
}

/* 0 if it cannot be read. */
static __always_inline __u64 target_pointer(__u64 address)
{
	__u64 word;

	read_target(&word, sizeof(word), address);
	return word;
}

/* C libraries put a thread's pthread_t at its thread pointer or, on arm64, just below it. */
static __always_inline bool is_own_thread(const struct runtime_walk *runtime, __u64 pthread)
{
	return runtime->thread_pointer - pthread < STACK_PAGE_SIZE;
}

/* Sends the first `size` bytes of `words`. */
__noinline int send_part(struct walk *walk, struct runtime_walk *runtime, __u32 part, __u64 size)
{
	if (!walk || !runtime || size > sizeof(runtime->words))
		return 0;
	runtime->record.part = part;
	send(walk, &runtime->record.header, RECORD_RUNTIME, sizeof(runtime->record) + size);
	return 0;
}

static __always_inline void send_frames(struct walk *walk, struct runtime_walk *runtime)
{
	send_part(walk, runtime, PART_FRAMES, runtime->count * sizeof(__u64));
	runtime->count = 0;
}

static __always_inline void push_runtime_word(struct walk *walk, struct runtime_walk *runtime,
					      __u64 word)
{
	runtime->words[opaque(runtime->count++) % PIECE_WORDS] = word;
	if (runtime->count >= PIECE_WORDS)
		send_frames(walk, runtime);
}

struct copy_context {
	struct runtime_context common;
	__u64 address;
	__u64 end;
	__u32 part;
};

static long send_copied_piece(__u64 index, struct copy_context *context)
{
	struct runtime_walk *runtime = context->common.runtime;
	__u64 address = context->address + index * sizeof(runtime->words);
	__u64 size = opaque(context->end - address);

	if (size > sizeof(runtime->words))
		size = sizeof(runtime->words);
	if (!read_target(runtime->words, size, address))
		return 1;
	send_part(context->common.walk, runtime, context->part, size);
	return 0;
}

/* Sends the target's memory up to the first byte that cannot be read. `words` is overwritten. */
__noinline int send_copy(struct walk *walk, struct runtime_walk *runtime, __u32 part, __u64 address,
			 __u32 size)
{
	struct copy_context context = { { walk, runtime }, address, address + size, part };

	if (walk && runtime)
		bpf_loop((size + sizeof(runtime->words) - 1) / sizeof(runtime->words),
			 send_copied_piece, &context, 0);
	return 0;
}
