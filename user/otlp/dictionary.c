#include "user/otlp/dictionary.h"

#include "user/base/protobuf.h"
#include "user/base/text.h"
#include "user/model/names.h"

enum {
	ENTRY_OVERHEAD = 4, /* A tag and a length. */
	RUST_FRAME_TYPE = FRAME_MARKER + 1,
};

/* Empties `entry`. */
static uint32_t add_entry(struct otlp_dictionary *dictionary, enum otlp_table table,
			  byte_vec *entry)
{
	uint32_t count = interner_count(&dictionary->tables[table]);
	uint32_t index = interner_add(&dictionary->tables[table], entry->items, entry->count);

	if (index == count)
		dictionary->size += entry->count + ENTRY_OVERHEAD;
	entry->count = 0;
	return index;
}

void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct catalog *catalog)
{
	*dictionary = (struct otlp_dictionary){ .catalog = catalog };
	for (enum otlp_table table = TABLE_MAPPINGS; table < TABLE_END; table++)
		add_entry(dictionary, table, &dictionary->message);
}

void otlp_dictionary_deinit(struct otlp_dictionary *dictionary)
{
	otlp_dictionary_forget(dictionary);
	for (enum otlp_table table = TABLE_MAPPINGS; table < TABLE_END; table++)
		interner_free(&dictionary->tables[table]);
	vec_free(&dictionary->text);
	vec_free(&dictionary->inner);
	vec_free(&dictionary->message);
	vec_free(&dictionary->stack);
}

void otlp_dictionary_forget(struct otlp_dictionary *dictionary)
{
	vec_free(&dictionary->strings);
	vec_free(&dictionary->mappings);
	locations_free(&dictionary->locations);
	vec_free(&dictionary->location_indices);
}

uint32_t otlp_add_string(struct otlp_dictionary *dictionary, const char *text)
{
	put_escaped(&dictionary->text, TEXT_UTF8, text);
	return add_entry(dictionary, TABLE_STRINGS, &dictionary->text);
}

static uint32_t add_name(struct otlp_dictionary *dictionary, string_id id)
{
	uint32_t *known = idmap_at(&dictionary->strings, id);

	if (!*known && id)
		*known = otlp_add_string(dictionary, catalog_string(dictionary->catalog, id));
	return *known;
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
	return add_entry(dictionary, TABLE_ATTRIBUTES, &dictionary->inner);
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
	put_varint(list, add_entry(dictionary, TABLE_ATTRIBUTES, &dictionary->inner));
}

void otlp_list_integer(struct otlp_dictionary *dictionary, byte_vec *list, const char *key,
		       uint64_t value)
{
	list_number(dictionary, list, key, ANY_INTEGER, value);
}

/* A mapping must have a build id, so a module with none, such as the kernel, gets no mapping. */
static uint32_t add_mapping(struct otlp_dictionary *dictionary, module_id id)
{
	const struct catalog *catalog = dictionary->catalog;
	const struct module *module = catalog_module(catalog, id);
	uint32_t *known = idmap_at(&dictionary->mappings, id);

	if (*known || (!module->build_id && !module->content_hash))
		return *known;

	AUTO_BUFFER byte_vec list = { 0 };
	byte_vec *message = &dictionary->message;

	otlp_list_text(dictionary, &list, "process.executable.build_id.gnu",
		       catalog_string(catalog, module->build_id));
	otlp_list_text(dictionary, &list, "process.executable.build_id.htlhash",
		       catalog_string(catalog, module->content_hash));
	list_number(dictionary, &list, "pprof.mapping.has_functions", ANY_BOOL, true);
	protobuf_number(message, MAPPING_START, module->start);
	protobuf_number(message, MAPPING_LIMIT, module->end);
	protobuf_number(message, MAPPING_OFFSET, module->offset);
	protobuf_number(message, MAPPING_FILE, add_name(dictionary, module->path));
	protobuf_nest(message, MAPPING_ATTRIBUTES, &list);
	*known = add_entry(dictionary, TABLE_MAPPINGS, message);
	return *known;
}

static uint32_t add_frame_type(struct otlp_dictionary *dictionary, const struct frame *frame)
{
	bool is_rust = frame->kind == FRAME_NATIVE &&
		       ends_with(catalog_string(dictionary->catalog, frame->file), ".rs");
	uint32_t *known = &dictionary->frame_types[is_rust ? RUST_FRAME_TYPE : frame->kind];
	const char *name = frame->kind == FRAME_PYTHON ? "cpython" : frame_kind_name(frame->kind);

	if (!*known)
		*known = add_text_attribute(dictionary, "profile.frame.type",
					    is_rust ? "rust" : name);
	return *known;
}

static void put_line(struct otlp_dictionary *dictionary, const struct frame *frame)
{
	byte_vec *inner = &dictionary->inner;

	/* A function must have a name, and a GHC program may annotate a stack with empty text. */
	protobuf_number(inner, FUNCTION_NAME,
			frame->name ? add_name(dictionary, frame->name)
				    : otlp_add_string(dictionary, "[no name]"));
	protobuf_number(inner, FUNCTION_FILE, add_name(dictionary, frame->file));

	uint32_t function = add_entry(dictionary, TABLE_FUNCTIONS, inner);

	protobuf_number(inner, LINE_FUNCTION, function);
	protobuf_number(inner, LINE_NUMBER, frame->line);
	protobuf_number(inner, LINE_COLUMN, frame->column);
	protobuf_nest(&dictionary->message, LOCATION_LINES, inner);
}

static uint32_t add_location(struct otlp_dictionary *dictionary, const frame_id *frames,
			     uint32_t count)
{
	const struct frame *physical = catalog_frame(dictionary->catalog, frames[count - 1]);
	uint32_t mapping = add_mapping(dictionary, physical->module);
	byte_vec *message = &dictionary->message;

	protobuf_number(message, LOCATION_MAPPING, mapping);
	protobuf_number(message, LOCATION_ADDRESS, mapping ? physical->address : 0);
	for (uint32_t i = 0; i < count; i++)
		put_line(dictionary, catalog_frame(dictionary->catalog, frames[i]));
	if (physical->kind != FRAME_MARKER)
		protobuf_number(message, LOCATION_ATTRIBUTES, add_frame_type(dictionary, physical));
	return add_entry(dictionary, TABLE_LOCATIONS, message);
}

uint32_t otlp_add_stack(struct otlp_dictionary *dictionary, const frame_id *frames, uint32_t depth)
{
	for (uint32_t at = 0; at < depth;) {
		struct location_match match = locations_match(
			&dictionary->locations, dictionary->catalog, frames + at, depth - at);

		if (match.is_new)
			vec_push(&dictionary->location_indices,
				 add_location(dictionary, frames + at, match.depth));
		put_varint(&dictionary->stack, dictionary->location_indices.items[match.number]);
		at += match.depth;
	}
	protobuf_nest(&dictionary->message, STACK_LOCATIONS, &dictionary->stack);
	return add_entry(dictionary, TABLE_STACKS, &dictionary->message);
}

void otlp_dictionary_encode(const struct otlp_dictionary *dictionary, byte_vec *out)
{
	AUTO_BUFFER byte_vec message = { 0 };

	vec_reserve(&message, dictionary->size);
	for (enum otlp_table table = TABLE_MAPPINGS; table < TABLE_END; table++)
		vec_for_each(entry, &dictionary->tables[table].entries)
			protobuf_bytes(&message, table, entry->bytes, entry->size);
	protobuf_nest(out, REQUEST_DICTIONARY, &message);
}
