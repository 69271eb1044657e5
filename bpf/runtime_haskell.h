/*
 * GHC's runtime. Haskell code keeps its frames in chunks on the heap and not on the C stack, so the
 * native walk ends at the first address in Haskell code, and this goes on from there. It needs no
 * symbol and no version: each structure is known by its closure type or by a pointer back to it.
 */
#pragma once

#include "bpf/haskell_frames.h"
#include "bpf/runtime.h"

/* The machine registers that hold GHC's own, as positions among the saved ones. */
enum {
#ifdef ARCH_X86_64
	SAVED_HASKELL_BASE = 2,
	SAVED_HASKELL_SP = SAVED_FP,
	SAVED_HASKELL_SP_LIMIT = 0,
#else
	SAVED_HASKELL_BASE = 19,
	SAVED_HASKELL_SP = 20,
	SAVED_HASKELL_SP_LIMIT = 28,
#endif
};

/* Offsets in the runtime's structures. */
enum {
	CAPABILITY_BASE = 24,
	CAPABILITY_TSO = 896,
	CAPABILITY_NUMBER = 944,
	INCALL_SUSPENDED_TSO = 8,
	INCALL_SUSPENDED_CAPABILITY = 16,
	INCALL_TASK = 40,
	INCALL_OUTER = 48,
	THREADED_TASK_INCALL = 112, /* Or a few words on: locks come first, and vary in size. */
	TSO_CHUNK = 24,
	TSO_ID = 48, /* These three are a word further on from 9.8 or 9.10. */
	TSO_CAPABILITY = 72,
	TSO_LABEL = 88,
	CHUNK_SIZE = 8,
	CHUNK_SAVED_SP = 16,
	CHUNK_SLOTS = 24,
	CHUNK_SP_LIMIT = 192,
	ARRAY_SIZE_FIELD = 8,
	ARRAY_BYTES = 16,
	PROFILING_HEADER_SIZE = 16,
};

enum {
	RESERVED_C_STACK = 16 << 10, /* Between Haskell code's sp and the scheduler's frame. */
	SCHEDULER_FRAME_WORDS = 96,
	TASK_INCALL_PLACES = 5,
	KNOWN_HEADERS = 4, /* The types that are asked for all differ modulo this. */
	MOST_BYTES_LEFT_TO_USER = 128 << 10,
};

struct haskell_memory {
	struct stack window;
};

struct haskell_walk {
	/* Kept between samples, since an info table is gone from memory after a fork or reclaim. */
	__u64 known_headers[KNOWN_HEADERS];
	__u64 program;
	__u64 tso;
	__u64 capability;
	__u64 chunk;
	__u64 task_capability;
	__u64 incall;
	__u64 bytes_left;
	__u32 is_profiling_build;
	__u32 is_in_safe_call;
	struct haskell_chunk place;
	struct haskell_frame frame;
	struct haskell_memory memory;
};

_Static_assert(sizeof(struct haskell_walk) <= RUNTIME_STATE_SIZE, "it must fit");

RUNTIME_INLINE struct haskell_walk *haskell_walk_of(struct runtime_walk *runtime)
{
	return (struct haskell_walk *)(void *)runtime->state;
}

RUNTIME_INLINE bool haskell_stack_word(struct haskell_memory *memory, __u64 address, __u64 *word)
{
	return stack_read(&memory->window, address, word);
}

RUNTIME_INLINE enum finding haskell_constant(struct haskell_memory *memory, __u64 info_pointer,
					     __s64 offset, void *to, __u32 size)
{
	if (!could_be_address(info_pointer))
		return FOUND_NOTHING;
	return read_target(to, size, info_pointer + offset) ? FOUND : FOUND_UNREADABLE;
}

/* A file that has yet to be opened has no region, so only user space can say no. */
RUNTIME_INLINE enum finding haskell_code_at(struct haskell_memory *memory, __u64 address)
{
	return is_known_code(address) ? FOUND : FOUND_UNREADABLE;
}

/* The object if it has that type, else 0. A collector on another CPU may just have moved it. */
RUNTIME_FUNCTION __u64 haskell_object(struct haskell_walk *haskell, __u64 address, __u32 type)
{
	__u64 header = could_be_address(address) ? target_pointer(address) : 0;

	if (header & 1) {
		address = header - 1;
		header = target_pointer(address);
	}
	if (!haskell || !could_be_address(header))
		return 0;

	__u64 *known = &haskell->known_headers[opaque(type) % KNOWN_HEADERS];
	__u64 tag = (header + type) ^ haskell->program;

	if (*known != tag && (__u32)target_pointer(header - 8) != type)
		return 0;
	*known = tag;
	return address;
}

/* Goes to the place that the chunk itself records, which is out of date while its thread runs. */
RUNTIME_FUNCTION int haskell_enter_chunk(struct haskell_walk *haskell, __u64 address)
{
	__u64 chunk = haskell_object(haskell, address, TYPE_STACK);

	if (!haskell || !chunk)
		return false;
	haskell->chunk = chunk;
	haskell->place = (struct haskell_chunk){
		.at = target_pointer(chunk + CHUNK_SAVED_SP),
		.end = chunk + CHUNK_SLOTS + (__u64)(__u32)target_pointer(chunk + CHUNK_SIZE) * 8,
		.start = START_EXACT,
	};
	return true;
}

RUNTIME_FUNCTION int haskell_enter_thread(struct haskell_walk *haskell, __u64 tso_field,
					  __u64 capability)
{
	__u64 tso = could_be_address(tso_field) ? target_pointer(tso_field) : 0;

	if (!haskell)
		return false;
	haskell->tso = tso = haskell_object(haskell, tso, TYPE_TSO);
	haskell->capability = capability;
	if (!tso)
		return false;
	if (haskell_enter_chunk(haskell, target_pointer(tso + TSO_CHUNK)))
		return true;
	if (haskell_object(haskell, target_pointer(tso + TSO_CHUNK + PROFILING_HEADER_SIZE),
			   TYPE_STACK))
		haskell->is_profiling_build = true;
	return false;
}

RUNTIME_INLINE bool enter_running_thread(struct haskell_walk *haskell, __u64 capability)
{
	return haskell_enter_thread(haskell, capability + CAPABILITY_TSO, capability);
}

RUNTIME_INLINE bool enter_suspended_thread(struct haskell_walk *haskell, __u64 incall)
{
	haskell->is_in_safe_call =
		incall &&
		haskell_enter_thread(haskell, incall + INCALL_SUSPENDED_TSO,
				     target_pointer(incall + INCALL_SUSPENDED_CAPABILITY));
	return haskell->is_in_safe_call;
}

/* False if the thread's stack is not at `sp`: then the thread is not the one that was sampled. */
RUNTIME_INLINE bool start_near(struct haskell_walk *haskell, __u64 sp)
{
	haskell->place.at = sp;
	haskell->place.start = START_NEARBY;
	return sp % 8 == 0 && sp >= haskell->chunk + CHUNK_SLOTS && sp < haskell->place.end;
}

RUNTIME_INLINE bool start_from_recovered_sp(struct haskell_walk *haskell)
{
	haskell->place.at = haskell->chunk + CHUNK_SLOTS;
	haskell->place.start = START_FROM_SP;
	return true;
}

/* A Task stands for an OS thread. Its InCall, the call that entered Haskell, points back at it. */
static long try_word_as_task(__u64 index, struct runtime_context *context)
{
	struct haskell_walk *haskell = haskell_walk_of(context->runtime);
	__u64 task = 0;

	if (!stack_read(&haskell->memory.window,
			context->runtime->task.frame.sp + RESERVED_C_STACK + index * 8, &task))
		return 1;
	if (task % 8 || !could_be_address(task))
		return 0;

	bool is_threaded = is_own_thread(context->runtime, target_pointer(task));
	__u64 field = task + (is_threaded ? THREADED_TASK_INCALL : 8);

	for (int i = 0; i < (is_threaded ? TASK_INCALL_PLACES : 1); i++, field += 8) {
		__u64 incall = target_pointer(field);

		if (could_be_address(incall) && target_pointer(incall + INCALL_TASK) == task) {
			haskell->incall = incall;
			haskell->task_capability = target_pointer(field - 8);
			return 1;
		}
	}
	return 0;
}

/* Finds the Haskell thread whose code the native walk ended in, or would end in. */
RUNTIME_FUNCTION int haskell_find_thread(struct runtime_walk *runtime)
{
	if (!runtime)
		return false;

	struct runtime_context context = { .runtime = runtime };
	struct haskell_walk *haskell = haskell_walk_of(runtime);
	const __u64 *saved = runtime->task.saved;
	bool is_in_haskell = runtime->task.is_in_runtime_code;
#ifdef ARCH_X86_64
	bool knows_sp = is_in_haskell;
	__u64 sp = is_in_haskell ? runtime->task.frame.fp : saved[SAVED_HASKELL_SP];
#else
	bool knows_sp = is_in_haskell && runtime->task.frame.pc == saved[SAVED_PC];
	__u64 sp = saved[SAVED_HASKELL_SP];
#endif

	if (enter_running_thread(haskell, saved[SAVED_HASKELL_BASE] - CAPABILITY_BASE)) {
		/* C code that has left the other two registers alone has left Sp alone too. */
		if ((knows_sp ||
		     saved[SAVED_HASKELL_SP_LIMIT] == haskell->chunk + CHUNK_SP_LIMIT) &&
		    start_near(haskell, sp))
			return true;
		if (!is_in_haskell)
			return start_from_recovered_sp(haskell);
	}
	if (!is_in_haskell)
		return false;

	/* C code has the registers. The scheduler, which called the Haskell code, has the Task. */
	repeat(SCHEDULER_FRAME_WORDS, try_word_as_task, &context);
	if (!haskell->incall)
		return false;
	if (enter_suspended_thread(haskell, haskell->incall))
		return true;
	if (enter_running_thread(haskell, haskell->task_capability) &&
	    (knows_sp ? start_near(haskell, sp) : start_from_recovered_sp(haskell)))
		return true;
	/* On the way into or out of a callback, the call that made it is the one that is seen. */
	return enter_suspended_thread(haskell, target_pointer(haskell->incall + INCALL_OUTER));
}

RUNTIME_INLINE void send_haskell_thread(struct runtime_walk *runtime)
{
	struct haskell_walk *haskell = haskell_walk_of(runtime);
	struct haskell_thread *thread = (struct haskell_thread *)(void *)runtime->words;
	__u64 fields = haskell->tso;

	if (target_pointer(fields + TSO_CAPABILITY) != haskell->capability)
		fields += 8;

	bool is_known = fields == haskell->tso ||
			target_pointer(fields + TSO_CAPABILITY) == haskell->capability;
	/* Before 9.6 that field holds something else, which is never a byte array. */
	__u64 label = haskell_object(haskell, target_pointer(fields + TSO_LABEL), TYPE_ARR_WORDS);
	__u64 size = opaque(label ? target_pointer(label + ARRAY_SIZE_FIELD) : 0);

	if (size > sizeof(thread->label))
		size = sizeof(thread->label);
	thread->id = is_known ? target_pointer(fields + TSO_ID) : 0;
	thread->capability = target_pointer(haskell->capability + CAPABILITY_NUMBER);
	thread->is_in_safe_call = haskell->is_in_safe_call;
	thread->label_size = size;
	read_target(thread->label, size, label + ARRAY_BYTES);
	send_part(runtime, HASKELL_THREAD, offsetof(struct haskell_thread, label) + size);
}

RUNTIME_INLINE bool enter_next_chunk(struct haskell_walk *haskell)
{
	return haskell_enter_chunk(haskell, target_pointer(haskell->place.end - 8));
}

/* The next chunk is known without a walk: the last word of this one points at it. */
RUNTIME_FUNCTION int haskell_leave_chunk_to_user(struct runtime_walk *runtime)
{
	if (!runtime)
		return WALK_UNREADABLE;

	struct haskell_walk *haskell = haskell_walk_of(runtime);
	__u64 size = haskell->place.end - haskell->place.at;

	if (size > haskell->bytes_left)
		return WALK_UNREADABLE;
	haskell->bytes_left -= size;
	send_frames(runtime);
	*(struct haskell_chunk *)(void *)runtime->words = haskell->place;
	send_part(runtime, HASKELL_CHUNK, sizeof(haskell->place));
	send_copy(runtime, HASKELL_CHUNK_BYTES, haskell->place.at, size);
	return enter_next_chunk(haskell) ? WALK_GOES_ON : WALK_WHOLE;
}

/* One scratch word, one frame, or the rest of a chunk. */
RUNTIME_FUNCTION int haskell_step(struct runtime_walk *runtime, __u64 index)
{
	if (!runtime)
		return WALK_BAD_FRAME;

	struct haskell_walk *haskell = haskell_walk_of(runtime);
	struct haskell_chunk *place = &haskell->place;
	struct haskell_frame *frame = &haskell->frame;
	int finding = FOUND_UNREADABLE;

	if (place->start == START_EXACT)
		finding = haskell_frame_at(&haskell->memory, place->at, place->end, frame);
	else if (place->start == START_NEARBY)
		finding = haskell_stack_starts(&haskell->memory, place->at, place->end);
	if (finding == FOUND_UNREADABLE)
		return haskell_leave_chunk_to_user(runtime);
	if (place->start == START_NEARBY) {
		if (finding == FOUND)
			place->start = START_EXACT;
		else
			place->at += 8;
		return index < MOST_SCRATCH_WORDS ? WALK_GOES_ON : WALK_BAD_FRAME;
	}
	if (finding != FOUND)
		return WALK_BAD_FRAME;
	if (frame->table.type == TYPE_UNDERFLOW_FRAME)
		return enter_next_chunk(haskell) ? WALK_GOES_ON : WALK_BAD_FRAME;
	if (!runtime->depth_left--)
		return WALK_TOO_DEEP;
	push_runtime_word(runtime, frame->info_pointer);
	place->at = frame->next;
	if (frame->table.type == TYPE_RET_BCO)
		return WALK_UNKNOWN_RUNTIME;
	return frame->table.type == TYPE_STOP_FRAME ? WALK_WHOLE : WALK_GOES_ON;
}

static long take_haskell_step(__u64 index, struct runtime_context *context)
{
	context->runtime->record.status = haskell_step(context->runtime, index);
	return context->runtime->record.status != WALK_GOES_ON ? 1 : 0;
}

RUNTIME_INLINE enum walk_status walk_haskell(struct runtime_walk *runtime)
{
	struct runtime_context context = { .runtime = runtime };
	struct haskell_walk *haskell = haskell_walk_of(runtime);
	bool is_in_haskell = runtime->task.is_in_runtime_code;

	haskell->program = runtime->task.program;
	haskell->incall = 0;
	stack_forget(&haskell->memory.window);
	haskell->is_profiling_build = haskell->is_in_safe_call = false;
	if (!haskell_find_thread(runtime)) {
		if (haskell->is_profiling_build)
			return WALK_PROFILING_RUNTIME;
		if (haskell->incall) /* The thread is being switched in or out. */
			return WALK_BAD_FRAME;
		return is_in_haskell ? WALK_UNKNOWN_RUNTIME : WALK_GOES_ON;
	}
	runtime->task.needs_all_registers = haskell->place.start == START_FROM_SP && is_in_haskell;
	haskell->bytes_left = MOST_BYTES_LEFT_TO_USER;
	send_haskell_thread(runtime);
	/* Each chunk takes a step of its own, and holds at least one frame. */
	repeat(MOST_SCRATCH_WORDS + 2 * (runtime->depth_left + 1), take_haskell_step, &context);
	return runtime->record.status == WALK_GOES_ON ? WALK_TOO_DEEP : runtime->record.status;
}
