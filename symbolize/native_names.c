#include "symbolize/native_names.h"

#include <elf.h>

#include "symbolize/demangle.h"
#include "symbolize/dwarf_file.h"
#include "symbolize/dwarf_source.h"
#include "symbolize/elf_symbols.h"
#include "symbolize/ghc.h"
#include "symbolize/plt.h"
#include "symbolize/text.h"
#include "symbolize/unpack.h"

struct native_names {
	struct origin *origin;
	struct image *image;
	bool is_from_ghc;
	struct plt_extent stubs;
	struct debug_file debug_file;
	struct image *mini_debug_info;
	struct dwarf_source *dwarf;
	struct elf_symbols *all_symbols;
	struct elf_symbols *exported_symbols; /* Only where the others may leave them out. */
	char *source;
};

/* A compressed ELF file, inside the image, with the symbols that are not exported. */
static struct image *open_mini_debug_info(struct origin *origin, const struct image *image)
{
	struct cursor packed = image_section(image, ".gnu_debugdata").bytes;
	byte_vec storage = { 0 };

	if (!cursor_left(&packed))
		return NULL;

	struct cursor bytes = unpack_xz(packed, &storage);
	struct image *inner =
		bytes.failed ? NULL : image_from_memory(bytes.at, cursor_left(&bytes));

	if (!inner)
		origin_note(origin, ".gnu_debugdata is unusable: %s", error_message());
	vec_free(&storage);
	return inner;
}

static struct elf_symbols *index_symbols(const struct native_names *names,
					 const struct image *holder, uint32_t type)
{
	if (!holder)
		return NULL;

	struct symbol_table table = symbol_table_find(holder, type);

	return symbol_table_count(&table) ? elf_symbols_create(table, names->image) : NULL;
}

static void open_symbols(struct native_names *names)
{
	names->all_symbols = index_symbols(names, names->debug_file.image, SHT_SYMTAB)
				     ?: index_symbols(names, names->image, SHT_SYMTAB);
	if (names->all_symbols)
		return;
	names->mini_debug_info = open_mini_debug_info(names->origin, names->image);
	names->all_symbols = index_symbols(names, names->mini_debug_info, SHT_SYMTAB);
	names->exported_symbols = index_symbols(names, names->image, SHT_DYNSYM);
}

static char *describe_source(const struct native_names *names)
{
	const char *kind = "no names";

	if (names->dwarf)
		kind = "DWARF";
	else if (names->all_symbols)
		kind = names->mini_debug_info ? "MiniDebugInfo" : "ELF symbols";
	else if (names->exported_symbols)
		kind = "exported symbols";
	if (names->debug_file.image && native_names_are_complete(names))
		return xasprintf("%s in %s", kind, names->debug_file.path);
	return xstrdup(kind);
}

struct native_names *native_names_create(struct origin *origin, struct image *image,
					 bool is_from_ghc)
{
	struct native_names *names = xcalloc(1, sizeof(*names));
	const struct debug_file itself = { image, origin->root, origin->path };
	struct section_header first_section;

	names->origin = origin;
	names->image = image;
	names->is_from_ghc = is_from_ghc;
	names->stubs = plt_find_extent(image);
	if (image_has_dwarf(image))
		names->dwarf = dwarf_source_create(origin, &itself, image);
	if (!names->dwarf)
		names->debug_file = debug_file_find(origin, image);
	if (names->debug_file.image && image_has_dwarf(names->debug_file.image))
		names->dwarf = dwarf_source_create(origin, &names->debug_file, image);
	if (!names->debug_file.image && !image_section_header(image, 0, &first_section))
		origin_note(
			origin,
			"its section headers are missing or cut off, so only exported functions have names");
	open_symbols(names);
	names->source = describe_source(names);
	return names;
}

static void drop_debug_information(struct native_names *names)
{
	dwarf_source_destroy(take_pointer(names->dwarf));
	elf_symbols_destroy(take_pointer(names->all_symbols));
	elf_symbols_destroy(take_pointer(names->exported_symbols));
	image_unref(take_pointer(names->mini_debug_info));
	debug_file_free(&names->debug_file);
}

void native_names_destroy(struct native_names *names)
{
	if (!names)
		return;
	drop_debug_information(names);
	free(names->source);
	free(names);
}

size_t native_names_memory(const struct native_names *names)
{
	if (!names)
		return 0;

	struct cursor unpacked =
		names->mini_debug_info ? image_bytes(names->mini_debug_info) : (struct cursor){ 0 };

	return sizeof(*names) + cursor_left(&unpacked) + dwarf_source_memory(names->dwarf) +
	       elf_symbols_memory(names->all_symbols) + elf_symbols_memory(names->exported_symbols);
}

static bool find_symbol(const struct native_names *names, uint64_t address,
			struct elf_symbol *symbol)
{
	return elf_symbols_lookup(names->exported_symbols, address, symbol) ||
	       elf_symbols_lookup(names->all_symbols, address, symbol);
}

static void name_stub(const struct native_names *names, uint64_t address, struct frame_list *list)
{
	struct plt_target target;
	struct elf_symbol resolver;

	if (!plt_find_target(names->image, address, &target))
		return;
	if (!target.symbol) {
		if (!find_symbol(names, target.resolver, &resolver) ||
		    resolver.address != target.resolver)
			return;
		target.symbol = resolver.name;
	}

	AUTO_FREE char *function = (names->is_from_ghc ? haskell_name(target.symbol, NULL) : NULL)
					   ?: readable_name(target.symbol);

	vec_push(&list->frames, { .name = frame_list_keep(list, xasprintf("%s@plt", function)) });
}

static void name_after_symbol(const struct native_names *names, const char *symbol,
			      struct frame_list *list)
{
	struct source_frame *frame = vec_last(&list->frames);
	char *name = names->is_from_ghc ? haskell_name(symbol, NULL) : NULL;

	if (name || (names->is_from_ghc && starts_with(symbol, "stg_")))
		frame->language = LANGUAGE_HASKELL;
	frame->name = frame_list_keep(list, name ?: readable_name(symbol));
}

static void drop_nameless_frames(struct frame_list *list)
{
	size_t kept = 0;

	if (vec_last(&list->frames)->name)
		vec_for_each(frame, &list->frames)
			if (frame->name && frame->name[0])
				list->frames.items[kept++] = *frame;
	list->frames.count = kept;
}

static void name_function(const struct native_names *names, uint64_t address,
			  struct frame_list *list)
{
	uint64_t entry = dwarf_source_lookup(names->dwarf, address, list);
	struct elf_symbol symbol;

	if (!list->frames.count)
		vec_push(&list->frames, { 0 });

	const struct source_frame *outermost = vec_last(&list->frames);

	/* DWARF knows a function by one name, often a private one; the symbols have all. */
	if (!outermost->name
		    ? find_symbol(names, address, &symbol)
		    : outermost->language != LANGUAGE_HASKELL &&
			      find_symbol(names, entry, &symbol) && symbol.address == entry)
		name_after_symbol(names, symbol.name, list);
	drop_nameless_frames(list);
}

void native_names_lookup(struct native_names *names, uint64_t address, struct frame_list *list)
{
	if (plt_holds(names->image, names->stubs, address))
		name_stub(names, address, list);
	else
		name_function(names, address, list);
	if (dwarf_source_is_damaged(names->dwarf) ||
	    (names->debug_file.image && image_is_damaged(names->debug_file.image))) {
		origin_note(names->origin,
			    "its debug information was cut short while it was being read");
		frame_list_clear(list);
		drop_debug_information(names);
		open_symbols(names);
		native_names_lookup(names, address, list);
	}
}

bool native_names_have_lines(const struct native_names *names)
{
	return names->dwarf != NULL;
}

bool native_names_are_complete(const struct native_names *names)
{
	return names->dwarf || names->all_symbols;
}

const char *native_names_source(const struct native_names *names)
{
	return names->source;
}
