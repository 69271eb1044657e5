/*
 * One file's DWARF: its sections and the list of its units.
 *
 * The reader is our own because libdw needs every section unpacked whole and never gives back what
 * it has read, and a large C++ program's DWARF is several times the memory that we may use. Here a
 * unit is read once from start to end into a small index, which can be dropped and made again.
 */
#pragma once

#include "symbolize/section.h"

enum dwarf_section {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_LINE,
	DWARF_STR,
	DWARF_LINE_STR,
	DWARF_STR_OFFSETS,
	DWARF_ADDR,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_SECTION_COUNT,
};

/* What the files that describe one image have in common. */
struct dwarf_context {
	struct origin *origin; /* To be told of what cannot be read. */
	/* Functions that the linker discarded keep their DWARF, at zero or outside the code. */
	uint64_t code_start;
	uint64_t code_end;
	size_t memory; /* For all names, of every image. */
	/*
	 * Entries and units can share lists and tables, so that reading them all would take
	 * quadratic time. Each file adds to `work_left` by its size, and each job counts its
	 * `work`.
	 */
	int64_t work;
	int64_t work_left;
	int64_t free_work;     /* Each job's: zstd may have to be unpacked from its start to reach a
				  unit. */
	bool is_out_of_memory; /* The job failed for that reason. */
	/* The job may leave out what is not between these addresses. */
	uint64_t window_start;
	uint64_t window_end;
};

static inline bool dwarf_is_code(const struct dwarf_context *context, uint64_t start, uint64_t end)
{
	return start > 1 && start >= context->code_start && start < end && end <= context->code_end;
}

/* Fails once the job, which holds `memory` bytes, has gone too far. */
int dwarf_check_limits(struct dwarf_context *context, size_t memory);

/* Where a string is, without its being read. Zero is no string. */
typedef uint64_t dwarf_string;

/* An offset into .debug_info, with this bit if it is the supplement's. Zero is no entry. */
typedef uint64_t dwarf_reference;
#define DWARF_IN_SUPPLEMENT (UINT64_C(1) << 63)

#define DWARF_NO_OFFSET UINT64_MAX

struct dwarf_format {
	uint8_t version;
	uint8_t address_size;
	uint8_t offset_size;
};

struct dwarf_unit {
	struct dwarf_file *file;
	uint64_t offset;
	uint64_t root_offset;
	uint64_t end;
	uint64_t id; /* Ties a split unit to its skeleton. */
	uint64_t base_address;
	/* Where its part of each section begins. */
	uint64_t bases[DWARF_SECTION_COUNT];
	dwarf_string directory;
	dwarf_string split_name;
	struct dwarf_unit *skeleton; /* Of a split unit: it has the addresses and the lines. */
	struct dwarf_unit *split;
	struct dwarf_index *index;
	struct dwarf_format format;
	uint8_t type;
	uint16_t language;
	bool has_sought_split;
	/* The cache's own: how reading each half of the index went, and how much it covers. */
	uint8_t scopes_outcome;
	uint8_t lines_outcome;
	uint8_t window_bits; /* If it is too large to index whole. */
};

struct dwarf_file {
	struct image *image;
	struct dwarf_context *context;
	struct dwarf_file *supplement; /* What dwz moved out of it. */
	struct section sections[DWARF_SECTION_COUNT];
	struct dwarf_abbreviations *abbreviations;
	VEC(struct dwarf_unit) units; /* In order. */
};

bool image_has_dwarf(const struct image *image);

/* The names of a split file's sections end in ".dwo". It has no units yet. */
struct dwarf_file *dwarf_file_create(struct image *image, struct dwarf_context *context,
				     bool is_split);
void dwarf_file_destroy(struct dwarf_file *file);
size_t dwarf_file_memory(const struct dwarf_file *file);

/* Reads the length with which a unit or a table begins, and ends the reader there. */
void dwarf_enter(struct section_reader *reader, struct dwarf_format *format);
/* Fills in what the header of the unit at `offset` says. */
int dwarf_unit_read_header(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset);
/* Adds the unit that follows the last, for its caller to complete. NULL on failure. */
struct dwarf_unit *dwarf_file_add_unit(struct dwarf_file *file);
bool dwarf_file_has_more_units(const struct dwarf_file *file);

/* The unit that holds an entry to which `from` refers, or NULL. */
struct dwarf_unit *dwarf_unit_of(struct dwarf_unit *from, dwarf_reference reference);

static inline uint64_t dwarf_read_number(struct cursor *in, size_t size)
{
	const void *bytes = cursor_take(in, size);
	uint64_t number = 0;

	if (bytes && size == sizeof(uint32_t))
		memcpy(&number, bytes, sizeof(uint32_t));
	else if (bytes && size <= sizeof(number))
		memcpy(&number, bytes, size);
	return le64toh(number);
}
