/* A static flame graph. It holds no script, so tickets and READMEs show it as it is. */
#include <math.h>
#include <sys/param.h>

#include "user/base/fit.h"
#include "user/base/text.h"
#include "user/export/formats.h"
#include "user/export/palette.h"
#include "user/profile/call_tree.h"
#include "user/profile/summary.h"

enum {
	WIDTH = 1200,
	MARGIN = 12,
	GRAPH_WIDTH = WIDTH - 2 * MARGIN,
	HEADER_HEIGHT = 58,
	LEGEND_HEIGHT = 34,
	ROW_HEIGHT = 18,
	TEXT_INSET = 3,
	BOXES_PER_PIXEL = 2,
	SHORTEST_LABEL = 3,
	/* A tower narrower than this, in pixels, does not make the picture any taller. */
	NARROWEST_TOWER = 3,
	FEWEST_ROWS = 8,
	/* No viewer copes with a taller picture. */
	MAX_ROWS = 2000,
};

#define CHARACTER_WIDTH 6.7

/* A change of share below this many points is never painted at full strength. */
#define LEAST_FULL_CHANGE 5.0

struct picture {
	struct call_tree tree;
	uint64_t *weights;
	uint64_t *old_weights; /* NULL unless it shows a change. */
	tree_walk walk;
	uint32_t rows;
	bool is_cropped;
	double full_change;
	unsigned int shades; /* A bit for each that is used. */
	byte_vec *out;
};

static double share(const uint64_t *weights, uint32_t node)
{
	return percent_of(weights[node], weights[0]);
}

static double change_at(const struct picture *picture, uint32_t node)
{
	return share(picture->weights, node) - share(picture->old_weights, node);
}

static void put_shortened(byte_vec *out, const char *text, enum text_role role, int columns)
{
	AUTO_BUFFER byte_vec fitted = { 0 };

	put_fitted(&fitted, text, role, columns);
	put_text(out, TEXT_XML, fitted.items, fitted.count);
}

static void put_tooltip(const struct picture *picture, uint32_t node, const struct frame *frame,
			const char *name)
{
	const struct catalog *catalog = picture->tree.labels.catalog;
	byte_vec *out = picture->out;

	put_string(out, "<g><title>");
	put_escaped(out, TEXT_XML, name);
	put_format(out, " (%.2f%%", share(picture->weights, node));
	if (picture->old_weights)
		put_format(out, ", was %.2f%%", share(picture->old_weights, node));
	put_string(out, frame->file ? ") " : ")");
	put_escaped(out, TEXT_XML, catalog_string(catalog, frame->file));
	put_string(out, "</title>");
}

static void put_box(struct picture *picture, const struct tree_visit *visit)
{
	static const struct frame root = { .kind = FRAME_MARKER };
	const struct catalog *catalog = picture->tree.labels.catalog;
	frame_id id = picture->tree.nodes.items[visit->node].frame;
	const struct frame *frame = visit->node ? catalog_frame(catalog, id) : &root;
	const char *name = visit->node ? catalog_string(catalog, frame->name) : "all";
	double x = MARGIN + GRAPH_WIDTH * percent_of(visit->offset, picture->weights[0]) / 100;
	double width = GRAPH_WIDTH * share(picture->weights, visit->node) / 100;
	uint32_t y = HEADER_HEIGHT + (picture->rows - 1 - visit->depth) * ROW_HEIGHT;
	int columns = (int)((width - 2 * TEXT_INSET) / CHARACTER_WIDTH);
	uint32_t colour = picture->old_weights
				  ? palette_change_colour(change_at(picture, visit->node) /
							  picture->full_change)
				  : palette_colour(palette_shade(frame), name);

	picture->shades |= visit->node ? 1U << palette_shade(frame) : 0;
	put_tooltip(picture, visit->node, frame, name);
	put_format(
		picture->out,
		"<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\" fill=\"#%06x\"/>",
		x, y, width > 2 ? width - 0.7 : width, ROW_HEIGHT - 1, colour);
	if (columns >= SHORTEST_LABEL) {
		put_format(picture->out, "<text x=\"%.1f\" y=\"%u\">", x + TEXT_INSET, y + 12);
		put_shortened(picture->out, name, columns > 16 ? ROLE_FUNCTION : ROLE_PROSE,
			      columns);
		put_string(picture->out, "</text>");
	}
	put_string(picture->out, "</g>\n");
}

static void put_header(const struct picture *picture, const struct totals *totals,
		       const struct totals *old)
{
	uint32_t height = HEADER_HEIGHT + picture->rows * ROW_HEIGHT + LEGEND_HEIGHT;
	AUTO_FREE char *summary = summary_text(totals);
	AUTO_FREE char *old_summary = old ? summary_text(old) : NULL;
	byte_vec *out = picture->out;

	put_format(out,
		   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		   "viewBox=\"0 0 %d %u\" font-family=\"ui-monospace, Menlo, Consolas, "
		   "'DejaVu Sans Mono', monospace\" font-size=\"11\" fill=\"#1b1f27\">\n"
		   "<rect width=\"100%%\" height=\"100%%\" rx=\"6\" fill=\"#fff\"/>\n"
		   "<text x=\"%d\" y=\"25\" font-size=\"15\" font-weight=\"bold\">",
		   WIDTH, height, WIDTH, height, MARGIN);
	put_shortened(out, totals->title, ROLE_PROSE, 120);
	put_format(out, "</text>\n<text x=\"%d\" y=\"43\" fill=\"#5d6675\">%s", MARGIN, summary);
	if (old)
		put_format(out, "; before: %s", old_summary);
	if (picture->is_cropped)
		put_format(out, "; only the lowest %d rows are drawn", MAX_ROWS);
	put_string(out, "</text>\n");
}

static void put_legend_item(const struct picture *picture, int *x, uint32_t colour,
			    const char *name)
{
	uint32_t y = HEADER_HEIGHT + picture->rows * ROW_HEIGHT + 11;

	put_format(picture->out,
		   "<rect x=\"%d\" y=\"%u\" width=\"11\" height=\"11\" rx=\"2\" fill=\"#%06x\"/>"
		   "<text x=\"%d\" y=\"%u\" fill=\"#5d6675\">%s</text>\n",
		   *x, y, colour, *x + 16, y + 10, name);
	*x += 34 + (int)(CHARACTER_WIDTH * (double)strlen(name));
}

static void put_legend(const struct picture *picture)
{
	int x = MARGIN;

	if (picture->old_weights) {
		put_legend_item(picture, &x, COLOUR_GROWN, "larger share");
		put_legend_item(picture, &x, COLOUR_SHRUNK, "smaller share");
		return;
	}
	for (unsigned int shade = 0; shade < SHADE_COUNT; shade++)
		if (picture->shades & 1U << shade)
			put_legend_item(picture, &x, palette_colour(shade, ""),
					palette_shade_name(shade));
}

static void lay_out(struct picture *picture, const struct profile *profile,
		    const struct profile *baseline)
{
	struct call_tree *tree = &picture->tree;
	AUTO_FREE struct weighed_stack *stacks = profile_weigh_stacks(profile);
	uint64_t least = profile->totals.all.weight / GRAPH_WIDTH / BOXES_PER_PIXEL;

	call_tree_init(tree, profile->catalog, baseline ? GRAIN_NAME : GRAIN_FUNCTION);

	AUTO_FREE uint32_t *ends = call_tree_add_heavy(tree, stacks, profile_stack_count(profile),
						       TOWARDS_CALLEES, least);
	AUTO_FREE uint32_t *old_ends = baseline ? call_tree_add_profile(tree, baseline) : NULL;

	picture->weights = call_tree_weigh(tree, profile, ends);
	picture->old_weights = baseline ? call_tree_weigh(tree, baseline, old_ends) : NULL;
	picture->walk = call_tree_walk(tree, picture->weights, least);
	picture->full_change = LEAST_FULL_CHANGE;
	picture->rows = FEWEST_ROWS;
	vec_for_each(visit, &picture->walk) {
		if (visit->node &&
		    share(picture->weights, visit->node) * GRAPH_WIDTH / 100 < NARROWEST_TOWER)
			continue;
		picture->rows = MAX(picture->rows, MIN(visit->depth + 1, MAX_ROWS));
		picture->is_cropped |= visit->depth >= MAX_ROWS;
		if (baseline)
			picture->full_change =
				fmax(picture->full_change, fabs(change_at(picture, visit->node)));
	}
}

int svg_draw(const struct profile *profile, const struct profile *baseline, struct outfile *file)
{
	struct picture picture = { .out = &file->buffer };
	int result = 0;

	lay_out(&picture, profile, baseline);
	put_header(&picture, &profile->totals, baseline ? &baseline->totals : NULL);
	vec_for_each(visit, &picture.walk) {
		if (visit->depth < picture.rows)
			put_box(&picture, visit);
		result = outfile_drain(file);
		if (result)
			break;
	}
	put_legend(&picture);
	put_string(picture.out, "</svg>\n");
	call_tree_deinit(&picture.tree);
	free(picture.weights);
	free(picture.old_weights);
	vec_free(&picture.walk);
	return result;
}
