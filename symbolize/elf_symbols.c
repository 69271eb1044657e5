#include "symbolize/elf_symbols.h"

#include <elf.h>
#include <sys/param.h>

#include "symbolize/text.h"

enum {
	MAX_SYMBOLS = 1 << 24,
	/* Symbols before an address that are tried: aliases, and labels inside a function. */
	MAX_CANDIDATES = 64,
};

struct elf_symbols {
	struct symbol_table table;
	const struct image *code;
	/* If local functions are listed, no function lies between one symbol and the next. */
	bool lists_local_functions;
	size_t count;
	uint32_t *by_address;
};

static size_t entry_size(const struct image *image)
{
	return image_is_64_bit(image) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* For files without section headers. Linkers put one of these tables right after the symbols. */
static struct symbol_table find_through_dynamic_segment(const struct image *image)
{
	static const uint64_t followers[] = { DT_STRTAB, DT_VERSYM, DT_GNU_HASH, DT_HASH };
	uint64_t start = image_dynamic_value(image, DT_SYMTAB);
	struct cursor entries = image_span_at(image, start).bytes;
	struct cursor names = image_span_at(image, image_dynamic_value(image, DT_STRTAB)).bytes;
	uint64_t size = start ? UINT64_MAX : 0;

	for (size_t i = 0; i < ARRAY_SIZE(followers); i++) {
		uint64_t address = image_dynamic_value(image, followers[i]);

		if (address > start)
			size = MIN(size, address - start);
	}
	return (struct symbol_table){ image, cursor_split(&entries, size), names };
}

struct symbol_table symbol_table_find(const struct image *image, uint32_t type)
{
	struct section_header section;
	struct section_header names;

	for (size_t i = 1; image_section_header(image, i, &section); i++)
		if (section.type == type && image_section_header(image, section.link, &names))
			return (struct symbol_table){ image, section.bytes, names.bytes };
	return type == SHT_DYNSYM ? find_through_dynamic_segment(image)
				  : (struct symbol_table){ .image = image };
}

size_t symbol_table_count(const struct symbol_table *table)
{
	return cursor_left(&table->entries) / entry_size(table->image);
}

/* Leaves the name alone, so that indexing does not page in the string table. */
static struct elf_symbol read_entry(const struct symbol_table *table, size_t index, uint32_t *name)
{
	struct cursor in = cursor_from(table->entries, index * entry_size(table->image));
	struct elf_symbol symbol = { .name = "" };
	bool is_64_bit = image_is_64_bit(table->image);

	*name = cursor_le32(&in);
	if (!is_64_bit) {
		symbol.address = cursor_le32(&in);
		symbol.size = cursor_le32(&in);
	}

	uint8_t info = cursor_u8(&in);

	symbol.type = ELF64_ST_TYPE(info);
	symbol.binding = ELF64_ST_BIND(info);
	cursor_u8(&in); /* Visibility. */
	symbol.section = cursor_le16(&in);
	if (is_64_bit) {
		symbol.address = cursor_le64(&in);
		symbol.size = cursor_le64(&in);
	}
	return symbol;
}

struct elf_symbol symbol_table_get(const struct symbol_table *table, size_t index)
{
	uint32_t name_offset;
	struct elf_symbol symbol = read_entry(table, index, &name_offset);

	symbol.name = string_at(table->names, name_offset);
	return symbol;
}

static int compare_keys(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* A flag for each section number. With no section headers, any might hold code. */
static bool *find_code_sections(const struct image *image)
{
	bool *is_code = xcalloc(UINT16_MAX + 1, sizeof(*is_code));
	struct section_header section;
	size_t count = 0;

	for (; image_section_header(image, count, &section); count++)
		is_code[count] = section.flags & SHF_EXECINSTR;
	if (!count)
		memset(is_code + 1, true, SHN_LORESERVE - 1);
	return is_code;
}

struct elf_symbols *elf_symbols_create(struct symbol_table table, const struct image *code)
{
	struct elf_symbols *symbols = xcalloc(1, sizeof(*symbols));
	AUTO_FREE bool *is_code = find_code_sections(table.image);
	VEC(uint64_t) keys = { 0 }; /* An offset into the code, above the symbol's index. */
	size_t count = MIN(symbol_table_count(&table), MAX_SYMBOLS);
	uint64_t start, end, offset;

	image_code_extent(code, &start, &end, &offset);
	for (uint32_t i = 1; i < count; i++) {
		uint32_t name;
		struct elf_symbol symbol = read_entry(&table, i, &name);

		if (!name || !is_code[symbol.section] ||
		    symbol.address - start >= MIN(end - start, UINT64_MAX / MAX_SYMBOLS))
			continue;
		symbols->lists_local_functions |=
			symbol.type == STT_FUNC && symbol.binding == STB_LOCAL;
		vec_push(&keys, (symbol.address - start) * MAX_SYMBOLS + i);
	}
	vec_sort(&keys, compare_keys);
	symbols->table = table;
	symbols->code = code;
	symbols->by_address = xcalloc(keys.count, sizeof(*symbols->by_address));
	vec_for_each(key, &keys)
		symbols->by_address[symbols->count++] = *key % MAX_SYMBOLS;
	vec_free(&keys);
	return symbols;
}

void elf_symbols_destroy(struct elf_symbols *symbols)
{
	if (!symbols)
		return;
	free(symbols->by_address);
	free(symbols);
}

size_t elf_symbols_memory(const struct elf_symbols *symbols)
{
	return symbols ? sizeof(*symbols) + symbols->count * sizeof(*symbols->by_address) : 0;
}

static size_t count_at_or_below(const struct elf_symbols *symbols, uint64_t address)
{
	size_t low = 0;

	for (size_t high = symbols->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		uint32_t name;

		if (read_entry(&symbols->table, symbols->by_address[middle], &name).address <=
		    address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Among aliases: the public name, with the fewest underscores before it, then the shortest. */
static bool is_better_alias(const struct elf_symbol *a, const struct elf_symbol *b)
{
	int order = COMPARE(a->type != STT_FUNC, b->type != STT_FUNC);

	order = order ?: COMPARE(a->binding == STB_LOCAL, b->binding == STB_LOCAL);
	/* The vDSO's plain aliases would look like the libc functions that call them. */
	order = order
			?: COMPARE(!starts_with(a->name, "__vdso_"),
				   !starts_with(b->name, "__vdso_"));
	order = order ?: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	order = order ?: COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@"));
	return (order ?: strcmp(a->name, b->name)) < 0;
}

/* Keeps the symbol that starts last, and the best of its aliases. */
static void offer(struct elf_symbol *best, const struct elf_symbol *candidate)
{
	if (!best->name ||
	    (candidate->address == best->address && is_better_alias(candidate, best)))
		*best = *candidate;
}

/*
 * The function around `address` according to .eh_frame_hdr, in the one encoding that linkers
 * write: 32-bit offsets. Without such a table, or outside every function, the result is empty.
 */
static void find_unwind_range(const struct image *code, uint64_t address, uint64_t *start,
			      uint64_t *end)
{
	enum {
		USUAL_HEADER = 0x3b031b01,
		ROW_SIZE = 8,
		FDE_START_FIELD = 8
	};
	struct image_span index = image_segment(code, PT_GNU_EH_FRAME);
	bool is_usual = cursor_le32(&index.bytes) == USUAL_HEADER;
	uint64_t field = 0;

	cursor_le32(&index.bytes); /* Where .eh_frame is. */
	*start = *end = 0;
	for (size_t low = 0, high = is_usual ? cursor_le32(&index.bytes) : 0; low < high;) {
		size_t middle = low + (high - low) / 2;
		struct cursor row = cursor_from(index.bytes, middle * ROW_SIZE);
		uint64_t function = index.address + (uint64_t)(int32_t)cursor_le32(&row);

		if (function > address) {
			high = middle;
			continue;
		}
		low = middle + 1;
		*start = *end = function;
		field = index.address + (uint64_t)(int32_t)cursor_le32(&row) + FDE_START_FIELD;
	}

	struct cursor fde = image_span_at(code, field).bytes;

	if (field && field + (uint64_t)(int32_t)cursor_le32(&fde) == *start)
		*end = *start + cursor_le32(&fde);
}

/* Whether a symbol with no size, the last one before `address`, surely reaches that far. */
static bool label_reaches(const struct elf_symbols *symbols, const struct elf_symbol *label,
			  uint64_t address)
{
	struct section_header section;
	uint64_t start, end;

	if (!image_section_header(symbols->table.image, label->section, &section) ||
	    address - section.address >= section.size)
		return false;
	find_unwind_range(symbols->code, address, &start, &end);
	if (address < end)
		return start <= label->address;
	/* frame_dummy ends the C runtime's start-up code, so what follows it is someone else's. */
	return address == label->address ||
	       (symbols->lists_local_functions && end <= label->address &&
		strcmp(label->name, "frame_dummy") != 0);
}

/* arm64 marks code and data with "$x" and "$d". ".L" and NASM's "..@" start private labels. */
static bool is_marker(const struct elf_symbol *symbol)
{
	const char *name = symbol->name;

	return !name[0] ||
	       (symbol->type == STT_NOTYPE &&
		(name[0] == '$' || starts_with(name, ".L") || starts_with(name, "..@")));
}

bool elf_symbols_lookup(const struct elf_symbols *symbols, uint64_t address,
			struct elf_symbol *symbol)
{
	size_t position = symbols ? count_at_or_below(symbols, address) : 0;
	struct elf_symbol sized = { 0 };
	struct elf_symbol label = { 0 };
	uint64_t last_sized_end = 0;

	for (size_t tried = 0; tried < MAX_CANDIDATES && tried < position; tried++) {
		uint32_t name;
		struct elf_symbol candidate = read_entry(
			&symbols->table, symbols->by_address[position - 1 - tried], &name);

		if (sized.name && candidate.address < sized.address)
			break;
		/* In a stripped file most end before the address, and their names stay unread. */
		if (candidate.size && address - candidate.address >= candidate.size) {
			last_sized_end = MAX(last_sized_end, candidate.address + candidate.size);
			continue;
		}
		candidate.name = string_at(symbols->table.names, name);
		if (!is_marker(&candidate))
			offer(candidate.size ? &sized : &label, &candidate);
	}
	*symbol = sized.name ? sized : label;
	return sized.name || (label.name && label.address >= last_sized_end &&
			      label_reaches(symbols, &label, address));
}
