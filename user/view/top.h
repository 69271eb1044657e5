/*
 * The live table. Any source feeds its sink, from any one thread. The screen is taken over when
 * the stream begins, so a source that cannot start fails on an untouched terminal.
 */
#pragma once

#include "user/profile/tally.h"

struct top_settings {
	enum tally_key key;
	enum tally_order order;
	uint64_t window_ns;
	/* Called from the screen's own thread when the user quits. It should stop the source. */
	void (*on_quit)(void);
	/* If given, asked often whether a signal has come, which also counts as quitting. */
	bool (*is_interrupted)(void);
};

struct top;

/* Fails if there is no terminal. Call it before other threads start. */
struct top *top_create(const struct top_settings *settings, const struct catalog *catalog);
/* Closes the screen if it is open, and restores the terminal. */
void top_destroy(struct top *top);

/* To be destroyed before the top is. */
struct sink *top_sink(struct top *top);

/* Returns once the user has quit. */
void top_wait(struct top *top);
bool top_was_quit(const struct top *top);
/* Closes the screen, and prints what it last showed as plain text. */
void top_leave_table(struct top *top, size_t limit);
