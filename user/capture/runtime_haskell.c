/*
 * Puts a Haskell thread's frames under the native frames that it called, and the runtime's own work
 * under a root that says what it is. Where the kernel could not finish a chunk of the stack, it
 * sent the chunk, and the walk goes on here with the info tables in the files.
 */
#include <sys/param.h>

#include "bpf/haskell_frames.h"
#include "symbolize/ghc.h"
#include "user/capture/runtime.h"
#include "user/unwind/cfi_program.h"
#include "user/unwind/haskell_code.h"

#ifdef ARCH_X86_64
#define COLUMN_HASKELL_SP COLUMN_FP
#else
#define COLUMN_HASKELL_SP 20
#endif

struct haskell_memory {
	struct splice *splice;
	uint64_t address; /* Of the bytes of the chunk. */
	byte_vec bytes;
};

static bool haskell_stack_word(struct haskell_memory *memory, __u64 address, __u64 *word)
{
	struct cursor rest = cursor_from(cursor_over(memory->bytes.items, memory->bytes.count),
					 address - memory->address);

	*word = cursor_le64(&rest);
	return !rest.failed;
}

/* A large bitmap lies outside the code, so all is found by way of the frame's info pointer. */
static enum finding haskell_constant(struct haskell_memory *memory, __u64 info_pointer,
				     __s64 offset, void *to, __u32 size)
{
	struct raw_frame place;

	if (!memory->splice->place(memory->splice->context, info_pointer, &place))
		return FOUND_NOTHING;

	struct cursor rest = image_span_at(place.binary->image, place.address + offset).bytes;
	const void *bytes = cursor_take(&rest, size);

	if (!bytes)
		return FOUND_NOTHING;
	memcpy(to, bytes, size);
	return FOUND;
}

static enum finding haskell_code_at(struct haskell_memory *memory, __u64 address)
{
	struct raw_frame place;

	return memory->splice->place(memory->splice->context, address, &place) ? FOUND
									       : FOUND_NOTHING;
}

static void *recognise(struct binary *binary)
{
	if (!binary->table.sources.haskell)
		return NULL;

	struct rts_functions *functions = xcalloc(1, sizeof(*functions));

	rts_functions_find(binary->image, functions);
	return functions;
}

static bool is_likely(const char *path, const struct image *image, const char *first_line)
{
	return image && image_is_from_ghc(image);
}

static bool has_frame_in(const struct splice *splice, enum rts_role role)
{
	for (size_t i = 0; i < splice->native_count; i++) {
		const struct raw_frame *frame = &splice->native[i];
		const struct rts_functions *functions = runtime_facts(frame, &haskell_runtime);

		for (size_t k = 0; functions && k < functions->count; k++)
			if (functions->items[k].role == role &&
			    frame->address >= functions->items[k].start &&
			    frame->address < functions->items[k].end)
				return true;
	}
	return false;
}

static void add_root(struct splice *splice)
{
	if (has_frame_in(splice, RTS_COLLECTOR))
		vec_push(&splice->frames,
			 splice_name(splice, FRAME_MARKER, "[garbage collection]", ""));
	else if (has_frame_in(splice, RTS_SCHEDULER))
		vec_push(&splice->frames, splice_name(splice, FRAME_MARKER, "[scheduler]", ""));
}

static void take_thread(struct splice *splice, struct cursor bytes)
{
	struct haskell_thread thread = { 0 };
	struct raw_sample *sample = splice->sample;

	part_copy(bytes, &thread, sizeof(thread));
	sample->green_thread.id = thread.id;
	sample->green_thread.capability = thread.capability;
	sample->green_thread.label = splice->text.count;
	put_bytes(&splice->text, thread.label, MIN(thread.label_size, sizeof(thread.label)));
	put_byte(&splice->text, 0);
	/* A safe call pushes a frame for its caller, which the C stack then has a second time. */
	if (thread.is_in_safe_call && splice->frames.count > 1)
		splice->frames.count--;
}

static bool add_frame(struct splice *splice, uint64_t info_pointer)
{
	struct raw_frame frame;

	if (!splice->place(splice->context, info_pointer, &frame))
		return false;
	frame.kind = RAW_INFO_POINTER;
	vec_push(&splice->frames, frame);
	return true;
}

static enum walk_status add_frames(struct splice *splice, struct cursor words)
{
	while (cursor_left(&words))
		if (!add_frame(splice, cursor_le64(&words)))
			return WALK_NO_MAPPING;
	return WALK_GOES_ON;
}

static bool find_start(struct haskell_memory *memory, struct haskell_chunk *chunk)
{
	struct splice *splice = memory->splice;
	uint64_t sp = chunk->at;

	if (chunk->start == START_FROM_SP &&
	    (!splice->recover(splice->context, COLUMN_HASKELL_SP, &sp) || sp < chunk->at ||
	     sp >= chunk->end)) {
		splice->sample->green_thread.id = 0; /* It may be another CPU's by now. */
		return false;
	}
	for (size_t i = 0; i < MOST_SCRATCH_WORDS; i++) {
		chunk->at = sp + i * 8;
		if (chunk->start == START_EXACT ||
		    haskell_stack_starts(memory, chunk->at, chunk->end) == FOUND)
			return true;
	}
	return false;
}

/* WALK_GOES_ON if another chunk follows. */
static enum walk_status walk_chunk(struct haskell_memory *memory, struct haskell_chunk chunk)
{
	struct haskell_frame frame = { 0 };

	if (!find_start(memory, &chunk))
		return WALK_BAD_FRAME;
	for (;; chunk.at = frame.next) {
		if (haskell_frame_at(memory, chunk.at, chunk.end, &frame) != FOUND)
			return WALK_BAD_FRAME;
		if (frame.table.type == TYPE_UNDERFLOW_FRAME)
			return WALK_GOES_ON;
		add_frame(memory->splice, frame.info_pointer);
		if (frame.table.type == TYPE_RET_BCO)
			return WALK_UNKNOWN_RUNTIME;
		if (frame.table.type == TYPE_STOP_FRAME)
			return WALK_WHOLE;
	}
}

static enum walk_status add_chunk(struct splice *splice, const struct runtime_part *part)
{
	struct haskell_chunk chunk = { 0 };

	part_copy(part->bytes, &chunk, sizeof(chunk));

	struct haskell_memory memory = { splice, .address = chunk.at };

	while (++part <= vec_last(&splice->parts) && part->type == HASKELL_CHUNK_BYTES)
		put_bytes(&memory.bytes, part->bytes.at, cursor_left(&part->bytes));

	enum walk_status status = walk_chunk(&memory, chunk);

	vec_free(&memory.bytes);
	return status;
}

static enum walk_status add_thread(struct splice *splice)
{
	enum walk_status status = WALK_GOES_ON;
	bool awaits_chunk = false;

	vec_for_each(part, &splice->parts) {
		if (part->type == HASKELL_THREAD) {
			take_thread(splice, part->bytes);
		} else if (part->type == HASKELL_CHUNK) {
			status = add_chunk(splice, part);
			awaits_chunk = true;
		} else if (part->type == PART_FRAMES && cursor_left(&part->bytes)) {
			status = add_frames(splice, part->bytes);
			awaits_chunk = false;
		}
		if (status != WALK_GOES_ON)
			return status;
	}
	if (!splice->parts.count)
		return WALK_IN_RUNTIME;
	return awaits_chunk && splice->runtime_status == WALK_WHOLE ? WALK_BAD_FRAME
								    : splice->runtime_status;
}

static void splice_haskell(void **state, struct splice *splice)
{
	vec_append(&splice->frames, splice->native, splice->native_count);
	if (splice->sample->status == WALK_IN_RUNTIME)
		splice->sample->status = add_thread(splice);
	else
		add_root(splice);
}

const struct runtime haskell_runtime = {
	.kind = RUNTIME_HASKELL,
	.recognise = recognise,
	.is_likely = is_likely,
	.splice = splice_haskell,
};
