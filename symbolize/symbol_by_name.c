#include "symbolize/symbol_by_name.h"

#include <elf.h>

bool symbol_by_name(const struct image *image, uint32_t type, const char *name,
		    struct elf_symbol *symbol)
{
	struct symbol_table table = symbol_table_find(image, type);
	size_t size = cursor_left(&table.names);

	/* Most files lack the name altogether, and this finds that out much sooner. */
	if (!size || !memmem(table.names.at, size, name, strlen(name) + 1))
		return false;
	for (size_t i = 0; i < symbol_table_count(&table); i++) {
		*symbol = symbol_table_get(&table, i);
		if (symbol->section != SHN_UNDEF && !strcmp(symbol->name, name))
			return true;
	}
	return false;
}
