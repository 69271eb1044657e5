/* What `top` is looking at, and the tally that answers it. */
#pragma once

#include "user/profile/history.h"
#include "user/profile/tally.h"

/* A row that the user has opened. */
struct top_step {
	enum tally_key key;
	char *name;
	char *detail;
};

/*
 * Opening a process, thread or container keeps just its samples. Opening a function or a line
 * shows its callers, and opening one of those shows its callers on that path.
 */
struct top_query {
	enum tally_key key;
	VEC(struct top_step) steps;
};

void top_query_open(struct top_query *query, const struct tally_row *row);
/* Closes the last step, which the caller gets and must free. */
struct top_step top_query_close(struct top_query *query);
/* Closes the steps that show callers, since those are bound to a key. */
void top_query_regroup(struct top_query *query, enum tally_key key);
void top_query_free(struct top_query *query);
void top_step_free(struct top_step *step);

bool top_query_shows_callers(const struct top_query *query);

/* Initialises `tally` and fills it. Its totals are those of all that the history shows. */
void top_query_run(const struct top_query *query, struct history *history, struct tally *tally);
