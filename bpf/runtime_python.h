/*
 * CPython. The thread's state is found in the interpreter's list, and its frames are followed from
 * there. Names are copied here as well, while the frames keep them alive, so user space never
 * reads the process, and it may exit or reuse its memory at once.
 */
#pragma once

#include "bpf/python_layout.h"
#include "bpf/runtime.h"

enum {
	DESCRIBED_CODE_BITS = 14,
	KNOWN_PYTHON_THREADS = 1024,
	MOST_PYTHON_THREADS = 16 << 10,
	RECENT_CODES = 16,
	LONGEST_PYTHON_TEXT = 1024,
	LONGEST_LINE_TABLE = 128 << 10,
	HASHED_LINE_TABLE = 256,
	HASH_BLOCK_WORDS = 4,
	CODE_COPIES_ENTRIES = 8,
	STACK_REFERENCE_TAGS = 3,
};

/* An entry of either is one word, and is checked before it is believed. */
struct python_caches {
	__u64 described[1 << DESCRIBED_CODE_BITS];
	__u64 thread_states[KNOWN_PYTHON_THREADS];
};

_Static_assert(sizeof(struct python_caches) <= RUNTIME_CACHE_SIZE, "it must fit");

struct python_bytes {
	__u64 address;
	__u32 size;
	__u32 width; /* Of a character; 0 if the bytes cannot be had. */
};

struct python_walk {
	__u64 interpreter; /* The next to search. */
	__u64 first_interpreter;
	__u64 thread;
	__u64 frame;
	__u64 code_type;
	__u64 hash; /* Of the code in hand. */
	struct {
		__u64 address;
		__u64 serial; /* Only within one sample is an address the same code. */
		__u64 hash;
	} recent[RECENT_CODES];
	struct python_bytes name;
	struct python_bytes file;
	struct python_bytes lines;
	__u8 frame_fields[PYTHON_OBJECT_SIZE + 8];
	__u8 code_fields[PYTHON_OBJECT_SIZE + 8];
	__u8 string_fields[PYTHON_OBJECT_SIZE + 8];
	__u64 hashed[LONGEST_PYTHON_TEXT / 8 + HASH_BLOCK_WORDS];
};

_Static_assert(sizeof(struct python_walk) <= RUNTIME_STATE_SIZE, "it must fit");

RUNTIME_INLINE struct python_walk *python_walk_of(struct runtime_walk *runtime)
{
	return (struct python_walk *)(void *)runtime->state;
}

RUNTIME_INLINE const struct python_settings *python_settings_of(struct runtime_walk *runtime)
{
	return (const void *)runtime->settings.words;
}

RUNTIME_INLINE bool read_fields(__u8 *fields, __u64 size, __u64 address)
{
	return read_target(fields, opaque(size) % PYTHON_OBJECT_SIZE, address);
}

RUNTIME_INLINE __u64 field(const __u8 *fields, __u64 offset)
{
	return *(const loose_word *)&fields[opaque(offset) % PYTHON_OBJECT_SIZE];
}

RUNTIME_INLINE __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * MIXING_CONSTANT;
	return hash ^ hash >> 32;
}

static long hash_block(__u64 index, struct runtime_context *context)
{
	struct python_walk *python = python_walk_of(context->runtime);
	const __u64 *block =
		&python->hashed[opaque(index * HASH_BLOCK_WORDS) % (LONGEST_PYTHON_TEXT / 8)];

	for (int i = 0; i < HASH_BLOCK_WORDS; i++)
		python->hash = mix(python->hash, block[i]);
	return 0;
}

/* Adds up to `most` of the bytes to the hash. Those that cannot be read count as none. */
RUNTIME_FUNCTION int python_hash_bytes(struct runtime_walk *runtime, struct python_bytes *bytes,
				       __u64 most)
{
	if (!runtime || !bytes)
		return 0;

	struct runtime_context context = { .runtime = runtime };
	struct python_walk *python = python_walk_of(runtime);
	__u64 size = opaque(bytes->size < most ? bytes->size : most);

	if (size > LONGEST_PYTHON_TEXT)
		return 0;

	loose_word *padding = (loose_word *)((__u8 *)python->hashed + size);

	for (int i = 0; i < HASH_BLOCK_WORDS; i++)
		padding[i] = 0;
	if (!read_target(python->hashed, size, bytes->address))
		bytes->size = bytes->width = 0;
	python->hash = mix(python->hash, (__u64)bytes->width << 32 | bytes->size);
	repeat((size + HASH_BLOCK_WORDS * 8 - 1) / (HASH_BLOCK_WORDS * 8), hash_block, &context);
	return 0;
}

/* Only an instance of a subclass of str is not compact, and that gives no text. */
RUNTIME_FUNCTION int python_hash_string(struct runtime_walk *runtime, __u64 string,
					struct python_bytes *text)
{
	if (!runtime || !text)
		return 0;

	const struct python_layout *layout = &python_settings_of(runtime)->layout;
	__u8 *fields = python_walk_of(runtime)->string_fields;

	read_fields(fields, layout->string_ascii_data, string);

	__u32 state = field(fields, layout->string_state) >> layout->string_kind_bit;
	__u64 is_compact = state >> 3 & 1;
	__u64 is_ascii = state >> 4 & 1;
	__u64 size = field(fields, layout->string_length) * (state & 7) * is_compact;

	text->address = string + layout->string_ascii_data +
			opaque(is_ascii ^ 1) * layout->string_wide_extra;
	text->size = size < LONGEST_PYTHON_TEXT ? size : LONGEST_PYTHON_TEXT;
	text->width = state & 7;
	return python_hash_bytes(runtime, text, LONGEST_PYTHON_TEXT);
}

RUNTIME_FUNCTION int python_describe_code(struct runtime_walk *runtime)
{
	if (!runtime)
		return 0;

	const struct python_settings *version = python_settings_of(runtime);
	struct python_walk *python = python_walk_of(runtime);

	send_frames(runtime);
	*(struct python_code *)(void *)runtime->words = (struct python_code){
		.hash = python->hash,
		.first_line = field(python->code_fields, version->layout.code_first_line),
		.lines_size = python->lines.size,
		.minor_version = version->minor_version,
		.has_lines = python->lines.width,
		.name_width = python->name.width,
		.file_width = python->file.width,
	};
	send_part(runtime, PYTHON_CODE, sizeof(struct python_code));
	send_copy(runtime, PYTHON_NAME, python->name.address, python->name.size);
	send_copy(runtime, PYTHON_FILE, python->file.address, python->file.size);
	send_copy(runtime, PYTHON_LINES, python->lines.address, python->lines.size);
	return 0;
}

/*
 * This is also what shows that the layout is right for the process. A program that embeds Python
 * may have a copy of the type, which is then known by its name.
 */
RUNTIME_INLINE bool is_code_object(struct python_walk *python, const struct python_layout *layout)
{
	__u64 type = field(python->code_fields, layout->object_type);
	__u64 name = 0;

	if (type == python->code_type)
		return true;
	read_target(&name, sizeof("code"), target_pointer(type + layout->type_name));
	python->code_type = type;
	return name == ('c' | 'o' << 8 | 'd' << 16 | 'e' << 24);
}

/* Makes sure that user space knows the code, and returns its hash; 0 if it is no code object. */
RUNTIME_FUNCTION __u64 python_hash_code(struct runtime_walk *runtime, __u64 code)
{
	struct python_caches *caches = runtime_cache();

	if (!runtime || !caches)
		return 0;

	const struct python_layout *layout = &python_settings_of(runtime)->layout;
	struct python_walk *python = python_walk_of(runtime);
	const __u8 *fields = python->code_fields;

	if (!read_fields(python->code_fields, python_settings_of(runtime)->code_size, code) ||
	    !is_code_object(python, layout))
		return 0;

	__u64 lines = field(fields, layout->code_lines);
	__u64 size = target_pointer(lines + layout->bytes_size);

	python->lines.address = lines + layout->bytes_data;
	python->lines.width = size <= LONGEST_LINE_TABLE;
	python->lines.size = size * opaque(python->lines.width);
	python->hash = mix(python_settings_of(runtime)->minor_version,
			   field(fields, layout->code_first_line) << 32);
	/* The address of a long table stands in for the part of it that is not hashed. */
	if (size > HASHED_LINE_TABLE)
		python->hash = mix(python->hash, lines);
	python_hash_string(runtime, field(fields, layout->code_name), &python->name);
	python_hash_string(runtime, field(fields, layout->code_file), &python->file);
	python_hash_bytes(runtime, &python->lines, HASHED_LINE_TABLE);
	python->hash |= 1;

	__u64 tag = mix(python->hash, runtime->salt);
	__u64 *described = &caches->described[opaque(tag) >> (64 - DESCRIBED_CODE_BITS)];

	if (*described != tag)
		python_describe_code(runtime);
	*described = tag;
	return python->hash;
}

RUNTIME_FUNCTION int python_instruction(struct runtime_walk *runtime, __u64 code)
{
	if (!runtime)
		return 0;

	const struct python_settings *version = python_settings_of(runtime);
	const struct python_layout *layout = &version->layout;
	const __u8 *fields = python_walk_of(runtime)->frame_fields;
	__u64 instruction = field(fields, layout->frame_instruction);
	__u32 copy = field(fields, layout->frame_copy);

	if (version->minor_version <= 10)
		return instruction << (version->minor_version - 9);
	if (!layout->frame_copy || !copy)
		return instruction - code - layout->code_instructions;
	return instruction - target_pointer(target_pointer(code + layout->code_copies) +
					    CODE_COPIES_ENTRIES + copy * sizeof(__u64));
}

RUNTIME_FUNCTION int python_walk_frame(struct runtime_walk *runtime)
{
	if (!runtime)
		return WALK_BAD_FRAME;

	const struct python_settings *version = python_settings_of(runtime);
	const struct python_layout *layout = &version->layout;
	struct python_walk *python = python_walk_of(runtime);
	const __u8 *fields = python->frame_fields;

	if (!read_fields(python->frame_fields, version->frame_size, python->frame))
		return WALK_UNREADABLE;

	__u64 code = field(fields, layout->frame_code) & ~(__u64)STACK_REFERENCE_TAGS;
	__u64 is_entry = (__u8)field(fields, layout->frame_entry) >= layout->entry_owner;
	__u64 hash = 0;

	python->frame = field(fields, layout->frame_previous);
	if (!is_entry || version->minor_version < 12) {
		__typeof__(*python->recent) *recent =
			&python->recent[opaque(code * MIXING_CONSTANT >> 32) % RECENT_CODES];

		if (!runtime->depth_left--)
			return WALK_TOO_DEEP;
		if (recent->address != code || recent->serial != runtime->serial)
			recent->hash = python_hash_code(runtime, code);
		recent->address = code;
		recent->serial = runtime->serial;
		hash = recent->hash;
		if (!hash)
			return WALK_BAD_FRAME;
	}
	push_runtime_word(runtime, hash);
	push_runtime_word(runtime, is_entry << 32 | (__u32)python_instruction(runtime, code));
	return WALK_GOES_ON;
}

/* The innermost frame if this is the state of the sampled thread; otherwise 0. */
RUNTIME_FUNCTION __u64 python_own_frame(struct runtime_walk *runtime, __u64 thread)
{
	if (!runtime || !thread)
		return 0;

	const struct python_settings *version = python_settings_of(runtime);

	if (!is_own_thread(runtime, target_pointer(thread + version->layout.thread_id)))
		return 0;

	__u64 frame = target_pointer(thread + version->layout.thread_frame);

	if (version->minor_version == 11 || version->minor_version == 12)
		return target_pointer(frame + version->layout.holder_frame);
	return frame;
}

RUNTIME_INLINE __u64 *known_thread_state(struct runtime_walk *runtime, struct python_caches *caches)
{
	return &caches->thread_states[opaque(runtime->task.tid) % KNOWN_PYTHON_THREADS];
}

/* A thread has a state in each interpreter that it has entered, and the newest is listed first. */
RUNTIME_FUNCTION int python_search_threads(struct runtime_walk *runtime)
{
	struct python_caches *caches = runtime_cache();

	if (!runtime || !caches)
		return WALK_BAD_FRAME;

	const struct python_layout *layout = &python_settings_of(runtime)->layout;
	struct python_walk *python = python_walk_of(runtime);

	if (python->thread) {
		python->frame = python_own_frame(runtime, python->thread);
		if (python->frame)
			*known_thread_state(runtime, caches) = python->thread;
		python->thread =
			python->frame ? 0 : target_pointer(python->thread + layout->thread_next);
		return WALK_GOES_ON;
	}
	if (!python->interpreter)
		return WALK_WHOLE;

	__u64 next = target_pointer(python->interpreter + layout->interpreter_next);

	/* With one interpreter, the state that this thread had last time spares the search. */
	if (!next && python->interpreter == python->first_interpreter)
		python->frame = python_own_frame(runtime, *known_thread_state(runtime, caches));
	if (!python->frame)
		python->thread = target_pointer(python->interpreter + layout->interpreter_threads);
	python->interpreter = next;
	return WALK_GOES_ON;
}

static long take_python_step(__u64 index, struct runtime_context *context)
{
	struct runtime_walk *runtime = context->runtime;

	runtime->record.status = python_walk_of(runtime)->frame ? python_walk_frame(runtime)
								: python_search_threads(runtime);
	return runtime->record.status != WALK_GOES_ON ? 1 : 0;
}

RUNTIME_INLINE enum walk_status walk_python(struct runtime_walk *runtime)
{
	const struct python_settings *version = python_settings_of(runtime);
	struct runtime_context context = { .runtime = runtime };
	struct python_walk *python = python_walk_of(runtime);

	python->thread = python->frame = 0;
	python->code_type = runtime->settings.bias + version->code_type;
	python->interpreter = python->first_interpreter = target_pointer(
		runtime->settings.bias + version->runtime + version->layout.runtime_interpreters);
	repeat(MOST_PYTHON_THREADS + 2 * (runtime->depth_left + 1), take_python_step, &context);
	return runtime->record.status == WALK_GOES_ON ? WALK_BAD_FRAME : runtime->record.status;
}
