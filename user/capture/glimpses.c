#include "user/capture/glimpses.h"

#include <sys/param.h>

enum {
	MOST_ROOTS = 32 /* Each takes a descriptor. */
};

static struct root *shared_root(struct glimpses *glimpses, uint32_t tid)
{
	struct root *root = root_open(task_path(tid, "root").text);

	vec_for_each(known, &glimpses->roots) {
		if (root_equal(root, *known)) {
			root_unref(root);
			return *known;
		}
	}
	if (root && glimpses->roots.count < MOST_ROOTS) {
		vec_push(&glimpses->roots, root);
		return root;
	}
	root_unref(root);
	return NULL;
}

void glimpses_take(struct glimpses *glimpses, const struct sample_record *sample, uint64_t identity,
		   bool with_program)
{
	struct glimpse *glimpse = intmap_get_pointer(&glimpses->by_identity, identity);

	if (!glimpse) {
		glimpse = xcalloc(1, sizeof(*glimpse));
		glimpse->root = shared_root(glimpses, sample->tid);
		if (with_program)
			glimpse->program = program_view_read(sample->pid, sample->tid, true);
		intmap_put_pointer(&glimpses->by_identity, identity, glimpse);
	}
	glimpse->last_sample_ns = MAX(glimpse->last_sample_ns, sample->time_ns);
}

void glimpses_forget(struct glimpses *glimpses, uint64_t until_ns)
{
	struct intmap kept = { 0 };

	intmap_for_each(entry, &glimpses->by_identity) {
		struct glimpse *glimpse = entry->pointer;

		if (glimpse->last_sample_ns > until_ns) {
			intmap_put_pointer(&kept, entry->key, glimpse);
		} else {
			program_view_free(&glimpse->program);
			free(glimpse);
		}
	}
	intmap_free(&glimpses->by_identity);
	glimpses->by_identity = kept;
	if (kept.count)
		return;
	vec_for_each(root, &glimpses->roots)
		root_unref(*root);
	vec_free(&glimpses->roots);
}
