#include "user/capture/eviction.h"

#include <sys/param.h>

#include "user/base/clock.h"
#include "user/capture/layouts.h"

#define RECENT_NS (2 * NS_PER_SECOND)

enum {
	MOST_UNUSED_BINARIES = 256
};

/* An open file keeps its file system from being unmounted, but a large table is dear to rebuild. */
static uint64_t unused_lifetime_ns(size_t table_bytes)
{
	return MIN(4 + table_bytes / (32 << 10), 60) * NS_PER_SECOND;
}

static int most_recent_first(const void *left, const void *right)
{
	return COMPARE((*(struct binary *const *)right)->used_ns,
		       (*(struct binary *const *)left)->used_ns);
}

static void detach(struct processes *processes, const struct intmap *leaving)
{
	/* Forked processes share their files, so all layouts go before any file is changed. */
	intmap_for_each(entry, &processes->by_pid) {
		struct tracked_process *process = entry->pointer;

		vec_for_each(mapping, &process->mappings)
			if (intmap_get(leaving, (uintptr_t)mapping->file->binary))
				layout_withdraw(process, processes->arena, processes->slots);
	}
	intmap_for_each(entry, &processes->by_pid) {
		struct tracked_process *process = entry->pointer;

		vec_for_each(mapping, &process->mappings)
			if (intmap_get(leaving, (uintptr_t)mapping->file->binary))
				mapped_file_set_binary(mapping->file, NULL);
	}
}

void evict_binaries(const struct opener *opener, size_t table_budget, uint64_t now_ns)
{
	struct binaries *binaries = opener->binaries;
	struct intmap still_mapped = { 0 };
	size_t table_bytes = 0;
	size_t unused = 0;
	size_t kept = 0;

	binaries_collect(binaries);
	vec_sort(&binaries->all, most_recent_first);
	vec_for_each(slot, &binaries->all) {
		struct binary *binary = *slot;
		size_t bytes = binary->table.extent.cells * sizeof(union cell) +
			       (binary->is_copy ? binary->status.st_size : 0);
		uint64_t idle_ns = now_ns > binary->used_ns ? now_ns - binary->used_ns : 0;
		bool is_over_budget = table_bytes + bytes > table_budget && idle_ns > RECENT_NS;

		unused += !binary->users;
		if (!is_over_budget &&
		    (binary->users ||
		     (idle_ns < unused_lifetime_ns(bytes) && unused <= MOST_UNUSED_BINARIES &&
		      unused <= binaries->most_descriptors / 2))) {
			table_bytes += bytes;
			binaries->all.items[kept++] = binary;
			continue;
		}
		if (binary->users)
			intmap_put(&still_mapped, (uintptr_t)binary, true);
		binaries_retire(binaries, binary);
		outbox_write(opener->processes->outbox,
			     &(struct message){ .type = MESSAGE_RETIRE_BINARY, .binary = binary },
			     NULL);
	}
	binaries->all.count = kept;
	if (still_mapped.count)
		detach(opener->processes, &still_mapped);
	intmap_free(&still_mapped);
}
