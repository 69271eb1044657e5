#include "symbolize/pointers.h"

#include <elf.h>

#include "symbolize/elf_symbols.h"

enum {
	MAX_RELOCATIONS = 1 << 23
};

void pointers_free(struct pointers *pointers)
{
	vec_free(&pointers->relocated);
	pointers->indexed = false;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct relocated_pointer *)a)->address,
		       ((const struct relocated_pointer *)b)->address);
}

static void index_relocations(struct pointers *pointers)
{
	const struct image *image = pointers->image;
	struct cursor rest = image_span_at(image, image_dynamic_value(image, DT_RELA)).bytes;
	struct cursor entries = cursor_split(&rest, image_dynamic_value(image, DT_RELASZ));
	struct symbol_table symbols = symbol_table_find(image, SHT_DYNSYM);
	bool is_arm = image_machine(image) == EM_AARCH64;

	while (cursor_left(&entries) && pointers->relocated.count < MAX_RELOCATIONS) {
		uint64_t address = cursor_le64(&entries);
		uint32_t type = cursor_le32(&entries);
		uint32_t symbol = cursor_le32(&entries);
		uint64_t addend = cursor_le64(&entries);

		if (type == (is_arm ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE)) {
			vec_push(&pointers->relocated, { address, addend });
		} else if (type == (is_arm ? R_AARCH64_ABS64 : R_X86_64_64)) {
			uint64_t base = symbol_table_get(&symbols, symbol).address;

			if (base)
				vec_push(&pointers->relocated, { address, base + addend });
		}
	}
	vec_sort(&pointers->relocated, compare_addresses);
	pointers->indexed = true;
}

uint64_t pointers_next(struct pointers *pointers, struct image_span *span)
{
	struct relocated_pointer key = { .address = span->address };
	uint64_t value = cursor_le64(&span->bytes);

	span->address += sizeof(value);
	if (value || span->bytes.failed)
		return value;
	if (!pointers->indexed)
		index_relocations(pointers);
	if (!pointers->relocated.count)
		return 0;

	const struct relocated_pointer *found =
		bsearch(&key, pointers->relocated.items, pointers->relocated.count, sizeof(key),
			compare_addresses);

	return found ? found->value : 0;
}
