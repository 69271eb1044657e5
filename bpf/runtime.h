/*
 * What the walker of each language runtime works with. Walkers are compiled for BPF and, for the
 * threads that are still waiting when a recording ends, for the host. The file that includes this
 * supplies `struct stack`, a window on the target's memory, and what is declared first here.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/abi.h"

#define RUNTIME_INLINE static inline __attribute__((always_inline))
#ifdef __bpf__
#define RUNTIME_FUNCTION __attribute__((noinline)) /* Global, so verified once. */
typedef __u64 loose_word;
#else
#define RUNTIME_FUNCTION static
#define opaque(value) ((__u64)(value))
typedef __u64 loose_word __attribute__((aligned(1), may_alias));
#endif

enum {
	RUNTIME_STATE_SIZE = 6 << 10,
	RUNTIME_CACHE_SIZE = 136 << 10,
	RUNTIME_WORDS = 512,
	LOWEST_USER_ADDRESS = 1 << 16,
	USER_ADDRESS_BITS = 52,
};

struct runtime_walk {
	struct runtime_task task;
	struct runtime_settings settings;
	__u64 salt; /* It changes whenever user space may have missed or forgotten what was sent. */
	__u64 serial; /* It changes with each sample. */
	__u32 depth_left;
	__u32 count; /* Of `words`. */
	struct runtime_record record;
	__u64 words[RUNTIME_WORDS];
	__u64 state[RUNTIME_STATE_SIZE / 8]; /* Each runtime lays its own structure over this. */
};

struct runtime_context {
	struct runtime_walk *runtime;
	__u64 address; /* These three are for send_copy(). */
	__u64 end;
	__u32 part;
};

/* Gives zeroes on failure. */
static bool read_target(void *to, __u64 size, __u64 address);
static bool stack_read(struct stack *stack, __u64 address, __u64 *word);
static void stack_forget(struct stack *stack);
/* False also if the address may be in a file that has yet to be opened. */
static bool is_known_code(__u64 address);
/* Sends `record` and `size` bytes of `words`. */
static void send_record(struct runtime_walk *runtime, __u64 size);
/* RUNTIME_CACHE_SIZE bytes, which all CPUs and runtimes write without a lock; or NULL. */
static void *runtime_cache(void);
/* Calls `step` until it returns 1. */
static void repeat(__u32 most, long (*step)(__u64 index, struct runtime_context *context),
		   struct runtime_context *context);

/* A number that is plainly no address is not tried, as a failed read costs a page fault. */
RUNTIME_INLINE bool could_be_address(__u64 word)
{
	return word >= LOWEST_USER_ADDRESS && !(word >> USER_ADDRESS_BITS);
}

/* 0 if it cannot be read. */
RUNTIME_INLINE __u64 target_pointer(__u64 address)
{
	__u64 word;

	read_target(&word, sizeof(word), address);
	return word;
}

/* C libraries put a thread's pthread_t at its thread pointer or, on arm64, just below it. */
RUNTIME_INLINE bool is_own_thread(const struct runtime_walk *runtime, __u64 pthread)
{
	return runtime->task.thread_pointer - pthread < STACK_PAGE_SIZE;
}

/* Sends the first `size` bytes of `words`. */
RUNTIME_FUNCTION int send_part(struct runtime_walk *runtime, __u32 part, __u64 size)
{
	__u64 padded = opaque((size + 7) & ~7ULL);

	if (!runtime || padded > sizeof(runtime->words))
		return 0;
	runtime->record.part = part;
	runtime->record.size = size;
	send_record(runtime, padded);
	return 0;
}

RUNTIME_INLINE void send_frames(struct runtime_walk *runtime)
{
	send_part(runtime, PART_FRAMES, runtime->count * sizeof(__u64));
	runtime->count = 0;
}

RUNTIME_INLINE void push_runtime_word(struct runtime_walk *runtime, __u64 word)
{
	runtime->words[opaque(runtime->count++) % RUNTIME_WORDS] = word;
	if (runtime->count >= RUNTIME_WORDS)
		send_frames(runtime);
}

static long send_copied_piece(__u64 index, struct runtime_context *context)
{
	struct runtime_walk *runtime = context->runtime;
	__u64 address = context->address + index * sizeof(runtime->words);
	__u64 size = opaque(context->end - address);

	if (size > sizeof(runtime->words))
		size = sizeof(runtime->words);
	if (!read_target(runtime->words, size, address))
		return 1;
	send_part(runtime, context->part, size);
	return 0;
}

/* Sends the target's memory up to the first piece that cannot be read. `words` is overwritten. */
RUNTIME_FUNCTION int send_copy(struct runtime_walk *runtime, __u32 part, __u64 address, __u32 size)
{
	struct runtime_context context = { runtime, address, address + size, part };

	if (runtime)
		repeat((size + sizeof(runtime->words) - 1) / sizeof(runtime->words),
		       send_copied_piece, &context);
	return 0;
}
