/*
 * What a language runtime supplies in user space, and what it is given. A runtime is one file
 * here and one in bpf/, each with its line in runtimes.c and in bpf/runtimes.h.
 */
#pragma once

#include "user/base/cursor.h"
#include "user/capture/outbox.h"
#include "user/model/catalog.h"

/* The payload of one RUNTIME record. */
struct runtime_part {
	uint32_t type; /* PART_FRAMES, or one of the runtime's own. */
	struct cursor bytes;
};

typedef VEC(struct raw_frame) raw_frame_vec;

/* One sample, while a runtime puts its frames among the native ones. */
struct splice {
	bool shows_interpreter;
	const struct raw_frame *native; /* The user frames, leaf first. */
	size_t native_count;
	VEC(struct runtime_part) parts; /* Empty if the kernel did not walk this runtime's stack. */
	enum walk_status runtime_status;

	/* False if no file is mapped at the address. */
	bool (*place)(void *context, uint64_t address, struct raw_frame *frame);
	/* A register, by its DWARF number, where the native walk ended. Only after a hand-over. */
	bool (*recover)(void *context, unsigned int column, uint64_t *value);
	struct root *(*root)(void *context);
	void *context;

	/* The results. The sample's status is the native walk's at first. */
	struct raw_sample *sample;
	raw_frame_vec frames;
	byte_vec text;
};

/* A frame with the offset of a name and file, for RAW_NAMED frames of this sample. */
struct raw_frame splice_name(struct splice *splice, enum frame_kind kind, const char *name,
			     const char *file);

struct runtime {
	enum runtime_kind kind;
	/*
	 * NULL unless the binary is this runtime's; else what `splice` wants to know of it, in one
	 * allocation. Either way it may set `binary->note`.
	 */
	void *(*recognise)(struct binary *binary);
	/* Whether a command may well use it. `image` is NULL for a script, whose first line is
	 * given. */
	bool (*is_likely)(const char *path, const struct image *image, const char *first_line);
	/* NULL, or whether a function is hidden where it is inlined. The naming thread calls it. */
	bool (*hides_inlined)(const char *name);
	/* Fills in `words`. NULL if the kernel's side needs no settings. */
	void (*configure)(const struct binary *binary, struct runtime_settings *settings);
	/* `*state` is NULL at first, and is kept for the whole recording. */
	void (*splice)(void **state, struct splice *splice);
	void (*destroy_state)(void *state);
};

extern const struct runtime haskell_runtime;
extern const struct runtime python_runtime;

/* What `recognise` gave for the frame's binary, or NULL if that is not this runtime's. */
static inline const void *runtime_facts(const struct raw_frame *frame,
					const struct runtime *runtime)
{
	return frame->binary && frame->binary->runtime == runtime ? frame->binary->runtime_facts
								  : NULL;
}

/* Fills as much of a structure as the part has bytes for. */
static inline void part_copy(struct cursor bytes, void *to, size_t size)
{
	if (cursor_left(&bytes))
		memcpy(to, bytes.at, cursor_left(&bytes) < size ? cursor_left(&bytes) : size);
}
