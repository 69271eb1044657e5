#include "symbolize/symbolize.h"

#include <elf.h>

#include "symbolize/demangle.h"
#include "symbolize/elf_symbols.h"

struct symbolizer {
	char *name;
	struct source_frame frame;
};

struct symbol_file {
	struct symbolizer *symbolizer;
	struct image *image;
	struct elf_symbols *symbols;
};

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
	return xcalloc(1, sizeof(struct symbolizer));
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	free(symbolizer->name);
	free(symbolizer);
}

struct symbol_file *symbol_file_create(struct symbolizer *symbolizer, struct image *image,
				       const char *path, struct root *root)
{
	struct symbol_file *file = xcalloc(1, sizeof(*file));

	file->symbolizer = symbolizer;
	file->image = image_ref(image);
	return file;
}

void symbol_file_destroy(struct symbol_file *file)
{
	if (!file)
		return;
	elf_symbols_destroy(file->symbols);
	image_unref(file->image);
	free(file);
}

size_t symbol_file_lookup(struct symbol_file *file, uint64_t address,
			  const struct source_frame **frames)
{
	struct symbolizer *symbolizer = file->symbolizer;
	struct elf_symbol symbol;

	if (!file->symbols) {
		struct symbol_table table = symbol_table_find(file->image, SHT_SYMTAB);

		if (!symbol_table_count(&table))
			table = symbol_table_find(file->image, SHT_DYNSYM);
		file->symbols = elf_symbols_create(table, file->image);
	}
	if (!elf_symbols_lookup(file->symbols, address, &symbol))
		return 0;
	free(symbolizer->name);
	symbolizer->name = readable_name(symbol.name);
	symbolizer->frame = (struct source_frame){ .name = symbolizer->name };
	*frames = &symbolizer->frame;
	return 1;
}

size_t symbol_file_memory(const struct symbol_file *file)
{
	return sizeof(*file) + elf_symbols_memory(file->symbols);
}

void symbol_file_describe(struct symbol_file *file, const char **source, const char **advice)
{
	*source = "ELF symbols";
	*advice = NULL;
}
