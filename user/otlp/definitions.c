#include "user/otlp/definitions.h"

#include "user/base/text.h"

void otlp_definitions_init(struct otlp_definitions *definitions, const struct catalog *catalog)
{
	*definitions = (struct otlp_definitions){ .catalog = catalog };
	interner_add(&definitions->strings, "", 0);
	interner_add(&definitions->mappings, "", 0);
	interner_add(&definitions->functions, "", 0);
	interner_add(&definitions->locations, "", 0);
}

void otlp_definitions_deinit(struct otlp_definitions *definitions)
{
	otlp_definitions_forget(definitions);
	interner_free(&definitions->strings);
	interner_free(&definitions->mappings);
	interner_free(&definitions->functions);
	interner_free(&definitions->locations);
	vec_free(&definitions->text);
	vec_free(&definitions->location);
}

size_t otlp_definitions_memory(const struct otlp_definitions *definitions)
{
	return interner_memory(&definitions->strings) + interner_memory(&definitions->mappings) +
	       interner_memory(&definitions->functions) + interner_memory(&definitions->locations) +
	       interner_memory(&definitions->chains.chains);
}

void otlp_definitions_forget(struct otlp_definitions *definitions)
{
	vec_free(&definitions->string_ids);
	locations_free(&definitions->chains);
	vec_free(&definitions->location_ids);
}

uint32_t otlp_define_string(struct otlp_definitions *definitions, const char *text)
{
	definitions->text.count = 0;
	put_escaped(&definitions->text, TEXT_UTF8, text);
	return interner_add(&definitions->strings, definitions->text.items,
			    definitions->text.count);
}

static uint32_t define_name(struct otlp_definitions *definitions, string_id id)
{
	uint32_t *known = idmap_at(&definitions->string_ids, id);

	if (!*known && id)
		*known = otlp_define_string(definitions, catalog_string(definitions->catalog, id));
	return *known;
}

/* A mapping must have a build id, so a module with none, such as the kernel, gets no mapping. */
static uint32_t define_mapping(struct otlp_definitions *definitions, module_id id)
{
	struct module module = *catalog_module(definitions->catalog, id);

	module.build_id = define_name(definitions, module.build_id);
	module.content_hash = define_name(definitions, module.content_hash);
	if (!module.build_id && !module.content_hash)
		return 0;
	module.path = define_name(definitions, module.path);
	return interner_add(&definitions->mappings, &module, sizeof(module));
}

static struct otlp_line define_line(struct otlp_definitions *definitions, frame_id id)
{
	const struct frame *frame = catalog_frame(definitions->catalog, id);
	uint32_t name = define_name(definitions, frame->name);

	/* A function must have a name, and a GHC program may annotate a stack with empty text. */
	if (!name)
		name = otlp_define_string(definitions, "[no name]");

	uint32_t key[] = { name, define_name(definitions, frame->file) };

	return (struct otlp_line){ interner_add(&definitions->functions, key, sizeof(key)), key[0],
				   key[1], frame->line, frame->column };
}

static uint32_t define_location(struct otlp_definitions *definitions, const frame_id *frames,
				uint32_t count)
{
	const struct frame *physical = catalog_frame(definitions->catalog, frames[count - 1]);
	bool is_rust = physical->kind == FRAME_NATIVE &&
		       ends_with(catalog_string(definitions->catalog, physical->file), ".rs");
	uint32_t mapping = define_mapping(definitions, physical->module);
	struct otlp_location head = { mapping ? physical->address : 0, mapping,
				      is_rust ? RUST_FRAME_TYPE : physical->kind };
	byte_vec *location = &definitions->location;

	location->count = 0;
	put_bytes(location, &head, sizeof(head));
	for (uint32_t i = 0; i < count; i++) {
		struct otlp_line line = define_line(definitions, frames[i]);

		put_bytes(location, &line, sizeof(line));
	}
	return interner_add(&definitions->locations, location->items, location->count);
}

void otlp_define_stack(struct otlp_definitions *definitions, const frame_id *frames, uint32_t depth,
		       otlp_ids *ids)
{
	for (uint32_t at = 0; at < depth;) {
		struct location_match match = locations_match(
			&definitions->chains, definitions->catalog, frames + at, depth - at);

		if (match.is_new)
			vec_push(&definitions->location_ids,
				 define_location(definitions, frames + at, match.depth));
		vec_push(ids, definitions->location_ids.items[match.number]);
		at += match.depth;
	}
}
