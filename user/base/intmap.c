#include "user/base/intmap.h"

#include "user/base/memory.h"

static void grow(struct intmap *map)
{
	struct intmap old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 8;
	map->entries = xcalloc(map->capacity, sizeof(*map->entries));
	intmap_for_each(entry, &old)
		*intmap_probe(map, entry->key) = *entry;
	free(old.entries);
}

void intmap_put(struct intmap *map, uint64_t key, uint64_t value)
{
	if (map->count * 3 >= map->capacity * 2)
		grow(map);

	struct intmap_entry *entry = intmap_probe(map, key);

	map->count += !entry->value;
	*entry = (struct intmap_entry){ .key = key, .value = value };
}

void intmap_remove(struct intmap *map, uint64_t key)
{
	if (!intmap_get(map, key))
		return;

	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(intmap_probe(map, key) - map->entries);

	/* Later entries move back into the hole, so that no probe ever stops short of its key. */
	for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
		size_t home = intmap_home(map, map->entries[next].key);

		if (((next - home) & mask) >= ((next - hole) & mask)) {
			map->entries[hole] = map->entries[next];
			hole = next;
		}
	}
	map->entries[hole].value = 0;
	map->count--;
}

void intmap_free(struct intmap *map)
{
	free(map->entries);
	*map = (struct intmap){ 0 };
}

struct intmap_entry *intmap_next(const struct intmap *map, const struct intmap_entry *previous)
{
	for (size_t i = previous ? (size_t)(previous - map->entries) + 1 : 0; i < map->capacity;
	     i++)
		if (map->entries[i].value)
			return &map->entries[i];
	return NULL;
}
