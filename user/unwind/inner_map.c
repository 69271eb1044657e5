/*
 * The kernel makes the change at once, then blocks the caller for an RCU grace period of some
 * 20 ms. With one ring for each CPU that would add up to seconds, so a thread does the waiting.
 */
#include "user/unwind/inner_map.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "user/base/memory.h"

struct change {
	int outer_fd;
	int inner_fd;
	uint32_t index;
	atomic_int error;
	atomic_int references;
};

static void change_unref(struct change *change)
{
	if (atomic_fetch_sub(&change->references, 1) == 1)
		free(change);
}

static void *apply(void *argument)
{
	struct change *change = argument;

	change->error = change->inner_fd < 0 ? bpf_map_delete_elem(change->outer_fd, &change->index)
					     : bpf_map_update_elem(change->outer_fd, &change->index,
								   &change->inner_fd, BPF_ANY);
	change_unref(change);
	return NULL;
}

static bool is_in_force(const struct change *change)
{
	uint32_t id;
	bool filled = !bpf_map_lookup_elem(change->outer_fd, &change->index, &id);

	return filled == (change->inner_fd >= 0);
}

int inner_map_set(int outer_fd, uint32_t index, int inner_fd)
{
	struct change *change = xcalloc(1, sizeof(*change));
	pthread_t thread;

	*change = (struct change){ outer_fd, inner_fd, index, .references = 2 };

	int error = pthread_create(&thread, NULL, apply, change);

	if (error) {
		free(change);
	} else {
		pthread_detach(thread);
		while (!(error = -change->error) && !is_in_force(change))
			usleep(20);
		change_unref(change);
	}
	errno = error;
	return error ? fail_errno("cannot add a BPF map") : 0;
}
