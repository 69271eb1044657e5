#include "symbolize/image.h"

#include <elf.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "symbolize/guarded_map.h"
#include "symbolize/text.h"

enum {
	MAX_SEGMENTS = 256,
	MAX_NOTE_BYTES = 1 << 16,
	MAX_DYNAMIC_ENTRIES = 1 << 14,
};

struct image {
	atomic_uint references;
	atomic_bool damaged;
	bool is_64_bit;
	uint16_t machine;
	uint64_t entry;
	struct guarded_map *map;
	void *copy;
	struct cursor bytes;
	struct cursor segment_table;
	struct cursor section_table;
	uint16_t section_names_index;
	char build_id[BUILD_ID_SIZE];
};

uint64_t image_read_word(const struct image *image, struct cursor *cursor)
{
	return image->is_64_bit ? cursor_le64(cursor) : cursor_le32(cursor);
}

static struct cursor file_range(const struct image *image, uint64_t offset, uint64_t size)
{
	struct cursor rest = cursor_from(image->bytes, offset);
	struct cursor range = cursor_split(&rest, size);

	range.failed = false;
	return range;
}

static size_t segment_header_size(const struct image *image)
{
	return image->is_64_bit ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

static size_t section_header_size(const struct image *image)
{
	return image->is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

bool image_segment_header(const struct image *image, size_t index, struct segment_header *header)
{
	struct cursor in = cursor_from(image->segment_table, index * segment_header_size(image));

	header->type = cursor_le32(&in);
	if (image->is_64_bit)
		header->flags = cursor_le32(&in);
	header->offset = image_read_word(image, &in);
	header->address = image_read_word(image, &in);
	image_read_word(image, &in); /* Physical address. */

	uint64_t file_size = image_read_word(image, &in);
	struct cursor rest = cursor_from(image->bytes, header->offset);

	header->memory_size = image_read_word(image, &in);
	if (!image->is_64_bit)
		header->flags = cursor_le32(&in);
	header->alignment = image_read_word(image, &in);
	header->bytes = file_range(image, header->offset, MIN(file_size, cursor_left(&rest)));
	return !in.failed;
}

static bool read_section(const struct image *image, size_t index, struct section_header *header,
			 uint32_t *name_offset)
{
	struct cursor in = cursor_from(image->section_table, index * section_header_size(image));

	*name_offset = cursor_le32(&in);
	header->type = cursor_le32(&in);
	header->flags = image_read_word(image, &in);
	header->address = image_read_word(image, &in);

	uint64_t offset = image_read_word(image, &in);

	header->size = image_read_word(image, &in);
	header->link = cursor_le32(&in);
	cursor_le32(&in);	     /* Info. */
	image_read_word(image, &in); /* Alignment. */
	header->entry_size = image_read_word(image, &in);
	header->bytes = file_range(image, offset, header->type == SHT_NOBITS ? 0 : header->size);
	return !in.failed;
}

bool image_section_header(const struct image *image, size_t index, struct section_header *header)
{
	struct section_header names;
	uint32_t name_offset;

	read_section(image, image->section_names_index, &names, &name_offset);

	bool exists = read_section(image, index, header, &name_offset);

	header->name = string_at(names.bytes, name_offset);
	return exists;
}

bool image_find_section(const struct image *image, const char *name, struct section_header *header)
{
	struct section_header section;

	*header = (struct section_header){ .name = "" };
	for (size_t i = 1; image_section_header(image, i, &section); i++)
		if (!strcmp(section.name, name))
			*header = section;
	return *header->name;
}

static void find_build_id_in(struct image *image, struct cursor all_notes, uint64_t alignment)
{
	struct cursor notes =
		cursor_split(&all_notes, MIN(cursor_left(&all_notes), MAX_NOTE_BYTES));
	uint64_t unit = alignment == 8 ? 8 : 4;

	while (cursor_left(&notes) && !image->build_id[0]) {
		uint64_t name_size = cursor_le32(&notes);
		uint64_t size = cursor_le32(&notes);
		uint32_t type = cursor_le32(&notes);
		const char *name = cursor_take(
			&notes, roundup(sizeof(Elf64_Nhdr) + name_size, unit) - sizeof(Elf64_Nhdr));
		const uint8_t *id = cursor_take(&notes, size);

		if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(name, ELF_NOTE_GNU, name_size) && size <= BUILD_ID_SIZE / 2)
			format_hex(image->build_id, id, size);
		cursor_take(&notes, roundup(size, unit) - size);
	}
}

static void find_build_id(struct image *image)
{
	struct segment_header segment;

	for (size_t i = 0; image_segment_header(image, i, &segment); i++)
		if (segment.type == PT_NOTE)
			find_build_id_in(image, segment.bytes, segment.alignment);
	/* Go's linker and dwz leave the note outside every note segment. */
	if (!image->build_id[0])
		find_build_id_in(image, image_section(image, ".note.gnu.build-id").bytes, 4);
}

static bool read_file_header(struct image *image)
{
	struct cursor in = image->bytes;
	const uint8_t *ident = cursor_take(&in, EI_NIDENT);

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != ELFDATA2LSB)
		return false;
	image->is_64_bit = ident[EI_CLASS] == ELFCLASS64;
	cursor_le16(&in); /* Type. */
	image->machine = cursor_le16(&in);
	cursor_le32(&in); /* Version. */
	image->entry = image_read_word(image, &in);

	uint64_t segments_offset = image_read_word(image, &in);
	uint64_t sections_offset = image_read_word(image, &in);

	cursor_take(&in, 8); /* Flags, and the sizes of this header and of a segment's. */

	size_t segment_count = cursor_le16(&in);

	cursor_le16(&in); /* The size of a section header. */

	size_t section_count = cursor_le16(&in);

	image->section_names_index = cursor_le16(&in);
	image->segment_table =
		file_range(image, segments_offset,
			   MIN(segment_count, MAX_SEGMENTS) * segment_header_size(image));
	image->section_table =
		file_range(image, sections_offset, section_count * section_header_size(image));
	return !in.failed;
}

/* Takes over `map` or `copy`, whichever holds the bytes. */
static struct image *image_create(struct guarded_map *map, void *copy, size_t size)
{
	struct image *image = xcalloc(1, sizeof(*image));

	image->references = 1;
	image->map = map;
	image->copy = copy;
	image->bytes = cursor_over(map ? guarded_map_bytes(map) : copy, size);
	if (!read_file_header(image)) {
		image_unref(image);
		fail("not a little-endian ELF file");
		return NULL;
	}
	find_build_id(image);
	return image;
}

struct image *image_open(int fd)
{
	struct stat status;

	if (fstat(fd, &status)) {
		fail_errno("cannot read the file's size");
		return NULL;
	}

	struct guarded_map *map = guarded_map_create(fd, (size_t)status.st_size);

	return map ? image_create(map, NULL, (size_t)status.st_size) : NULL;
}

struct image *image_from_memory(const void *bytes, size_t size)
{
	void *copy = xcalloc(size, 1);

	if (size)
		memcpy(copy, bytes, size);
	return image_create(NULL, copy, size);
}

struct image *image_ref(struct image *image)
{
	if (image)
		image->references++;
	return image;
}

void image_unref(struct image *image)
{
	if (!image || --image->references)
		return;
	guarded_map_destroy(image->map);
	free(image->copy);
	free(image);
}

bool image_is_damaged(const struct image *image)
{
	return image->damaged || (image->map && guarded_map_was_cut(image->map));
}

void image_mark_damaged(struct image *image)
{
	image->damaged = true;
}

struct cursor image_bytes(const struct image *image)
{
	return image->bytes;
}

unsigned int image_machine(const struct image *image)
{
	return image->machine;
}

bool image_is_64_bit(const struct image *image)
{
	return image->is_64_bit;
}

uint64_t image_entry(const struct image *image)
{
	return image->entry;
}

const char *image_build_id(const struct image *image)
{
	return image->build_id;
}

static bool is_code(const struct segment_header *segment)
{
	return segment->type == PT_LOAD && segment->flags & PF_X &&
	       segment->address + segment->memory_size > segment->address;
}

void image_code_extent(const struct image *image, uint64_t *start, uint64_t *end, uint64_t *offset)
{
	struct segment_header segment;

	*start = *end = *offset = 0;
	for (size_t i = 0; image_segment_header(image, i, &segment); i++) {
		if (!is_code(&segment))
			continue;
		if (!*end || segment.address < *start) {
			*start = segment.address;
			*offset = segment.offset;
		}
		*end = MAX(*end, segment.address + segment.memory_size);
	}
}

bool image_address_of_mapping(const struct image *image, uint64_t offset, uint64_t size,
			      uint64_t *address)
{
	struct segment_header segment;
	uint64_t best_overlap = 0;
	bool best_is_code = false;

	/* A data segment counts too, for want of code: mprotect can make one executable. */
	for (size_t i = 0; image_segment_header(image, i, &segment); i++) {
		uint64_t start = MAX(offset, segment.offset);
		uint64_t end = MIN(offset + size, segment.offset + cursor_left(&segment.bytes));

		if (segment.type != PT_LOAD || start >= end || is_code(&segment) < best_is_code)
			continue;
		if (is_code(&segment) == best_is_code && end - start <= best_overlap)
			continue;
		best_overlap = end - start;
		best_is_code = is_code(&segment);
		*address = segment.address - segment.offset + offset;
	}
	return best_overlap != 0;
}

struct image_span image_section(const struct image *image, const char *name)
{
	struct section_header section;

	image_find_section(image, name, &section);
	return (struct image_span){ section.bytes, section.address };
}

struct image_span image_segment(const struct image *image, uint32_t type)
{
	struct segment_header segment;

	for (size_t i = 0; image_segment_header(image, i, &segment); i++)
		if (segment.type == type)
			return (struct image_span){ segment.bytes, segment.address };
	return (struct image_span){ 0 };
}

struct image_span image_span_at(const struct image *image, uint64_t address)
{
	struct segment_header segment;

	for (size_t i = 0; image_segment_header(image, i, &segment); i++) {
		uint64_t offset = address - segment.address;

		if (segment.type == PT_LOAD && offset < cursor_left(&segment.bytes))
			return (struct image_span){ cursor_from(segment.bytes, offset), address };
	}
	return (struct image_span){ 0 };
}

uint64_t image_dynamic_value(const struct image *image, uint64_t tag)
{
	struct cursor entries = image_segment(image, PT_DYNAMIC).bytes;

	for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
		uint64_t entry_tag = image_read_word(image, &entries);
		uint64_t value = image_read_word(image, &entries);

		if (entry_tag == DT_NULL)
			break;
		if (entry_tag == tag)
			return value;
	}
	return 0;
}
