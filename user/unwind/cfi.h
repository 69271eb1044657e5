/* The entries of .eh_frame and .debug_frame: which code each describes, and with what program. */
#pragma once

#include "symbolize/image.h"

/* What several functions have in common: a CIE. */
struct cfi_common {
	struct cursor program;
	uint64_t code_factor;
	int64_t data_factor;
	uint64_t return_column;
	uint8_t address_encoding;
	bool has_augmentation;
	bool is_signal_frame;
};

/* One function: an FDE. */
struct cfi_function {
	uint64_t start;
	uint32_t size;
	uint32_t common;
	const uint8_t *program;
	uint32_t program_size;
	bool is_from_debug_frame;
};

struct cfi {
	VEC(struct cfi_common) commons;
	VEC(struct cfi_function) functions; /* In address order; none overlap. */
	byte_vec unpacked;
};

/* Skips whatever is malformed. The image must outlive the result. */
void cfi_read(struct cfi *cfi, const struct image *image, bool with_debug_frame);
void cfi_free(struct cfi *cfi);

/* For one pass through `functions`: gives back the memory of those before this one, now and then.
 */
void cfi_leave_behind(struct cfi *cfi, const struct cfi_function *function);

const struct cfi_function *cfi_find(const struct cfi *cfi, uint64_t address);
