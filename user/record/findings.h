/* What a recording has to say about its own quality. */
#pragma once

#include <stdatomic.h>

#include "user/base/interner.h"
#include "user/capture/outbox.h"

struct cut_count {
	enum walk_status reason;
	const char *place; /* The file to blame, or the like; may be empty. */
	uint64_t count;
	uint64_t weight;
};

struct note_subjects {
	struct interner paths;
	bool has_more;
};

/* All zeroes is no findings. The atomic counts may be read while the recording runs. */
struct findings {
	atomic_uint_least64_t samples;
	atomic_uint_least64_t lost[LOSS_REASON_COUNT];
	uint64_t weight; /* Shares are of this: nanoseconds of waiting, or else samples. */
	uint64_t cut_weight;
	VEC(struct cut_count) cuts;
	struct interner cut_keys;
	struct interner notes;
	VEC(struct note_subjects) subjects; /* For each note. */
};

void findings_deinit(struct findings *findings);

void findings_add_cut(struct findings *findings, enum walk_status reason, const char *place,
		      uint64_t weight);
/* Notes about files are grouped by their text. */
void findings_add_file_note(struct findings *findings, const char *path, const char *text);
/* A note that is given again is kept once. */
PRINTF_LIKE(2) void findings_add_note(struct findings *findings, const char *format, ...);

/* The word for it in a recording. */
const char *loss_reason_name(enum loss_reason reason);

/* The status line. It is left out if the terminal is not taking output. */
void findings_show_progress(const struct findings *findings, uint64_t elapsed_ns);

/* Prints the share of whole stacks, what was cut and lost and why, and the notes. */
void findings_print(struct findings *findings, FILE *out);
