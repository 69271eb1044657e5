#include "user/base/idmap.h"
#include "user/base/text.h"
#include "user/export/formats.h"

struct line {
	const uint32_t *names; /* Root first. */
	size_t depth;
	uint64_t weight;
};

/* Stacks that differ only in their lines or addresses make one line here. */
struct folder {
	const struct catalog *catalog;
	struct interner names; /* As they are written. */
	idmap frame_names;     /* Plus one. */
	struct interner paths;
	VEC(struct line) lines;
};

static uint32_t name_of(struct folder *folder, frame_id frame)
{
	uint32_t *known = idmap_at(&folder->frame_names, frame);

	if (!*known) {
		string_id name = catalog_frame(folder->catalog, frame)->name;
		AUTO_BUFFER byte_vec text = { 0 };

		put_text(&text, TEXT_FOLDED, catalog_string(folder->catalog, name),
			 catalog_string_size(folder->catalog, name));
		if (!name)
			put_string(&text, "[unnamed]");
		*known = interner_add(&folder->names, text.items, text.count) + 1;
	}
	return *known - 1;
}

static void fold(struct folder *folder, const struct profile *profile)
{
	AUTO_FREE uint32_t *lines = xcalloc(profile_stack_count(profile) + 1, sizeof(*lines));
	VEC(uint32_t) path = { 0 };

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		path.count = 0;
		for (uint32_t i = stack.depth; i--;)
			vec_push(&path, name_of(folder, stack.frames[i]));

		uint32_t line =
			interner_add(&folder->paths, path.items, path.count * sizeof(uint32_t));

		if (line == folder->lines.count)
			vec_push(&folder->lines,
				 (struct line){ interner_bytes(&folder->paths, line), path.count,
						0 });
		lines[id] = line;
	}
	vec_for_each(entry, &profile->entries)
		folder->lines.items[lines[entry->stack]].weight += entry->amount.weight;
	vec_free(&path);
}

static int compare_lines(const void *left, const void *right, void *names)
{
	const struct line *a = left;
	const struct line *b = right;

	for (size_t i = 0; i < a->depth && i < b->depth; i++)
		if (a->names[i] != b->names[i])
			return strcmp(interner_bytes(names, a->names[i]),
				      interner_bytes(names, b->names[i]));
	return COMPARE(a->depth, b->depth);
}

int folded_write(const struct profile *profile, struct outfile *file)
{
	struct folder folder = { .catalog = profile->catalog };
	byte_vec *out = &file->buffer;
	int result = 0;

	fold(&folder, profile);
	if (folder.lines.count)
		qsort_r(folder.lines.items, folder.lines.count, sizeof(struct line), compare_lines,
			&folder.names);
	vec_for_each(line, &folder.lines) {
		for (size_t i = 0; i < line->depth; i++) {
			put_bytes(out, interner_bytes(&folder.names, line->names[i]),
				  interner_size(&folder.names, line->names[i]));
			put_byte(out, i + 1 < line->depth ? ';' : ' ');
		}
		put_decimal(out, totals_units(&profile->totals, line->weight));
		put_byte(out, '\n');
		result = outfile_drain(file);
		if (result)
			break;
	}
	interner_free(&folder.names);
	vec_free(&folder.frame_names);
	interner_free(&folder.paths);
	vec_free(&folder.lines);
	return result;
}
