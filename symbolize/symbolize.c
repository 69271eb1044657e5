/* Chooses, for each address, among the sources of names that a file has. */
#include "symbolize/symbolize.h"

#include "symbolize/debuginfod.h"
#include "symbolize/dwarf_cache.h"
#include "symbolize/ghc.h"
#include "symbolize/go_table.h"
#include "symbolize/ipe.h"
#include "symbolize/native_names.h"
#include "symbolize/text.h"
#include "user/base/ghc_span.h"

enum {
	MAX_GO_INLINE_DEPTH = 256,
	DEFAULT_MEMORY = 112 << 20,
};

struct symbolizer {
	struct symbolizer_options options;
	VEC(char *) debug_dirs;
	struct root *host;
	struct debuginfod *debuginfod;
	struct dwarf_cache *dwarf_cache;
	struct frame_list answer;
};

struct symbol_file {
	struct symbolizer *symbolizer;
	struct image *image;
	struct origin origin;
	bool is_recognised;
	bool is_from_ghc;
	struct go_table go;
	struct ipe_table *ipe;
	struct native_names *native;
};

/* The directories are opened through the host's root, where "relative" would mean "from /". */
static void copy_debug_dirs(struct symbolizer *symbolizer, const char *const *dirs)
{
	for (; dirs && *dirs; dirs++) {
		char *absolute = realpath(*dirs, NULL);

		if (absolute)
			vec_push(&symbolizer->debug_dirs, absolute);
	}
	vec_push(&symbolizer->debug_dirs, NULL);
	symbolizer->options.debug_dirs = (const char *const *)symbolizer->debug_dirs.items;
}

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));

	symbolizer->options = *options;
	symbolizer->options.memory = options->memory ?: DEFAULT_MEMORY;
	symbolizer->dwarf_cache = dwarf_cache_create(symbolizer->options.memory / 4 * 3);
	copy_debug_dirs(symbolizer, options->debug_dirs);
	symbolizer->host = root_open("/");
	symbolizer->debuginfod = debuginfod_create(&symbolizer->options);
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	frame_list_free(&symbolizer->answer);
	dwarf_cache_destroy(symbolizer->dwarf_cache);
	debuginfod_destroy(symbolizer->debuginfod);
	root_unref(symbolizer->host);
	vec_for_each(dir, &symbolizer->debug_dirs)
		free(*dir);
	vec_free(&symbolizer->debug_dirs);
	free(symbolizer);
}

size_t symbolizer_index_memory(const struct symbolizer *symbolizer)
{
	return dwarf_cache_memory(symbolizer->dwarf_cache);
}

void symbolizer_trim_indexes(struct symbolizer *symbolizer, size_t memory)
{
	dwarf_cache_trim(symbolizer->dwarf_cache, memory);
}

struct symbol_file *symbol_file_create(struct symbolizer *symbolizer, struct image *image,
				       const char *path, struct root *root)
{
	struct symbol_file *file = xcalloc(1, sizeof(*file));

	file->symbolizer = symbolizer;
	file->image = image_ref(image);
	file->origin = (struct origin){
		.options = &symbolizer->options,
		.debuginfod = symbolizer->debuginfod,
		.dwarf_cache = symbolizer->dwarf_cache,
		.host = symbolizer->host,
		.root = root_ref(root),
		.path = xstrdup(path),
	};
	return file;
}

void symbol_file_destroy(struct symbol_file *file)
{
	if (!file)
		return;
	native_names_destroy(file->native);
	ipe_table_destroy(file->ipe);
	root_unref(file->origin.root);
	free(file->origin.path);
	free(file->origin.first_note);
	image_unref(file->image);
	free(file);
}

static void recognise(struct symbol_file *file)
{
	if (file->is_recognised)
		return;
	file->is_recognised = true;
	file->is_from_ghc =
		!go_table_open(file->image, &file->go) && image_is_from_ghc(file->image);
	if (file->is_from_ghc)
		file->ipe = ipe_table_create(file->image);
}

static struct native_names *native_names_of(struct symbol_file *file)
{
	if (!file->native)
		file->native = native_names_create(&file->origin, file->image, file->is_from_ghc);
	return file->native;
}

static void look_up_go(const struct symbol_file *file, uint64_t address, struct frame_list *list)
{
	struct go_position positions[MAX_GO_INLINE_DEPTH];
	size_t count = go_table_positions(&file->go, address, positions, ARRAY_SIZE(positions));

	for (size_t i = 0; i < count; i++)
		vec_push(&list->frames, { .name = positions[i].function,
					  .file = positions[i].file,
					  .line = positions[i].line,
					  .language = LANGUAGE_GO });
}

static void look_up_ipe(struct symbol_file *file, uint64_t address, bool is_info_pointer,
			struct frame_list *list)
{
	struct ipe_entry entry;

	if (!ipe_table_describe(file->ipe, address, is_info_pointer, &entry))
		return;

	struct ghc_span span = ghc_span_parse(entry.location);
	const char *label = entry.label[0] ? entry.label : entry.table_name;
	size_t length = strlen(label) -
			(!entry.label[0] && ends_with(label, "_info") ? strlen("_info") : 0);
	char *name = xasprintf("%s:%.*s", entry.module, (int)length, label);
	char *source = span.file_length ? xstrndup(entry.location, span.file_length) : NULL;

	vec_push(&list->frames, { frame_list_keep(list, name), frame_list_keep(list, source),
				  span.line, span.column, LANGUAGE_HASKELL });
}

static bool is_vdso(const struct symbol_file *file)
{
	return !strcmp(file->origin.path, "[vdso]");
}

/* What would give names to the functions that have none, or NULL. */
static const char *advice_on_names(struct symbol_file *file)
{
	if (file->is_from_ghc && file->ipe)
		return "some Haskell modules have no names; build the libraries with -finfo-table-map too";
	if (file->is_from_ghc)
		return "some Haskell functions have no names; build with -finfo-table-map (GHC 9.2 and later), or with -g and do not strip";
	if (native_names_are_complete(native_names_of(file)) || is_vdso(file))
		return NULL;
	if (file->go.function_count)
		return "its C functions have no names; build without -ldflags=-s";
	return "it is stripped; install its debug package (-dbgsym), set DEBUGINFOD_URLS, or give --debug-dir";
}

static size_t look_up(struct symbol_file *file, uint64_t address, bool is_info_pointer,
		      const struct source_frame **frames)
{
	struct frame_list *list = &file->symbolizer->answer;

	frame_list_clear(list);
	if (!image_is_damaged(file->image)) {
		recognise(file);
		look_up_go(file, address, list);
		if (!list->frames.count)
			look_up_ipe(file, address, is_info_pointer, list);
		if (!list->frames.count)
			native_names_lookup(native_names_of(file), address, list);
	}
	if (image_is_damaged(file->image)) {
		origin_note(&file->origin,
			    "it was overwritten while in use, so its names are lost");
		frame_list_clear(list);
	} else if (!list->frames.count && advice_on_names(file)) {
		origin_note(&file->origin, "%s", advice_on_names(file));
	}
	*frames = list->frames.items;
	return list->frames.count;
}

size_t symbol_file_lookup(struct symbol_file *file, uint64_t address,
			  const struct source_frame **frames)
{
	return look_up(file, address, false, frames);
}

size_t symbol_file_lookup_info_pointer(struct symbol_file *file, uint64_t address,
				       const struct source_frame **frames)
{
	return look_up(file, address, true, frames);
}

size_t symbol_file_memory(const struct symbol_file *file)
{
	return sizeof(*file) + native_names_memory(file->native) + ipe_table_memory(file->ipe);
}

void symbol_file_describe(struct symbol_file *file, const char **source, const char **advice)
{
	recognise(file);
	*advice = NULL;
	if (file->go.function_count) {
		*source = "Go's function table";
		return;
	}
	if (file->ipe) {
		*source = "GHC's info-table map";
		return;
	}

	const struct native_names *native = native_names_of(file);

	*source = native_names_source(native);
	if (file->origin.first_note)
		*advice = file->origin.first_note;
	else if (!native_names_have_lines(native) && !is_vdso(file))
		*advice =
			advice_on_names(file)
				?: "for lines and inlined calls, build with -g or install its debug package";
}
