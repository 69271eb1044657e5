/* Function names from an ELF symbol table. It stays in the file; the index is 4 bytes each. */
#pragma once

#include "symbolize/image.h"

struct elf_symbol {
	const char *name; /* As the file spells it. */
	uint64_t address;
	uint64_t size;
	uint16_t section;
	uint8_t type;
	uint8_t binding;
};

struct symbol_table {
	const struct image *image;
	struct cursor entries;
	struct cursor names;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. The table is empty if the file has none. */
struct symbol_table symbol_table_find(const struct image *image, uint32_t type);
size_t symbol_table_count(const struct symbol_table *table);
struct elf_symbol symbol_table_get(const struct symbol_table *table, size_t index);

/* The table's image must outlive the index. `code` is the image that holds the instructions. */
struct elf_symbols *elf_symbols_create(struct symbol_table table, const struct image *code);
void elf_symbols_destroy(struct elf_symbols *symbols);
size_t elf_symbols_memory(const struct elf_symbols *symbols);

/* The best-known name of the function that holds `address`. False if none is certain. */
bool elf_symbols_lookup(const struct elf_symbols *symbols, uint64_t address,
			struct elf_symbol *symbol);
