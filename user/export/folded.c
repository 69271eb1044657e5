#include <sys/param.h>

#include "user/base/idmap.h"
#include "user/base/text.h"
#include "user/export/formats.h"

struct line {
	/* The ranks of its names, root first. They are big-endian, so memcmp() orders lines. */
	const uint32_t *ranks;
	size_t depth;
	uint64_t weight;
};

struct folder {
	const struct catalog *catalog;
	struct interner names; /* As they are written. */
	idmap string_names;    /* Plus one, here and in the next. */
	idmap frame_names;
	VEC(uint32_t) sorted_names;
	VEC(uint32_t) ranks; /* Of all lines. */
	VEC(struct line) lines;
};

static uint32_t add_name(struct folder *folder, string_id name)
{
	uint32_t *known = idmap_at(&folder->string_names, name);
	AUTO_BUFFER byte_vec text = { 0 };

	if (*known)
		return *known - 1;
	put_text(&text, TEXT_FOLDED, catalog_string(folder->catalog, name),
		 catalog_string_size(folder->catalog, name));
	if (!name)
		put_string(&text, "[unnamed]");
	*known = interner_add(&folder->names, text.items, text.count) + 1;
	return *known - 1;
}

static uint32_t name_of(struct folder *folder, frame_id frame)
{
	uint32_t *known = idmap_at(&folder->frame_names, frame);

	if (!*known)
		*known = add_name(folder, catalog_frame(folder->catalog, frame)->name) + 1;
	return *known - 1;
}

/* The lines get the ids of their names, which rank_names() then replaces. */
static void make_lines(struct folder *folder, const struct profile *profile)
{
	AUTO_FREE struct weighed_stack *stacks = profile_weigh_stacks(profile);
	size_t frames = 0;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++)
		frames += stacks[id].stack.depth;

	uint32_t *next = vec_extend(&folder->ranks, frames);

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = stacks[id].stack;

		vec_push(&folder->lines, (struct line){ next, stack.depth, stacks[id].weight });
		while (stack.depth--)
			*next++ = name_of(folder, stack.frames[stack.depth]);
	}
}

static int compare_names(const void *a, const void *b, void *names)
{
	return strcmp(interner_bytes(names, *(const uint32_t *)a),
		      interner_bytes(names, *(const uint32_t *)b));
}

static void rank_names(struct folder *folder)
{
	uint32_t count = interner_count(&folder->names);
	uint32_t *sorted = vec_extend(&folder->sorted_names, count);
	AUTO_FREE uint32_t *ranks = xcalloc(count, sizeof(*ranks));

	for (uint32_t name = 0; name < count; name++)
		sorted[name] = name;
	qsort_r(sorted, count, sizeof(*sorted), compare_names, &folder->names);
	for (uint32_t rank = 0; rank < count; rank++)
		ranks[sorted[rank]] = htobe32(rank);
	vec_for_each(name, &folder->ranks)
		*name = ranks[*name];
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left;
	const struct line *b = right;
	int order = memcmp(a->ranks, b->ranks, MIN(a->depth, b->depth) * sizeof(*a->ranks));

	return order ? order : COMPARE(a->depth, b->depth);
}

static int put_line(struct outfile *file, const struct folder *folder, const struct line *line,
		    uint64_t count)
{
	for (size_t i = 0; i < line->depth; i++) {
		uint32_t name = folder->sorted_names.items[be32toh(line->ranks[i])];
		size_t size = interner_size(&folder->names, name);
		uint8_t *at = vec_extend(&file->buffer, size + 1);

		memcpy(at, interner_bytes(&folder->names, name), size);
		at[size] = i + 1 < line->depth ? ';' : ' ';
		/* A deep stack of long names can be larger than memory. */
		if (outfile_drain(file))
			return -1;
	}
	put_decimal(&file->buffer, count);
	put_byte(&file->buffer, '\n');
	return 0;
}

int folded_write(const struct profile *profile, struct outfile *file)
{
	struct folder folder = { .catalog = profile->catalog };
	int result = 0;

	make_lines(&folder, profile);
	rank_names(&folder);
	vec_sort(&folder.lines, compare_lines);
	vec_for_each(line, &folder.lines) {
		/* Stacks that differ only in their lines or addresses make one line here. */
		if (line != vec_last(&folder.lines) && !compare_lines(line, line + 1)) {
			line[1].weight += line->weight;
			continue;
		}
		result =
			put_line(file, &folder, line, totals_units(&profile->totals, line->weight));
		if (result)
			break;
	}
	interner_free(&folder.names);
	vec_free(&folder.string_names);
	vec_free(&folder.frame_names);
	vec_free(&folder.sorted_names);
	vec_free(&folder.ranks);
	vec_free(&folder.lines);
	return result;
}
