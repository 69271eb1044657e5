#include "user/view/table.h"

#include <inttypes.h>
#include <sys/param.h>

#include "user/profile/summary.h"

enum {
	GAP = 2,
	/* Where the width is unlimited, one giant name must not push every detail out of sight. */
	WIDEST_PADDING = 72,
};

static const struct {
	struct tally_row heading;
	enum text_role name_role;
	enum text_role detail_role;
} layouts[] = {
	[BY_FUNCTION] = { { .name = "Function", .detail = "Module" }, ROLE_FUNCTION, ROLE_PROSE },
	[BY_LINE] = { { .name = "Line", .detail = "Function" }, ROLE_PATH, ROLE_FUNCTION },
	[BY_FILE] = { { .name = "File", .detail = "" }, ROLE_PATH, ROLE_PROSE },
	[BY_MODULE] = { { .name = "Module", .detail = "" }, ROLE_PATH, ROLE_PROSE },
	[BY_THREAD] = { { .name = "Thread", .detail = "Process" }, ROLE_PATH, ROLE_PROSE },
	[BY_PROCESS] = { { .name = "Process", .detail = "Container" }, ROLE_PATH, ROLE_PROSE },
	[BY_CONTAINER] = { { .name = "Container", .detail = "" }, ROLE_PROSE, ROLE_PROSE },
};

const struct tally_row *name_columns_heading(enum tally_key key)
{
	return &layouts[key].heading;
}

struct name_columns name_columns_fit(enum tally_key key, const struct tally_row *const *rows,
				     size_t count, int width)
{
	int name = text_width(layouts[key].heading.name);
	int detail = 0;

	for (size_t i = 0; i < count; i++) {
		name = MAX(name, text_width(rows[i]->name));
		detail = MAX(detail, text_width(rows[i]->detail));
	}
	if (detail) {
		width -= GAP;
		detail = MAX(detail, text_width(layouts[key].heading.detail));
		detail = MIN(detail, MAX(width - name, width / (key == BY_LINE ? 2 : 3)));
	}
	return (struct name_columns){ key, MIN(name, width - detail), detail };
}

void name_columns_put_name(const struct name_columns *columns, const struct tally_row *row,
			   byte_vec *out)
{
	int used = put_fitted(out, row->name, layouts[columns->key].name_role, columns->name_width);

	if (columns->detail_width > 0 && *row->detail)
		put_format(out, "%*s",
			   MAX(MIN(columns->name_width, WIDEST_PADDING) - used, 0) + GAP, "");
}

void name_columns_put_detail(const struct name_columns *columns, const struct tally_row *row,
			     byte_vec *out)
{
	put_fitted(out, row->detail, layouts[columns->key].detail_role, columns->detail_width);
}

void name_columns_print(const struct terminal *terminal, const struct name_columns *columns,
			const struct tally_row *row)
{
	bool is_heading = row == name_columns_heading(columns->key);
	AUTO_BUFFER byte_vec text = { 0 };

	name_columns_put_name(columns, row, &text);
	terminal_print(terminal, is_heading ? STYLE_BOLD : STYLE_NONE, "%s", buffer_string(&text));
	text.count = 0;
	name_columns_put_detail(columns, row, &text);
	terminal_print(terminal, is_heading ? STYLE_BOLD : STYLE_FAINT, "%s", buffer_string(&text));
	fputc('\n', terminal->out);
}

size_t table_print(FILE *out, const struct tally *tally, enum tally_order order, size_t limit)
{
	struct terminal terminal = terminal_of(out);
	uint64_t whole = tally->totals.all.weight;
	size_t count = 0;
	AUTO_FREE const struct tally_row **rows = tally_sorted(tally, order, &count);
	size_t shown = MIN(count, limit);
	bool has_total = tally_is_by_frame(tally);
	const char *numbers = has_total ? "   Self    Total    Samples  " : "  Share    Samples  ";
	struct name_columns columns =
		name_columns_fit(tally->key, rows, shown, terminal.width - (int)strlen(numbers));

	terminal_print(&terminal, STYLE_BOLD, "%s", numbers);
	name_columns_print(&terminal, &columns, name_columns_heading(tally->key));
	for (size_t i = 0; i < shown; i++) {
		double self = percent_of(rows[i]->self.weight, whole);

		terminal_print(&terminal, style_of_share(self), "%6.2f%%", self);
		if (has_total)
			fprintf(out, "  %6.2f%%", percent_of(tally_total(tally, rows[i]), whole));
		fprintf(out, " %10" PRIu64 "  ", rows[i]->self.samples);
		name_columns_print(&terminal, &columns, rows[i]);
	}
	return count - shown;
}

void table_print_summary(FILE *out, const char *prefix, const struct totals *totals)
{
	struct terminal terminal = terminal_of(out);
	AUTO_FREE char *summary = summary_text(totals);
	AUTO_FREE char *title = xasprintf("%s%s", prefix, totals->title);
	int used = terminal_print_fitted(&terminal, STYLE_BOLD, title, ROLE_PROSE,
					 MIN(terminal.width, 200));
	bool fits = used + 2 + (int)strlen(summary) <= terminal.width;

	fputs(fits ? ": " : "\n", out);
	terminal_print_fitted(&terminal, STYLE_NONE, summary, ROLE_PROSE, terminal.width);
	fputc('\n', out);
}
