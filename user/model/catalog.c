#include "user/model/catalog.h"

_Static_assert(sizeof(struct module) == 40, "interned structures must have no padding");
_Static_assert(sizeof(struct frame) == 32, "interned structures must have no padding");

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){ 0 };
	catalog_add_string(catalog, "");
	catalog_add_module(catalog, &(struct module){ 0 });
	catalog_add_frame(catalog, &(struct frame){ 0 });
	catalog_add_process(catalog, &(struct process){ 0 });
}

void catalog_deinit(struct catalog *catalog)
{
	interner_free(&catalog->strings);
	interner_free(&catalog->modules);
	interner_free(&catalog->frames);
	interner_free(&catalog->processes);
}

size_t catalog_memory(const struct catalog *catalog)
{
	return interner_memory(&catalog->strings) + interner_memory(&catalog->modules) +
	       interner_memory(&catalog->frames) + interner_memory(&catalog->processes);
}

string_id catalog_add_bytes(struct catalog *catalog, const void *bytes, size_t size)
{
	return interner_add(&catalog->strings, bytes, size);
}

string_id catalog_add_string(struct catalog *catalog, const char *text)
{
	return text ? catalog_add_bytes(catalog, text, strlen(text)) : 0;
}

module_id catalog_add_module(struct catalog *catalog, const struct module *module)
{
	return interner_add(&catalog->modules, module, sizeof(*module));
}

frame_id catalog_add_frame(struct catalog *catalog, const struct frame *frame)
{
	return interner_add(&catalog->frames, frame, sizeof(*frame));
}

frame_id catalog_add_marker(struct catalog *catalog, const char *name)
{
	struct frame marker = { .name = catalog_add_string(catalog, name), .kind = FRAME_MARKER };

	return catalog_add_frame(catalog, &marker);
}

process_id catalog_add_process(struct catalog *catalog, const struct process *process)
{
	return interner_add(&catalog->processes, process, sizeof(*process));
}
