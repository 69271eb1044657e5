/*
 * An ELF file mapped into memory. Nothing in it is trusted, and a file that shrinks under the
 * mapping reads as zeroes. Images are counted references; all functions are thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "user/base/cursor.h"
#include "user/base/vec.h"

/* Room for the longest build id in hex, with its NUL. */
#define BUILD_ID_SIZE 129

struct image;

/* Some of an image's bytes, and the virtual address that the file gives to the first. */
struct image_span {
	struct cursor bytes;
	uint64_t address;
};

struct section_header {
	const char *name;
	uint32_t type;
	uint32_t link;
	uint64_t flags;
	uint64_t address;
	uint64_t size;
	uint64_t entry_size;
	struct cursor bytes; /* Empty if the file does not hold them all. */
};

struct segment_header {
	uint32_t type;
	uint32_t flags;
	uint64_t offset;
	uint64_t address;
	uint64_t memory_size;
	uint64_t alignment;
	struct cursor bytes; /* As many as the file holds. */
};

/* Maps the file; the caller keeps `fd` and may close it. NULL if it is not ELF. */
struct image *image_open(int fd);
/* Copies the bytes: for the vDSO and for files inside other files. */
struct image *image_from_memory(const void *bytes, size_t size);
struct image *image_ref(struct image *image);
void image_unref(struct image *image);

/* True once the file has been rewritten or cut in place; nothing read from it is then right. */
bool image_is_damaged(const struct image *image);
void image_mark_damaged(struct image *image);

struct cursor image_bytes(const struct image *image);
/* EM_X86_64 and the like. For a 32-bit file, the program headers and sections work too. */
unsigned int image_machine(const struct image *image);
bool image_is_64_bit(const struct image *image);
uint64_t image_entry(const struct image *image);
/* Lower-case hex, or "". */
const char *image_build_id(const struct image *image);

/* The executable segments as one span of virtual addresses, and its offset in the file. */
void image_code_extent(const struct image *image, uint64_t *start, uint64_t *end, uint64_t *offset);
/*
 * For an executable mapping of `size` bytes from file offset `offset`: the virtual address that
 * its first byte has in the file. Segments may share pages, as lld and mold lay them out.
 */
bool image_address_of_mapping(const struct image *image, uint64_t offset, uint64_t size,
			      uint64_t *address);

/* Each returns false past the last header. */
bool image_section_header(const struct image *image, size_t index, struct section_header *header);
bool image_segment_header(const struct image *image, size_t index, struct segment_header *header);
/* The last of that name: in a .dwo, gcc puts each type unit in a .debug_info.dwo before it. */
bool image_find_section(const struct image *image, const char *name, struct section_header *header);
/* Reads an address or a size, which is as wide as the file's class. */
uint64_t image_read_word(const struct image *image, struct cursor *cursor);
/* The value of an entry of the dynamic segment, or 0. */
uint64_t image_dynamic_value(const struct image *image, uint64_t tag);

/* Each gives an empty span if the file has no such thing. */
struct image_span image_section(const struct image *image, const char *name);
struct image_span image_segment(const struct image *image, uint32_t type);
/* From `address` to the end of the loaded segment that holds it. */
struct image_span image_span_at(const struct image *image, uint64_t address);

/*
 * A section that may be compressed; if so its bytes are put in `storage`, the caller's to free.
 * The cursor has failed if they cannot be unpacked, and error_message() says why.
 */
struct cursor image_unpacked_section(const struct image *image, const char *name,
				     byte_vec *storage);
