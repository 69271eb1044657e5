/*
 * libdw is never given a file. It gets the few sections that names need, already unpacked, which
 * spares the time and memory of the others, works with any compression, and leaves it no path to
 * follow: the sections that name other files are withheld, and we open those files ourselves.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/image.h"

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

/* All zeroes is the empty set. */
struct dwarf_sections {
	struct cursor bytes[DWARF_SECTION_COUNT];
	bool is_split; /* The names end in ".dwo". */
	struct image *image;
	byte_vec unpacked[DWARF_SECTION_COUNT];
	void *elf_headers;
	Elf *elf;
	Dwarf *dwarf;
};

/* The length with which a unit or a table begins, in DWARF's 32-bit or 64-bit form. */
static inline uint64_t dwarf_read_length(struct cursor *in)
{
	uint32_t length = cursor_le32(in);

	return length == UINT32_MAX ? cursor_le64(in) : length;
}

bool image_has_dwarf(const struct image *image);

/* Fills `bytes` and keeps a reference to the image. */
int dwarf_sections_read(struct dwarf_sections *sections, struct image *image, bool is_split);
/* Sets `dwarf` to libdw's view of `bytes`. */
int dwarf_sections_begin(struct dwarf_sections *sections);
void dwarf_sections_free(struct dwarf_sections *sections);
size_t dwarf_sections_memory(const struct dwarf_sections *sections);
