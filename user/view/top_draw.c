#include <curses.h>
#include <inttypes.h>
#include <sys/param.h>

#include "user/base/clock.h"
#include "user/profile/summary.h"
#include "user/view/table.h"
#include "user/view/top_screen.h"

enum {
	HEADER_ROWS = 4,
	FOOTER_ROWS = 1,
	SHARE_WIDTH = 7,
};

static const char *const help[] = {
	"Up Down PgUp PgDn Home End   select a row",
	"Enter, Right                 its callers; of a process, its functions",
	"Esc, Left                    go back",
	"Tab, 1 to 7                  by function, line, file, module, thread,",
	"                             process or container",
	"s                            sort by self, total or name",
	"/                            show only the rows that contain some text",
	"p, Space                     pause; sampling goes on",
	"z                            forget the samples so far",
	"q                            quit",
};

size_t top_screen_page_rows(void)
{
	return (size_t)MAX(LINES - HEADER_ROWS - FOOTER_ROWS, 1);
}

/* Fills a whole row of the screen with `text`, which it empties. */
static void draw_row(int y, attr_t attributes, byte_vec *text, enum text_role role)
{
	AUTO_BUFFER byte_vec fitted = { 0 };

	put_fitted(&fitted, buffer_string(text), role, COLS);
	text->count = 0;
	if (y >= LINES)
		return;
	attrset(attributes);
	mvhline(y, 0, ' ' | attributes, COLS);
	mvaddstr(y, 0, buffer_string(&fitted));
}

static void put_state(struct top_screen *screen, byte_vec *text)
{
	struct history *history = screen->history;

	pthread_mutex_lock(&history->lock);
	if (history->is_paused)
		put_string(text, "[paused] ");
	else if (!history->has_ended)
		put_string(text, "[live] ");
	if (history->has_expired)
		put_format(text, "last %g s: ", (double)history->window_ns / NS_PER_SECOND);
	pthread_mutex_unlock(&history->lock);
}

static void draw_header(struct top_screen *screen)
{
	AUTO_FREE char *summary = summary_text(&screen->tally.totals);
	AUTO_BUFFER byte_vec text = { 0 };

	put_format(&text, "stackprof-bpf top: %s", screen->tally.totals.title);
	draw_row(0, A_BOLD, &text, ROLE_PROSE);
	put_state(screen, &text);
	put_string(&text, summary);
	draw_row(1, A_NORMAL, &text, ROLE_PROSE);
	put_format(&text, "By %s, sorted by %s", tally_key_names[screen->query.key],
		   tally_order_names[screen->order]);
	if (screen->filter.count)
		put_format(&text, ", containing \"%s\"", buffer_string(&screen->filter));
	vec_for_each(step, &screen->query.steps) {
		bool follows_frame = step > screen->query.steps.items && step[-1].key < BY_THREAD;

		put_string(&text, step->key >= BY_THREAD ? ", in "
				  : follows_frame	 ? " < "
							 : ", callers of ");
		put_fitted(&text, step->name, ROLE_FUNCTION, COLS / 2);
	}
	draw_row(2, A_NORMAL, &text, ROLE_PATH);
}

static void put_names(const struct name_columns *columns, const struct tally_row *row,
		      byte_vec *text)
{
	name_columns_put_name(columns, row, text);
	name_columns_put_detail(columns, row, text);
}

static void draw_table(struct top_screen *screen)
{
	const char *numbers = top_query_shows_callers(&screen->query)
				      ? "Nearest      Any    Samples  "
				      : "   Self    Total    Samples  ";
	size_t page = top_screen_page_rows();
	size_t first = MIN(screen->first_shown, screen->selected);
	uint64_t whole = screen->tally.totals.all.weight;
	AUTO_BUFFER byte_vec text = { 0 };

	first = MAX(first + page, screen->selected + 1) - page;
	first = screen->first_shown = MIN(first, MAX(screen->row_count, page) - page);

	size_t count = MIN(page, screen->row_count - first);
	struct name_columns columns = name_columns_fit(screen->query.key, screen->rows + first,
						       count, COLS - (int)strlen(numbers));

	put_string(&text, numbers);
	put_names(&columns, name_columns_heading(screen->query.key), &text);
	draw_row(HEADER_ROWS - 1, A_BOLD | A_UNDERLINE, &text, ROLE_PROSE);
	for (size_t i = 0; i < count; i++) {
		const struct tally_row *row = screen->rows[first + i];
		double self = percent_of(row->self.weight, whole);
		bool is_selected = first + i == screen->selected;
		int y = HEADER_ROWS + (int)i;

		put_format(&text, "%6.2f%%  %6.2f%% %10" PRIu64 "  ", self,
			   percent_of(tally_total(&screen->tally, row), whole), row->self.samples);
		put_names(&columns, row, &text);
		draw_row(y, is_selected ? A_REVERSE : A_NORMAL, &text, ROLE_PROSE);
		if (!is_selected && COLOR_PAIRS)
			mvchgat(y, 0, SHARE_WIDTH, A_NORMAL, (short)style_of_share(self), NULL);
	}
	if (!count) {
		put_string(&text, whole ? "(no rows)" : "(no samples)");
		draw_row(HEADER_ROWS, A_DIM, &text, ROLE_PROSE);
	}
}

void top_screen_draw(struct top_screen *screen)
{
	AUTO_BUFFER byte_vec text = { 0 };

	erase();
	draw_header(screen);
	for (size_t i = 0; screen->shows_help && i < ARRAY_SIZE(help); i++) {
		put_string(&text, help[i]);
		draw_row(HEADER_ROWS + (int)i, A_NORMAL, &text, ROLE_PROSE);
	}
	if (!screen->shows_help)
		draw_table(screen);
	if (screen->is_typing_filter)
		put_format(&text, "Filter: %s_", buffer_string(&screen->filter));
	else
		put_string(&text, "q quit  Enter callers  Esc back  Tab group  s sort  / filter  "
				  "p pause  ? help");
	if (LINES > HEADER_ROWS + FOOTER_ROWS)
		draw_row(LINES - 1, A_REVERSE, &text, ROLE_PROSE);
	refresh();
}
