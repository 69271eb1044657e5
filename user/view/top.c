#include "user/view/top.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "user/base/clock.h"
#include "user/profile/tee.h"
#include "user/view/table.h"
#include "user/view/top_screen.h"

#define UPDATE_INTERVAL_NS NS_PER_SECOND

enum {
	KEY_WAIT_MS = 100,
	ESCAPE_DELAY_MS = 50,
	/* An update holds the source up, so a rest of this many times its length follows. */
	REST_FACTOR = 9,
};

struct top {
	struct history history;
	struct top_screen screen;
	struct top_settings settings;
	struct sink opener;
	FILE *keyboard; /* Standard input may be the recording. */
	SCREEN *curses;
	pthread_t thread;
	bool has_thread;
	atomic_bool has_news;
	atomic_bool has_ended;
	atomic_bool must_close;
	atomic_bool was_quit;
};

/* Returns false once the user has quit or the terminal has gone. */
static bool handle_keys(struct top *top, bool *has_changed)
{
	struct pollfd keyboard = { .fd = fileno(top->keyboard), .events = POLLIN };

	if (poll(&keyboard, 1, KEY_WAIT_MS) > 0 && keyboard.revents != POLLIN)
		return false;
	for (int key; (key = getch()) != ERR; *has_changed = true)
		if (!top_screen_press(&top->screen, key))
			return false;
	return true;
}

static void *run_screen(void *argument)
{
	struct top *top = argument;
	uint64_t due_ns = 0;
	bool has_changed = false;

	while (!top->must_close) {
		uint64_t now_ns = monotonic_ns();
		bool is_due =
			now_ns >= due_ns || top->has_ended || !top->screen.tally.totals.all.samples;

		if (is_due && atomic_exchange(&top->has_news, false)) {
			top_screen_update(&top->screen);
			due_ns = now_ns + MAX(UPDATE_INTERVAL_NS,
					      (1 + REST_FACTOR) * (monotonic_ns() - now_ns));
			has_changed = true;
		}
		if (has_changed)
			top_screen_draw(&top->screen);
		has_changed = false;
		if (!handle_keys(top, &has_changed) ||
		    (top->settings.is_interrupted && top->settings.is_interrupted())) {
			top->was_quit = true;
			top->settings.on_quit();
			break;
		}
	}
	endwin();
	return NULL;
}

static struct top *top_of(struct sink *sink)
{
	return container_of(sink, struct top, opener);
}

static int note_news(struct sink *sink)
{
	atomic_store_explicit(&top_of(sink)->has_news, true, memory_order_release);
	return 0;
}

static int note_sample(struct sink *sink, const struct sample *sample)
{
	return note_news(sink);
}

static int note_end(struct sink *sink)
{
	top_of(sink)->has_ended = true;
	return note_news(sink);
}

static int open_screen(struct sink *sink, const struct stream_info *info)
{
	struct top *top = top_of(sink);

	top->curses = newterm(NULL, stdout, top->keyboard);
	if (!top->curses)
		return fail("this kind of terminal is unknown; set TERM, to xterm for example");
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	if (terminal_of(stdout).has_colour && start_color() == OK && use_default_colors() == OK) {
		init_pair(STYLE_RED, COLOR_RED, -1);
		init_pair(STYLE_YELLOW, COLOR_YELLOW, -1);
	}
	note_news(sink);
	errno = pthread_create(&top->thread, NULL, run_screen, top);
	top->has_thread = !errno;
	if (top->has_thread)
		return 0;
	fail_errno("cannot start a thread");
	endwin();
	return -1;
}

struct top *top_create(const struct top_settings *settings, const struct catalog *catalog)
{
	FILE *keyboard = isatty(STDOUT_FILENO) ? fopen("/dev/tty", "re") : NULL;

	if (!keyboard) {
		fail("top needs a terminal; for a table as text, use 'report'");
		return NULL;
	}
	/* Names are UTF-8, whatever sudo has left of the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	/* Curses would keep to these through every resize. */
	unsetenv("LINES");
	unsetenv("COLUMNS");

	struct top *top = xcalloc(1, sizeof(*top));

	history_init(&top->history, catalog, settings->window_ns);
	top->screen.history = &top->history;
	top->screen.query.key = settings->key;
	top->screen.order = settings->order;
	top->settings = *settings;
	top->keyboard = keyboard;
	top->opener = (struct sink){
		.begin = open_screen,
		.sample = note_sample,
		.flush = note_news,
		.forget = note_news,
		.end = note_end,
		.destroy = sink_leave,
	};
	return top;
}

static void close_screen(struct top *top)
{
	top->must_close = true;
	top_wait(top);
}

void top_destroy(struct top *top)
{
	if (!top)
		return;
	close_screen(top);
	if (top->curses)
		delscreen(top->curses);
	fclose(top->keyboard);
	top_screen_free(&top->screen);
	history_deinit(&top->history);
	free(top);
}

struct sink *top_sink(struct top *top)
{
	return tee_create(&top->history.sink, &top->opener);
}

void top_wait(struct top *top)
{
	if (top->has_thread)
		pthread_join(top->thread, NULL);
	top->has_thread = false;
}

bool top_was_quit(const struct top *top)
{
	return top->was_quit;
}

void top_leave_table(struct top *top, size_t limit)
{
	close_screen(top);
	if (!top->curses)
		return;
	top_query_free(&top->screen.query);
	top_screen_update(&top->screen);
	table_print_summary(stdout, "", &top->screen.tally.totals);
	if (top->screen.row_count)
		table_print(stdout, &top->screen.tally, top->screen.order, limit);
}
