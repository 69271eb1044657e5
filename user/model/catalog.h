/*
 * The interning tables of one recording: strings, modules, frames and processes. Samples refer
 * to them by dense ids, and id 0 of each table is the empty value. Equal values have equal ids.
 * Entries never change or move until the catalog is reset. One thread uses a catalog at a time.
 *
 * The structures are interned by their bytes, so they have no padding.
 */
#pragma once

#include <stdint.h>

#include "user/base/interner.h"

typedef uint32_t string_id;
typedef uint32_t module_id;
typedef uint32_t frame_id;
typedef uint32_t process_id;

/* An executable file. It is the same module in every process that maps it, at any address. */
struct module {
	uint64_t start; /* The span of its code, in the file's own virtual addresses. */
	uint64_t end;
	uint64_t offset; /* Where `start` lies in the file. */
	string_id path;
	string_id build_id;	/* GNU build id in lower-case hex. */
	string_id content_hash; /* OpenTelemetry's "htlhash", in lower-case hex. */
	uint32_t unused;
};

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_GO,
	FRAME_JIT,
	FRAME_HASKELL,
	FRAME_PYTHON,
	FRAME_MARKER, /* Stands for no code: "[truncated]", "[garbage collection]". */
};

#define TRUNCATED_FRAME_NAME "[truncated]"

struct frame {
	uint64_t address; /* A virtual address of the module's file; 0 if there is no module. */
	string_id name;
	string_id file;
	uint32_t line; /* Lines and columns start at 1; 0 is unknown. */
	uint32_t column;
	module_id module;
	uint16_t kind;	  /* enum frame_kind */
	uint16_t inlined; /* 1 if it was inlined into the next frame towards the root. */
};

/* One program in one process: an exec or a move to another cgroup makes a new entry. */
struct process {
	uint32_t pid;
	string_id name;
	string_id executable;
	string_id cgroup;
	string_id container;
};

struct catalog {
	struct interner strings;
	struct interner modules;
	struct interner frames;
	struct interner processes;
};

void catalog_init(struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);
size_t catalog_memory(const struct catalog *catalog);

/* Strings are any bytes; each output makes them valid for itself. */
string_id catalog_add_bytes(struct catalog *catalog, const void *bytes, size_t size);
/* NULL counts as the empty string. */
string_id catalog_add_string(struct catalog *catalog, const char *text);
module_id catalog_add_module(struct catalog *catalog, const struct module *module);
frame_id catalog_add_frame(struct catalog *catalog, const struct frame *frame);
frame_id catalog_add_marker(struct catalog *catalog, const char *name);
process_id catalog_add_process(struct catalog *catalog, const struct process *process);

static inline const char *catalog_string(const struct catalog *catalog, string_id id)
{
	return interner_bytes(&catalog->strings, id);
}

static inline size_t catalog_string_size(const struct catalog *catalog, string_id id)
{
	return interner_size(&catalog->strings, id);
}

static inline const struct module *catalog_module(const struct catalog *catalog, module_id id)
{
	return interner_bytes(&catalog->modules, id);
}

static inline const struct frame *catalog_frame(const struct catalog *catalog, frame_id id)
{
	return interner_bytes(&catalog->frames, id);
}

static inline const struct process *catalog_process(const struct catalog *catalog, process_id id)
{
	return interner_bytes(&catalog->processes, id);
}
