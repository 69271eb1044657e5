#pragma once

#include "symbolize/elf_symbols.h"

/* Finds a symbol that the image defines. `type` is SHT_SYMTAB or SHT_DYNSYM. */
bool symbol_by_name(const struct image *image, uint32_t type, const char *name,
		    struct elf_symbol *symbol);
