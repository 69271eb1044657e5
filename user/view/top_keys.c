#include <curses.h>
#include <sys/param.h>

#include "user/base/text.h"
#include "user/view/top_screen.h"

#define CONTROL(letter) ((letter) - '@')

enum {
	ESCAPE = 27,
	DELETE = 127,
};

void top_screen_free(struct top_screen *screen)
{
	top_query_free(&screen->query);
	vec_free(&screen->filter);
	tally_deinit(&screen->tally);
	free(screen->rows);
	top_step_free(&screen->followed);
}

static void arrange_rows(struct top_screen *screen)
{
	const char *filter = buffer_string(&screen->filter);
	const struct top_step *followed = &screen->followed;
	size_t count = 0;

	free(screen->rows);
	screen->rows = tally_sorted(&screen->tally, screen->order, &count);
	screen->row_count = screen->selected = 0;
	for (size_t i = 0; i < count; i++) {
		const struct tally_row *row = screen->rows[i];

		if (!strcasestr(row->name, filter) && !strcasestr(row->detail, filter))
			continue;
		if (followed->name && !strcmp(row->name, followed->name) &&
		    !strcmp(row->detail, followed->detail))
			screen->selected = screen->row_count;
		screen->rows[screen->row_count++] = row;
	}
}

void top_screen_update(struct top_screen *screen)
{
	tally_deinit(&screen->tally);
	top_query_run(&screen->query, screen->history, &screen->tally);
	arrange_rows(screen);
}

static void move_selection(struct top_screen *screen, ssize_t distance)
{
	if (!screen->row_count)
		return;

	ssize_t wanted = (ssize_t)screen->selected + distance;

	screen->selected = MIN((size_t)MAX(wanted, 0), screen->row_count - 1);
	top_step_free(&screen->followed);
	screen->followed.name = xstrdup(screen->rows[screen->selected]->name);
	screen->followed.detail = xstrdup(screen->rows[screen->selected]->detail);
}

static void show_other_table(struct top_screen *screen, struct top_step followed)
{
	top_step_free(&screen->followed);
	screen->followed = followed;
	screen->filter.count = 0;
	top_screen_update(screen);
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == DELETE || key == CONTROL('H');
}

static void edit_filter(struct top_screen *screen, int key)
{
	byte_vec *filter = &screen->filter;

	screen->is_typing_filter = !is_enter(key) && key != ESCAPE;
	if (key == ESCAPE || key == CONTROL('U'))
		filter->count = 0;
	else if (is_backspace(key))
		while (filter->count && utf8_is_continuation(filter->items[--filter->count]))
			;
	else if (key >= ' ' && key <= UINT8_MAX)
		put_byte(filter, (uint8_t)key);
	arrange_rows(screen);
}

static bool navigate(struct top_screen *screen, int key)
{
	ssize_t page = (ssize_t)top_screen_page_rows();
	ssize_t all = (ssize_t)screen->row_count;
	const struct {
		int key;
		ssize_t distance;
	} moves[] = {
		{ KEY_UP, -1 },	      { 'k', -1 },	   { KEY_DOWN, 1 },    { 'j', 1 },
		{ KEY_PPAGE, -page }, { KEY_NPAGE, page }, { KEY_HOME, -all }, { KEY_END, all },
	};

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
		if (moves[i].key == key) {
			move_selection(screen, moves[i].distance);
			return true;
		}
	}
	return false;
}

static void change_view(struct top_screen *screen, int key)
{
	struct top_query *query = &screen->query;

	if ((is_enter(key) || key == KEY_RIGHT || key == 'c') && screen->row_count) {
		top_query_open(query, screen->rows[screen->selected]);
		show_other_table(screen, (struct top_step){ 0 });
	} else if (key == ESCAPE && screen->filter.count) {
		edit_filter(screen, key);
	} else if ((key == ESCAPE || key == KEY_LEFT || is_backspace(key)) && query->steps.count) {
		show_other_table(screen, top_query_close(query));
	} else if (key == '\t' || (key >= '1' && key <= '1' + BY_CONTAINER)) {
		top_query_regroup(query, key == '\t' ? (query->key + 1) % (BY_CONTAINER + 1)
						     : (unsigned int)key - '1');
		show_other_table(screen, (struct top_step){ 0 });
	} else if (key == 's') {
		screen->order = (screen->order + 1) % (ORDER_NAME + 1);
		arrange_rows(screen);
	} else if (key == 'p' || key == ' ') {
		history_pause(screen->history, !screen->history->is_paused);
		top_screen_update(screen);
	} else if (key == 'z') {
		history_clear(screen->history);
		top_screen_update(screen);
	}
	screen->is_typing_filter = key == '/';
	screen->shows_help = key == '?' || key == 'h';
}

bool top_screen_press(struct top_screen *screen, int key)
{
	if (key == 'q' && !screen->is_typing_filter)
		return false;
	if (key == KEY_RESIZE || key == CONTROL('L'))
		clearok(curscr, TRUE);
	else if (screen->shows_help)
		screen->shows_help = false;
	else if (screen->is_typing_filter)
		edit_filter(screen, key);
	else if (!navigate(screen, key))
		change_view(screen, key);
	return true;
}
