#include "user/unwind/arena.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "user/base/clock.h"
#include "user/base/vec.h"
#include "user/unwind/inner_map.h"

enum {
	SMALLEST_SHARD = (512 << 10) / sizeof(union cell),
	LARGEST_SHARD = 1 << ARENA_CELL_BITS,
	FIRST_SHARD = 1, /* So that address 0 can mean none. */
};

/* Far longer than any BPF program runs, even on a virtual CPU that is preempted. */
#define GRACE_NS NS_PER_SECOND

struct released {
	struct extent extent;
	uint64_t time_ns;
};

struct arena {
	int map_fd;
	size_t total_cells;
	uint64_t allocations;
	struct {
		union cell *cells;
		uint32_t count;
	} shards[ARENA_SHARDS];
	VEC(struct extent) spare; /* In address order, and never adjacent. */
	VEC(struct released) released;
};

static uint32_t shard_of(uint32_t address)
{
	return address >> ARENA_CELL_BITS;
}

struct arena *arena_create(int map_fd)
{
	struct arena *arena = xcalloc(1, sizeof(*arena));

	arena->map_fd = map_fd;
	return arena;
}

static void unmap_shard(struct arena *arena, uint32_t index)
{
	munmap(arena->shards[index].cells, arena->shards[index].count * sizeof(union cell));
	arena->total_cells -= arena->shards[index].count;
	arena->shards[index].cells = NULL;
}

void arena_destroy(struct arena *arena)
{
	if (!arena)
		return;
	for (uint32_t index = FIRST_SHARD; index < ARENA_SHARDS; index++)
		if (arena->shards[index].cells)
			unmap_shard(arena, index);
	vec_free(&arena->spare);
	vec_free(&arena->released);
	free(arena);
}

static void *map_shard(const struct arena *arena, uint32_t index, uint32_t cells)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	AUTO_CLOSE int fd = -1;

	if (arena->map_fd >= 0) {
		fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "stackprof_table", sizeof(uint32_t),
				    sizeof(union cell), cells, &options);
		if (fd < 0 || inner_map_set(arena->map_fd, index, fd))
			return MAP_FAILED;
	}
	return mmap(NULL, cells * sizeof(union cell), PROT_READ | PROT_WRITE,
		    MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
}

/* Returns its place among the spare extents, after merging it with its neighbours. */
static size_t add_spare(struct arena *arena, struct extent extent)
{
	size_t at = 0;

	while (at < arena->spare.count && arena->spare.items[at].address < extent.address)
		at++;
	vec_insert(&arena->spare, at, extent);

	for (size_t next = MIN(at + 1, arena->spare.count - 1); next && next >= at; next--) {
		struct extent *right = &arena->spare.items[next];
		struct extent *left = right - 1;

		if (left->address + left->cells != right->address)
			continue;
		left->cells += right->cells;
		vec_remove(&arena->spare, next);
		if (next == at)
			return at - 1;
	}
	return at;
}

static bool add_shard(struct arena *arena, size_t needed)
{
	/* A shard stops short of the next one's addresses, so that extents never merge across. */
	size_t usual = MIN(MAX(arena->total_cells / 16, SMALLEST_SHARD), LARGEST_SHARD - 1);
	size_t cells = MAX(needed, usual);
	uint32_t index = FIRST_SHARD;

	while (index < ARENA_SHARDS && arena->shards[index].cells)
		index++;
	if (index == ARENA_SHARDS || cells >= LARGEST_SHARD)
		return false;

	void *memory = map_shard(arena, index, cells);

	if (memory == MAP_FAILED)
		return false;
	arena->shards[index].cells = memory;
	arena->shards[index].count = cells;
	arena->total_cells += cells;
	add_spare(arena, (struct extent){ index << ARENA_CELL_BITS, .cells = cells });
	return true;
}

struct extent arena_allocate(struct arena *arena, size_t cells)
{
	do {
		vec_for_each(spare, &arena->spare) {
			if (spare->cells < cells)
				continue;

			struct extent taken = { spare->address, cells, ++arena->allocations };
			spare->address += cells;
			spare->cells -= cells;
			if (!spare->cells)
				vec_remove(&arena->spare, spare - arena->spare.items);
			return taken;
		}
	} while (add_shard(arena, cells));
	return (struct extent){ 0 };
}

void arena_release(struct arena *arena, struct extent *extent)
{
	if (extent->cells)
		vec_push(&arena->released, (struct released){ *extent, monotonic_ns() });
	*extent = (struct extent){ 0 };
}

static void reclaim_extent(struct arena *arena, struct extent extent)
{
	uint32_t index = shard_of(extent.address);
	size_t at = add_spare(arena, extent);

	if (index == FIRST_SHARD || arena->spare.items[at].cells < arena->shards[index].count ||
	    (arena->map_fd >= 0 && inner_map_set(arena->map_fd, index, -1)))
		return;
	vec_remove(&arena->spare, at);
	unmap_shard(arena, index);
}

void arena_reclaim(struct arena *arena)
{
	uint64_t now = monotonic_ns();
	size_t kept = 0;

	vec_for_each(released, &arena->released) {
		if (now - released->time_ns >= GRACE_NS)
			reclaim_extent(arena, released->extent);
		else
			arena->released.items[kept++] = *released;
	}
	arena->released.count = kept;
}

union cell *arena_cell(const struct arena *arena, uint32_t address)
{
	return &arena->shards[shard_of(address)].cells[address % LARGEST_SHARD];
}

size_t arena_memory(const struct arena *arena)
{
	return arena->total_cells * sizeof(union cell);
}
