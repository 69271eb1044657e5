/* The executable mappings of one process. */
#pragma once

#include "user/capture/binary.h"
#include "user/capture/procfs.h"

/* What one call to mmap() mapped. Pieces of it, and forked children, share this. */
struct mapped_file {
	struct mapping_report report;
	uint64_t seen_ns; /* Unix time by which it was mapped. */
	size_t references;
	enum {
		FILE_UNOPENED,
		FILE_OPENED,
		FILE_GENERATED, /* No ELF file lies behind it: a JIT compiler wrote it. */
	} state;
	unsigned int failed_searches; /* Of those made while some process still had it. */
	struct binary *binary;
	uint64_t bias; /* An address in the process less the same address in the file. */
	char path[];
};

struct mapping {
	uint64_t start;
	uint64_t end;
	uint32_t epoch;	   /* The process's, when this was added. */
	bool is_published; /* The process's layout has a region for it. */
	struct mapped_file *file;
};

typedef VEC(struct mapping) mapping_list; /* In address order; none overlap. */

void mappings_clear(mapping_list *mappings);
void mappings_copy(mapping_list *to, const mapping_list *from, uint32_t epoch);

struct mapping *mappings_find(const mapping_list *mappings, uint64_t address);
/* The mapping that already says all that `report` does, or NULL. */
struct mapping *mappings_find_same(const mapping_list *mappings,
				   const struct mapping_report *report);

/* Returns true if any of the code that goes would unwind otherwise than generated code does. */
bool mappings_remove(mapping_list *mappings, uint64_t start, uint64_t end);
bool mappings_overlap(const mapping_list *mappings, uint64_t start, uint64_t end);
/* The addresses must be free. */
void mappings_insert(mapping_list *mappings, struct mapping mapping);

/* It starts with no references. */
struct mapped_file *mapped_file_create(const struct mapping_report *report, uint64_t seen_ns);
/* `binary` may be NULL, to open the file again when it is next needed. */
void mapped_file_set_binary(struct mapped_file *file, struct binary *binary);

/* Whether it has been found, or will not be. A search through a process that is gone proves little.
 */
static inline bool mapped_file_is_settled(const struct mapped_file *file)
{
	return file->state == FILE_GENERATED ||
	       (file->state == FILE_OPENED && (file->binary->image || file->failed_searches > 2));
}

bool is_generated_code(const struct mapping_report *report);
