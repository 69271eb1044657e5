/*
 * From an address in a file to the source frames there. The library knows nothing of BPF or of
 * processes. A symbolizer and its files belong to one thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbolize/image.h"
#include "symbolize/root.h"

enum source_language {
	LANGUAGE_NATIVE,
	LANGUAGE_GO,
	LANGUAGE_HASKELL,
};

struct source_frame {
	const char *name; /* Demangled; never NULL. */
	const char *file; /* NULL if unknown. */
	uint32_t line;
	uint32_t column;
	enum source_language language;
};

struct symbolizer_options {
	const char *const *debug_dirs; /* NULL-terminated; searched before the usual places. */
	/* What all names may take; zero for the default. Caches are sized to fit. */
	size_t memory;
	/* Told once of each file whose names are poorer than they could be, with the remedy. */
	void (*note)(void *context, const char *path, const char *text);
	/* Polled during slow work such as a download, which is abandoned when it returns true. */
	bool (*should_give_up)(void *context);
	void *context;
};

struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* The heap that the indexes of DWARF units hold, for all files together. */
size_t symbolizer_index_memory(const struct symbolizer *symbolizer);
/* Drops the least recently used until the rest fit, but not those of the last look-up. */
void symbolizer_trim_indexes(struct symbolizer *symbolizer, size_t memory);

/*
 * The names of one image, which a target knows as `path` inside `root` (NULL if that is gone).
 * This takes its own references and reads nothing: each source is opened when first needed.
 */
struct symbol_file *symbol_file_create(struct symbolizer *symbolizer, struct image *image,
				       const char *path, struct root *root);
void symbol_file_destroy(struct symbol_file *file);

/*
 * The frames at a virtual address of the file: the innermost inlined call first, the function
 * that holds them last. For a caller, pass the return address less one. Returns how many there
 * are, 0 if no name is certain. They are valid until the next call on any of the files.
 */
size_t symbol_file_lookup(struct symbol_file *file, uint64_t address,
			  const struct source_frame **frames);

/*
 * The same for the info pointer of a return frame on a Haskell stack. Pass it as it is: it points
 * at code that has an entry of its own.
 */
size_t symbol_file_lookup_info_pointer(struct symbol_file *file, uint64_t address,
				       const struct source_frame **frames);

/* An estimate of the rest of the heap that the file holds; destroying it gives that back. */
size_t symbol_file_memory(const struct symbol_file *file);

/* For `doctor`: where the names come from, and what would improve them (NULL if nothing). */
void symbol_file_describe(struct symbol_file *file, const char **source, const char **advice);
