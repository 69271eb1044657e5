/* The state of `top`'s screen: what keys do to it, and how it is drawn. */
#pragma once

#include "user/view/top_query.h"

struct top_screen {
	struct history *history;
	struct top_query query;
	enum tally_order order;
	byte_vec filter;
	bool is_typing_filter;
	bool shows_help;

	struct tally tally;
	const struct tally_row **rows; /* Those that pass the filter, in order. */
	size_t row_count;
	size_t selected;
	size_t first_shown;
	struct top_step followed; /* Once the user has chosen a row, the selection stays with it. */
};

void top_screen_free(struct top_screen *screen);

/* Takes in the latest samples. */
void top_screen_update(struct top_screen *screen);
/* Returns false if the key means quit. */
bool top_screen_press(struct top_screen *screen, int key);

/* These two need curses to be running. */
void top_screen_draw(struct top_screen *screen);
size_t top_screen_page_rows(void);
