#include "user/otlp/dictionary.h"

#include "user/base/protobuf.h"
#include "user/base/text.h"
#include "user/model/names.h"

enum {
	ENTRY_OVERHEAD = 4 /* A tag and a length. */
};

void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct catalog *catalog)
{
	*dictionary = (struct otlp_dictionary){ 0 };
	otlp_definitions_init(&dictionary->definitions, catalog);
	interner_add(&dictionary->attributes, "", 0);
	interner_add(&dictionary->stacks, "", 0);
}

void otlp_dictionary_deinit(struct otlp_dictionary *dictionary)
{
	otlp_definitions_deinit(&dictionary->definitions);
	for (enum otlp_table table = TABLE_MAPPINGS; table < TABLE_END; table++) {
		vec_free(&dictionary->tables[table].indices);
		vec_free(&dictionary->tables[table].ids);
		vec_free(&dictionary->tables[table].encoded);
	}
	interner_free(&dictionary->attributes);
	interner_free(&dictionary->stacks);
	vec_free(&dictionary->stack);
	vec_free(&dictionary->inner);
	vec_free(&dictionary->message);
}

/* Gives a definition its index. True if that is new, and the caller must write the entry. */
static inline bool take_index(struct otlp_selection *table, uint32_t id, uint32_t *ret)
{
	uint32_t *index = idmap_at(&table->indices, id);
	bool is_new = id && !*index;

	if (is_new) {
		vec_push(&table->ids, id);
		*index = (uint32_t)table->ids.count;
	}
	*ret = *index;
	return is_new;
}

/* These two empty `entry`. */
static void append_entry(struct otlp_dictionary *dictionary, enum otlp_table table, byte_vec *entry)
{
	dictionary->size += entry->count + ENTRY_OVERHEAD;
	protobuf_nest(&dictionary->tables[table].encoded, table, entry);
}

static uint32_t intern_entry(struct otlp_dictionary *dictionary, struct interner *table,
			     byte_vec *entry)
{
	uint32_t count = interner_count(table);
	uint32_t index = interner_add(table, entry->items, entry->count);

	if (index == count)
		dictionary->size += entry->count + ENTRY_OVERHEAD;
	entry->count = 0;
	return index;
}

/* Strings are copied only at the end, where their cache misses overlap. */
static uint32_t use_string(struct otlp_dictionary *dictionary, uint32_t id)
{
	uint32_t index = 0;

	if (take_index(&dictionary->tables[TABLE_STRINGS], id, &index))
		dictionary->size +=
			interner_size(&dictionary->definitions.strings, id) + ENTRY_OVERHEAD;
	return index;
}

uint32_t otlp_add_string(struct otlp_dictionary *dictionary, const char *text)
{
	return use_string(dictionary, otlp_define_string(&dictionary->definitions, text));
}

void otlp_put_text_value(byte_vec *out, const char *text)
{
	AUTO_BUFFER byte_vec valid = { 0 };
	AUTO_BUFFER byte_vec any = { 0 };

	put_escaped(&valid, TEXT_UTF8, text);
	protobuf_nest(&any, ANY_STRING, &valid);
	protobuf_nest(out, ATTRIBUTE_VALUE, &any);
}

void otlp_put_number_value(byte_vec *out, unsigned int any_field, uint64_t value)
{
	AUTO_BUFFER byte_vec any = { 0 };

	/* A member of a oneof is written even if it is zero. */
	put_varint(&any, any_field << 3 | WIRE_VARINT);
	put_varint(&any, value);
	protobuf_nest(out, ATTRIBUTE_VALUE, &any);
}

static uint32_t add_text_attribute(struct otlp_dictionary *dictionary, const char *key,
				   const char *text)
{
	protobuf_number(&dictionary->inner, ATTRIBUTE_KEY, otlp_add_string(dictionary, key));
	otlp_put_text_value(&dictionary->inner, text);
	return intern_entry(dictionary, &dictionary->attributes, &dictionary->inner);
}

void otlp_list_text(struct otlp_dictionary *dictionary, byte_vec *list, const char *key,
		    const char *text)
{
	if (*text)
		put_varint(list, add_text_attribute(dictionary, key, text));
}

static void list_number(struct otlp_dictionary *dictionary, byte_vec *list, const char *key,
			unsigned int any_field, uint64_t value)
{
	protobuf_number(&dictionary->inner, ATTRIBUTE_KEY, otlp_add_string(dictionary, key));
	otlp_put_number_value(&dictionary->inner, any_field, value);
	put_varint(list, intern_entry(dictionary, &dictionary->attributes, &dictionary->inner));
}

void otlp_list_integer(struct otlp_dictionary *dictionary, byte_vec *list, const char *key,
		       uint64_t value)
{
	list_number(dictionary, list, key, ANY_INTEGER, value);
}

static uint32_t use_mapping(struct otlp_dictionary *dictionary, uint32_t id)
{
	const struct interner *strings = &dictionary->definitions.strings;
	uint32_t index = 0;

	if (!take_index(&dictionary->tables[TABLE_MAPPINGS], id, &index))
		return index;

	const struct module *module = interner_bytes(&dictionary->definitions.mappings, id);
	AUTO_BUFFER byte_vec list = { 0 };
	byte_vec *message = &dictionary->message;

	otlp_list_text(dictionary, &list, "process.executable.build_id.gnu",
		       interner_bytes(strings, module->build_id));
	otlp_list_text(dictionary, &list, "process.executable.build_id.htlhash",
		       interner_bytes(strings, module->content_hash));
	list_number(dictionary, &list, "pprof.mapping.has_functions", ANY_BOOL, true);
	protobuf_number(message, MAPPING_START, module->start);
	protobuf_number(message, MAPPING_LIMIT, module->end);
	protobuf_number(message, MAPPING_OFFSET, module->offset);
	protobuf_number(message, MAPPING_FILE, use_string(dictionary, module->path));
	protobuf_nest(message, MAPPING_ATTRIBUTES, &list);
	append_entry(dictionary, TABLE_MAPPINGS, message);
	return index;
}

static uint32_t use_frame_type(struct otlp_dictionary *dictionary, uint32_t type)
{
	uint32_t *known = &dictionary->frame_types[type];

	if (!*known)
		*known = add_text_attribute(dictionary, "profile.frame.type",
					    type == RUST_FRAME_TYPE ? "rust"
					    : type == FRAME_PYTHON  ? "cpython"
								    : frame_kind_name(type));
	return *known;
}

static void put_line(struct otlp_dictionary *dictionary, const struct otlp_line *line)
{
	byte_vec *inner = &dictionary->inner;
	uint32_t function = 0;

	if (take_index(&dictionary->tables[TABLE_FUNCTIONS], line->function, &function)) {
		protobuf_number(inner, FUNCTION_NAME, use_string(dictionary, line->name));
		protobuf_number(inner, FUNCTION_FILE, use_string(dictionary, line->file));
		append_entry(dictionary, TABLE_FUNCTIONS, inner);
	}
	protobuf_number(inner, LINE_FUNCTION, function);
	protobuf_number(inner, LINE_NUMBER, line->number);
	protobuf_number(inner, LINE_COLUMN, line->column);
	protobuf_nest(&dictionary->message, LOCATION_LINES, inner);
}

static void put_location(struct otlp_dictionary *dictionary, const struct interned *entry)
{
	const struct otlp_location *location = entry->bytes;
	size_t count = (entry->size - sizeof(*location)) / sizeof(*location->lines);
	uint32_t mapping = use_mapping(dictionary, location->mapping);
	byte_vec *message = &dictionary->message;

	protobuf_number(message, LOCATION_MAPPING, mapping);
	protobuf_number(message, LOCATION_ADDRESS, location->address);
	for (size_t i = 0; i < count; i++)
		put_line(dictionary, &location->lines[i]);
	if (location->frame_type != FRAME_MARKER)
		protobuf_number(message, LOCATION_ATTRIBUTES,
				use_frame_type(dictionary, location->frame_type));
	append_entry(dictionary, TABLE_LOCATIONS, message);
}

/* Each loop waits for the cache misses of all the locations at once. */
static void put_locations(struct otlp_dictionary *dictionary, const uint32_t *ids, size_t count)
{
	const struct otlp_definitions *definitions = &dictionary->definitions;
	const struct interned *entries = definitions->locations.entries.items;

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(entries[ids[i]].bytes);
	for (size_t i = 0; i < count; i++) {
		const struct otlp_location *location = entries[ids[i]].bytes;

		__builtin_prefetch(&definitions->strings.entries.items[location->lines->name]);
	}
	for (size_t i = 0; i < count; i++)
		put_location(dictionary, &entries[ids[i]]);
}

uint32_t otlp_add_stack(struct otlp_dictionary *dictionary, const frame_id *frames, uint32_t depth)
{
	struct otlp_selection *locations = &dictionary->tables[TABLE_LOCATIONS];
	size_t known = locations->ids.count;

	dictionary->stack.count = 0;
	otlp_define_stack(&dictionary->definitions, frames, depth, &dictionary->stack);
	vec_for_each(id, &dictionary->stack)
		take_index(locations, *id, id);
	put_locations(dictionary, locations->ids.items + known, locations->ids.count - known);
	vec_for_each(index, &dictionary->stack)
		put_varint(&dictionary->inner, *index);
	protobuf_nest(&dictionary->message, STACK_LOCATIONS, &dictionary->inner);
	return intern_entry(dictionary, &dictionary->stacks, &dictionary->message);
}

static void put_table(const struct otlp_dictionary *dictionary, enum otlp_table table,
		      byte_vec *out)
{
	const struct otlp_selection *selection = &dictionary->tables[table];
	const struct interner *strings = &dictionary->definitions.strings;

	if (table == TABLE_ATTRIBUTES || table == TABLE_STACKS) {
		const struct interner *own =
			table == TABLE_STACKS ? &dictionary->stacks : &dictionary->attributes;

		vec_for_each(entry, &own->entries)
			protobuf_bytes(out, table, entry->bytes, entry->size);
		return;
	}
	protobuf_bytes(out, table, "", 0);
	put_bytes(out, selection->encoded.items, selection->encoded.count);
	if (table == TABLE_STRINGS)
		vec_for_each(id, &selection->ids)
			protobuf_bytes(out, table, interner_bytes(strings, *id),
				       interner_size(strings, *id));
}

static void restart(struct interner *table)
{
	interner_free(table);
	interner_add(table, "", 0);
}

void otlp_dictionary_take(struct otlp_dictionary *dictionary, size_t kept_size, byte_vec *out)
{
	const struct catalog *catalog = dictionary->definitions.catalog;
	AUTO_BUFFER byte_vec message = { 0 };

	vec_reserve(&message, dictionary->size);
	for (enum otlp_table table = TABLE_MAPPINGS; table < TABLE_END; table++) {
		struct otlp_selection *selection = &dictionary->tables[table];

		put_table(dictionary, table, &message);
		vec_for_each(id, &selection->ids)
			selection->indices.items[*id] = 0;
		selection->ids.count = selection->encoded.count = 0;
	}
	protobuf_nest(out, REQUEST_DICTIONARY, &message);
	restart(&dictionary->attributes);
	restart(&dictionary->stacks);
	memset(dictionary->frame_types, 0, sizeof(dictionary->frame_types));
	dictionary->size = 0;
	if (otlp_definitions_memory(&dictionary->definitions) > kept_size) {
		otlp_dictionary_deinit(dictionary);
		otlp_dictionary_init(dictionary, catalog);
	}
}
