#include "user/unwind/cfi.h"

#include <dwarf.h>
#include <elf.h>
#include <sys/mman.h>

#include "user/base/intmap.h"

enum {
	/* Compilers write a few bytes. The limit keeps the work in proportion to the file's size.
	 */
	LARGEST_COMMON_ENTRY = 1024,
	RELEASE_STEP = 256 << 10,
};

struct section {
	struct image_span span;
	bool is_debug_frame;
	struct intmap commons; /* From offset to index plus one. */
};

struct entry {
	struct cursor body;
	bool is_common;
	uint64_t common_offset;
};

static uint64_t read_value(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_le64(cursor);
	case DW_EH_PE_udata4:
		return cursor_le32(cursor);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_le32(cursor);
	case DW_EH_PE_udata2:
		return cursor_le16(cursor);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor_le16(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

static uint64_t read_address(struct cursor *cursor, uint8_t encoding, const struct image_span *span)
{
	uint64_t here = span->address + ((uintptr_t)cursor->at - (uintptr_t)span->bytes.at);
	uint64_t value = read_value(cursor, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & 0xf0)
		cursor_fail(cursor);
	return value;
}

/* False at the end of the section. */
static bool next_entry(const struct section *section, struct cursor *cursor, struct entry *entry)
{
	uint64_t length = cursor_le32(cursor);
	bool is_wide = length == UINT32_MAX;

	if (is_wide)
		length = cursor_le64(cursor);

	uint64_t id_offset = (uintptr_t)cursor->at - (uintptr_t)section->span.bytes.at;

	entry->body = cursor_split(cursor, length);
	if (section->is_debug_frame) {
		entry->common_offset =
			is_wide ? cursor_le64(&entry->body) : cursor_le32(&entry->body);
		entry->is_common = entry->common_offset == (is_wide ? UINT64_MAX : UINT32_MAX);
	} else {
		uint32_t distance = cursor_le32(&entry->body);

		entry->common_offset = id_offset - distance;
		entry->is_common = !distance;
	}
	return length && !cursor->failed;
}

static bool parse_augmentation(const char *letters, struct cursor data, struct cfi_common *common)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			common->address_encoding = cursor_u8(&data);
		else if (*letters == 'P')
			read_value(&data, cursor_u8(&data));
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'S')
			common->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's key B and tagged stack. */
			return false;
	}
	return !data.failed;
}

static bool parse_common(struct cursor body, struct cfi_common *common)
{
	if (cursor_left(&body) > LARGEST_COMMON_ENTRY)
		return false;

	uint8_t version = cursor_u8(&body);
	const char *letters = cursor_string(&body);
	struct cursor data = { 0 };

	if (version >= 4)
		cursor_take(&body, 2); /* The sizes of an address and of a segment selector. */
	common->code_factor = cursor_uleb(&body);
	common->data_factor = cursor_sleb(&body);
	common->return_column = version == 1 ? cursor_u8(&body) : cursor_uleb(&body);
	common->has_augmentation = *letters == 'z';
	if (common->has_augmentation)
		data = cursor_split(&body, cursor_uleb(&body));
	common->program = body;
	return parse_augmentation(letters + common->has_augmentation, data, common) && !body.failed;
}

/* The index of the common entry at `offset` plus one, or 0 if there is none. */
static uint32_t find_common(struct cfi *cfi, struct section *section, uint64_t offset)
{
	uint32_t known = intmap_get(&section->commons, offset);

	if (known)
		return known;

	struct cursor cursor = cursor_from(section->span.bytes, offset);
	struct cfi_common common = { 0 };
	struct entry entry;

	if (!next_entry(section, &cursor, &entry) || !entry.is_common ||
	    !parse_common(entry.body, &common))
		return 0;
	vec_push(&cfi->commons, common);
	intmap_put(&section->commons, offset, cfi->commons.count);
	return cfi->commons.count;
}

static void add_function(struct cfi *cfi, struct section *section, struct entry *entry)
{
	uint32_t number = find_common(cfi, section, entry->common_offset);

	if (!number)
		return;

	const struct cfi_common *common = &cfi->commons.items[number - 1];
	struct cursor *body = &entry->body;
	uint64_t start = read_address(body, common->address_encoding, &section->span);
	uint64_t size = read_value(body, common->address_encoding);

	if (common->has_augmentation)
		cursor_take(body, cursor_uleb(body));
	/* Linkers leave the entries of discarded functions at address 0 or -1. */
	if (body->failed || !start || size > UINT32_MAX || start + size <= start)
		return;
	vec_push(&cfi->functions,
		 (struct cfi_function){ start, size, number - 1, body->at, cursor_left(body),
					section->is_debug_frame });
}

static void read_section(struct cfi *cfi, struct image_span span, bool is_debug_frame)
{
	struct section section = { .span = span, .is_debug_frame = is_debug_frame };
	struct entry entry;

	while (next_entry(&section, &span.bytes, &entry))
		if (!entry.is_common)
			add_function(cfi, &section, &entry);
	intmap_free(&section.commons);
}

/* A file may have lost its section headers, and a static one may have no .eh_frame_hdr. */
static struct image_span find_eh_frame(const struct image *image)
{
	struct image_span section = image_section(image, ".eh_frame");
	struct image_span header = image_segment(image, PT_GNU_EH_FRAME);

	if (cursor_left(&section.bytes) || !cursor_left(&header.bytes))
		return section;

	struct cursor cursor = cursor_from(header.bytes, 1);
	uint8_t encoding = cursor_u8(&cursor);

	cursor_take(&cursor, 2);

	uint64_t address = read_address(&cursor, encoding, &header);

	return cursor.failed ? section : image_span_at(image, address);
}

static int compare_functions(const void *left, const void *right)
{
	const struct cfi_function *a = left;
	const struct cfi_function *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start)
				    : COMPARE(a->is_from_debug_frame, b->is_from_debug_frame);
}

/* Linkers keep nearly all entries in order. The strays are sorted apart, and merged back in. */
static void sort_functions(struct cfi *cfi)
{
	struct cfi_function *all = cfi->functions.items;
	VEC(struct cfi_function) strays = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < cfi->functions.count; i++) {
		if (kept && compare_functions(&all[i], &all[kept - 1]) < 0)
			vec_push(&strays, all[i]);
		else
			all[kept++] = all[i];
	}
	vec_sort(&strays, compare_functions);
	while (strays.count) {
		struct cfi_function *last = &all[kept + strays.count - 1];
		bool takes_kept = kept && compare_functions(&all[kept - 1], vec_last(&strays)) > 0;

		*last = takes_kept ? all[--kept] : strays.items[--strays.count];
	}
	vec_free(&strays);
}

void cfi_read(struct cfi *cfi, const struct image *image, bool with_debug_frame)
{
	uint64_t covered = 0;
	size_t kept = 0;

	*cfi = (struct cfi){ 0 };
	read_section(cfi, find_eh_frame(image), false);
	if (with_debug_frame) {
		struct cursor bytes = image_unpacked_section(image, ".debug_frame", &cfi->unpacked);

		read_section(cfi, (struct image_span){ .bytes = bytes }, true);
	}
	sort_functions(cfi);
	vec_for_each(function, &cfi->functions) {
		if (function->start < covered)
			continue;
		covered = function->start + function->size;
		cfi->functions.items[kept++] = *function;
	}
	cfi->functions.count = kept;
}

void cfi_free(struct cfi *cfi)
{
	vec_free(&cfi->commons);
	vec_free(&cfi->functions);
	vec_free(&cfi->unpacked);
}

void cfi_leave_behind(struct cfi *cfi, const struct cfi_function *function)
{
	uintptr_t step_start = (uintptr_t)function / RELEASE_STEP * RELEASE_STEP;

	if ((uintptr_t)function - step_start < sizeof(*function) &&
	    step_start - RELEASE_STEP >= (uintptr_t)cfi->functions.items)
		madvise((void *)(step_start - RELEASE_STEP), RELEASE_STEP, MADV_DONTNEED);
}

static int compare_address(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct cfi_function *function = element;

	return address < function->start ? -1 : address - function->start >= function->size;
}

const struct cfi_function *cfi_find(const struct cfi *cfi, uint64_t address)
{
	return cfi->functions.count ? bsearch(&address, cfi->functions.items, cfi->functions.count,
					      sizeof(struct cfi_function), compare_address)
				    : NULL;
}
