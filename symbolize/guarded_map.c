#include "symbolize/guarded_map.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#include "user/base/memory.h"

/* Records are reused but never freed, so the signal handler can walk them without a lock. */
struct guarded_map {
	_Atomic(char *) start; /* NULL while the record is spare. */
	atomic_size_t size;
	atomic_bool cut;
	struct guarded_map *older;
	struct guarded_map *next_spare;
};

static _Atomic(struct guarded_map *) newest_record;
static struct guarded_map *spare_records;
static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction previous_action;

static bool replace_with_zeroes(const void *address)
{
	for (struct guarded_map *map = newest_record; map; map = map->older) {
		char *start = map->start;
		size_t size = map->size;

		if (!start || (uintptr_t)address - (uintptr_t)start >= size || start != map->start)
			continue;
		map->cut = true;
		return mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
			    0) != MAP_FAILED;
	}
	return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	int saved = errno;

	if (info->si_code <= 0 || !replace_with_zeroes(info->si_addr)) {
		sigaction(SIGBUS, &previous_action, NULL);
		raise(SIGBUS);
	}
	errno = saved;
}

static struct guarded_map *take_record(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };

	pthread_mutex_lock(&records_lock);
	if (!newest_record)
		sigaction(SIGBUS, &action, &previous_action);

	struct guarded_map *map = spare_records;

	if (map) {
		spare_records = map->next_spare;
	} else {
		map = xcalloc(1, sizeof(*map));
		map->older = newest_record;
		newest_record = map;
	}
	pthread_mutex_unlock(&records_lock);
	return map;
}

struct guarded_map *guarded_map_create(int fd, size_t size)
{
	/* One page more, so that a string whose end is overwritten still stops inside the guard. */
	size_t padded = size + (size_t)getpagesize();
	void *start = mmap(NULL, padded, PROT_READ, MAP_PRIVATE, fd, 0);

	if (start == MAP_FAILED) {
		fail_errno("cannot map the file");
		return NULL;
	}

	struct guarded_map *map = take_record();

	map->cut = false;
	map->size = padded;
	map->start = start;
	return map;
}

void guarded_map_destroy(struct guarded_map *map)
{
	if (!map)
		return;
	munmap(atomic_exchange(&map->start, NULL), map->size);
	pthread_mutex_lock(&records_lock);
	map->next_spare = spare_records;
	spare_records = map;
	pthread_mutex_unlock(&records_lock);
}

const void *guarded_map_bytes(const struct guarded_map *map)
{
	return map->start;
}

bool guarded_map_was_cut(const struct guarded_map *map)
{
	return map->cut;
}
