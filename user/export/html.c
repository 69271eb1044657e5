/* The interactive flame graph: the files under page/, and the profile as JSON for model.js. */
#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/export/formats.h"
#include "user/export/palette.h"
#include "user/profile/call_tree.h"
#include "user/profile/summary.h"

#define PAGE_FILE(name) ".incbin \"user/export/page/" name "\"\n"
#define EMBED(symbol, files)                                                            \
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection\n"); \
	extern const char symbol[] __attribute__((visibility("hidden")))

EMBED(page_markup, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_script,
      PAGE_FILE("text.js") PAGE_FILE("model.js") PAGE_FILE("boxes.js") PAGE_FILE("graph.js")
	      PAGE_FILE("strip.js") PAGE_FILE("panel.js") PAGE_FILE("main.js"));

struct page {
	const struct profile *profile;
	const struct catalog *catalog;
	struct outfile *file;
	byte_vec *out;
	int result;
	struct call_tree tree; /* Of lines. The page merges them into functions as it draws. */
	struct labels functions;
	VEC(string_id) strings;
	idmap string_indexes; /* Plus one. */
};

static void open_list(struct page *page, const char *key)
{
	put_format(page->out, "\"%s\":[", key);
}

static void close_list(struct page *page)
{
	page->out->count -= *vec_last(page->out) == ',';
	put_string(page->out, "],");
}

/* The buffer is drained before an item, so that its comma is still there for close_list(). */
static void make_room(struct page *page)
{
	if (page->result)
		page->out->count = 0;
	else
		page->result = outfile_drain(page->file);
}

static void put_item(struct page *page, uint64_t number)
{
	make_room(page);
	put_decimal(page->out, number);
	put_byte(page->out, ',');
}

static void put_text_item(struct page *page, const char *text)
{
	make_room(page);
	put_json_string(page->out, text);
	put_byte(page->out, ',');
}

static void put_string_index(struct page *page, string_id id)
{
	uint32_t *index = idmap_at(&page->string_indexes, id);

	if (!*index) {
		vec_push(&page->strings, id);
		*index = (uint32_t)page->strings.count;
	}
	put_item(page, *index - 1);
}

static void put_tree(struct page *page)
{
	const struct call_tree *tree = &page->tree;

	open_list(page, "nodes");
	for (size_t node = 1; node < tree->nodes.count; node++) {
		put_item(page, node - tree->nodes.items[node].parent);
		put_item(page, tree->nodes.items[node].label);
	}
	close_list(page);
	open_list(page, "sites");
	vec_for_each(example, &tree->labels.examples) {
		put_item(page, label_of(&page->functions, *example));
		put_string_index(page, catalog_frame(page->catalog, *example)->file);
		put_item(page, catalog_frame(page->catalog, *example)->line);
	}
	close_list(page);
	open_list(page, "functions");
	vec_for_each(example, &page->functions.examples) {
		const struct frame *frame = catalog_frame(page->catalog, *example);
		unsigned int shade = palette_shade(frame);

		put_string_index(page, frame->name);
		put_string_index(page, catalog_module(page->catalog, frame->module)->path);
		put_item(page, shade);
		put_item(page, palette_colour(shade, catalog_string(page->catalog, frame->name)));
	}
	close_list(page);
}

static void put_threads(struct page *page)
{
	open_list(page, "threads");
	for (uint32_t id = 0; id < interner_count(&page->profile->threads); id++) {
		const struct profile_thread *thread = profile_thread(page->profile, id);
		const struct process *process = catalog_process(page->catalog, thread->process);

		put_item(page, process->pid);
		put_string_index(page, process->name);
		put_string_index(page, process->container);
		put_item(page, thread->tid);
		put_string_index(page, thread->green_label ? thread->green_label : thread->name);
	}
	close_list(page);
}

/* Whole periods make short numbers, where every sample is one. */
static uint64_t weight_unit(const struct totals *totals)
{
	return totals->has_weights || !totals->period_ns ? 1 : totals->period_ns;
}

static void put_timeline(struct page *page)
{
	const struct timeline *timeline = &page->profile->timeline;
	const struct timeline_cell *cells = timeline->cells.items;
	uint64_t unit = weight_unit(&page->profile->totals);

	open_list(page, "slots");
	for (size_t at = 0, slot = 0; at < timeline->cells.count; slot++) {
		put_byte(page->out, '[');
		for (; at < timeline->cells.count && cells[at].slot == slot; at++) {
			put_item(page, cells[at].entry);
			put_item(page, cells[at].weight / unit);
		}
		close_list(page);
	}
	close_list(page);
	put_format(page->out, "\"slotNs\":%ju,", (uintmax_t)timeline_slot_ns(timeline));
}

static void put_side(struct page *page, const char *key, const struct profile *profile)
{
	const struct totals *totals = &profile->totals;
	AUTO_FREE uint32_t *ends = call_tree_add_profile(&page->tree, profile);
	AUTO_FREE char *summary = summary_text(totals);
	uint64_t unit = weight_unit(totals);

	put_format(page->out, "\"%s\":{", key);
	open_list(page, "entries");
	vec_for_each(entry, &profile->entries) {
		put_item(page, ends[entry->stack]);
		put_item(page, entry->thread);
		put_item(page, entry->amount.weight / unit);
	}
	close_list(page);
	put_string(page->out, "\"title\":");
	put_text_item(page, totals->title);
	put_string(page->out, "\"summary\":");
	put_text_item(page, summary);
	put_format(page->out, "\"startMs\":%ju,\"unitNs\":%ju,\"unitIsSample\":%s},",
		   (uintmax_t)(totals->first_ns / NS_PER_MS),
		   (uintmax_t)(totals_weigh_time(totals) ? unit : 0),
		   totals->has_weights ? "false" : "true");
}

static void put_data(struct page *page, const struct profile *baseline)
{
	put_byte(page->out, '{');
	put_side(page, "profile", page->profile);
	if (baseline)
		put_side(page, "baseline", baseline);
	put_timeline(page);
	put_tree(page);
	put_threads(page);
	open_list(page, "strings");
	vec_for_each(id, &page->strings)
		put_text_item(page, catalog_string(page->catalog, *id));
	close_list(page);
	open_list(page, "shades");
	for (unsigned int shade = 0; shade < SHADE_COUNT; shade++) {
		put_text_item(page, palette_shade_name(shade));
		put_item(page, palette_colour(shade, ""));
	}
	close_list(page);
	put_format(page->out, "\"changeColours\":[%d,%d,%d]}", COLOUR_SHRUNK, COLOUR_UNCHANGED,
		   COLOUR_GROWN);
}

/* Copies the markup up to a placeholder, and returns what follows that. */
static const char *copy_until(struct page *page, const char *markup, const char *placeholder)
{
	const char *found = strstr(markup, placeholder);

	put_bytes(page->out, markup, (size_t)(found - markup));
	return found + strlen(placeholder);
}

int html_draw(const struct profile *profile, const struct profile *baseline, struct outfile *file)
{
	struct page page = {
		.profile = profile,
		.catalog = profile->catalog,
		.file = file,
		.out = &file->buffer,
		.functions = { profile->catalog, .grain = baseline ? GRAIN_NAME : GRAIN_FUNCTION },
	};
	const char *markup = copy_until(&page, page_markup, "/* page.css */");

	put_string(page.out, page_style);
	markup = copy_until(&page, markup, "{}");
	call_tree_init(&page.tree, profile->catalog, GRAIN_LINE);
	put_data(&page, baseline);
	markup = copy_until(&page, markup, "/* scripts */");
	put_string(page.out, page_script);
	put_string(page.out, markup);
	call_tree_deinit(&page.tree);
	labels_free(&page.functions);
	vec_free(&page.strings);
	vec_free(&page.string_indexes);
	return page.result;
}
