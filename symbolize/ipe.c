#include "symbolize/ipe.h"

#include <elf.h>
#include <sys/param.h>

#include "symbolize/ipe_node.h"

enum {
	/* An eventlog's id is the address of the info table, which stands just before the code. */
	INFO_TABLE_SIZE = 16,
	MAX_PLACES = 1 << 24,
	MAX_RETURN_POINTS_IN_FUNCTION = 4096,
	MAX_UNPACKED_BYTES = 256 << 20,
};

struct place {
	uint64_t info_pointer;
	uint32_t node;
	uint32_t index;
};

struct ipe_table {
	struct image *image;
	struct pointers pointers;
	VEC(struct ipe_node) nodes;
	VEC(struct place) places; /* In address order. */
	size_t unpacked_bytes;
	char *location;
};

/* Stops at the first entry that is not for code: then this was no node. */
static bool add_node(struct ipe_table *table, const struct ipe_node *node, size_t *budget)
{
	size_t count_before = table->places.count;
	uint64_t start, end, offset;

	image_code_extent(table->image, &start, &end, &offset);
	for (uint32_t i = 0; i < node->count; i++) {
		uint64_t info_pointer = ipe_node_info_pointer(&table->pointers, node, i);

		if (!*budget || !info_pointer || info_pointer < start || info_pointer > end) {
			table->places.count = count_before;
			return false;
		}
		--*budget;
		vec_push(&table->places, { info_pointer, (uint32_t)table->nodes.count, i });
	}
	vec_push(&table->nodes, *node);
	return true;
}

static void scan(struct ipe_table *table, struct image_span data, size_t *budget)
{
	for (data = image_span_from(data, -data.address % 8);
	     cursor_left(&data.bytes) && *budget;) {
		struct ipe_node node;
		bool found = ipe_node_recognise(&table->pointers, data, &node) &&
			     add_node(table, &node, budget);

		data = image_span_from(data, found ? node.size : sizeof(uint64_t));
	}
}

static int compare_places(const void *a, const void *b)
{
	return COMPARE(((const struct place *)a)->info_pointer,
		       ((const struct place *)b)->info_pointer);
}

struct ipe_table *ipe_table_create(struct image *image)
{
	struct ipe_table *table = xcalloc(1, sizeof(*table));
	struct segment_header segment;
	struct cursor file = image_bytes(image);
	size_t unscanned = image_is_64_bit(image) ? cursor_left(&file) : 0;
	/* Each real entry has a word of its own, but crafted nodes can all share one array. */
	size_t budget = MIN(MAX_PLACES, cursor_left(&file) / sizeof(uint64_t));

	table->image = image_ref(image);
	table->pointers.image = image;
	for (size_t i = 0; image_segment_header(image, i, &segment); i++) {
		if (segment.type != PT_LOAD || !(segment.flags & PF_W) ||
		    cursor_left(&segment.bytes) > unscanned)
			continue;
		unscanned -= cursor_left(&segment.bytes);
		scan(table, (struct image_span){ segment.bytes, segment.address }, &budget);
	}
	pointers_free(&table->pointers);
	if (!table->places.count) {
		ipe_table_destroy(table);
		return NULL;
	}
	vec_sort(&table->places, compare_places);
	return table;
}

void ipe_table_destroy(struct ipe_table *table)
{
	if (!table)
		return;
	vec_for_each(node, &table->nodes)
		ipe_node_free(node);
	vec_free(&table->nodes);
	vec_free(&table->places);
	pointers_free(&table->pointers);
	image_unref(table->image);
	free(table->location);
	free(table);
}

size_t ipe_table_memory(const struct ipe_table *table)
{
	if (!table)
		return 0;
	return sizeof(*table) + table->unpacked_bytes +
	       table->nodes.capacity * sizeof(struct ipe_node) +
	       table->places.capacity * sizeof(struct place);
}

static struct ipe_record record_of(struct ipe_table *table, const struct place *place)
{
	struct ipe_node *node = &table->nodes.items[place->node];
	bool was_compressed = node->is_compressed;

	if (was_compressed && table->unpacked_bytes > MAX_UNPACKED_BYTES)
		return (struct ipe_record){ "", "", "", "", "", false };

	struct ipe_record record = ipe_node_record(&table->pointers, node, place->index);

	if (was_compressed)
		table->unpacked_bytes +=
			node->unpacked_entries.capacity + node->unpacked_strings.capacity;
	return record;
}

static bool make_entry(struct ipe_table *table, struct ipe_record record, struct ipe_entry *entry)
{
	free(table->location);
	table->location = xasprintf("%s%s%s", record.file, record.file[0] ? ":" : "", record.span);
	*entry = (struct ipe_entry){ record.table_name, record.label, record.module,
				     table->location };
	return record.module[0] != 0;
}

static const struct place *last_at_or_below(const struct ipe_table *table, uint64_t address)
{
	size_t low = 0;

	for (size_t high = table ? table->places.count : 0; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (table->places.items[middle].info_pointer <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &table->places.items[low - 1] : NULL;
}

bool ipe_table_find_id(struct ipe_table *table, uint64_t id, struct ipe_entry *entry)
{
	const struct place *place = last_at_or_below(table, id + INFO_TABLE_SIZE);

	if (table && table->nodes.items[0].has_id) {
		for (uint32_t i = 0; i < table->nodes.count; i++) {
			struct place numbered = { .node = i, .index = (uint32_t)id };

			if (table->nodes.items[i].id == id >> 32 &&
			    numbered.index < table->nodes.items[i].count)
				return make_entry(table, record_of(table, &numbered), entry);
		}
		return false;
	}
	return place && place->info_pointer == id + INFO_TABLE_SIZE &&
	       make_entry(table, record_of(table, place), entry);
}

static bool in_one_module(struct ipe_table *table, const struct place *a, const struct place *b)
{
	if (table->nodes.items[a->node].layout != IPE_LAYOUT_POINTERS)
		return a->node == b->node;
	return !strcmp(record_of(table, a).module, record_of(table, b).module);
}

bool ipe_table_describe(struct ipe_table *table, uint64_t address, bool is_info_pointer,
			struct ipe_entry *entry)
{
	const struct place *place = last_at_or_below(table, address);

	if (!place)
		return false;
	/* Nothing marks the end of a module's last entry, and code with no entries may follow it.
	 */
	if (place->info_pointer != address &&
	    (is_info_pointer || place == vec_last(&table->places) ||
	     !in_one_module(table, place, place + 1)))
		return false;

	struct ipe_record own = record_of(table, place);
	struct ipe_record record = own;

	for (size_t i = 0; !own.label[0] && record.is_return_point; i++, place--) {
		if (i == MAX_RETURN_POINTS_IN_FUNCTION || place == table->places.items ||
		    !in_one_module(table, place, place - 1))
			return make_entry(table, own, entry);
		record = record_of(table, place - 1);
	}
	return make_entry(table, record, entry);
}
