/* A tally as a table of text. */
#pragma once

#include "user/profile/tally.h"
#include "user/view/terminal.h"

/* Prints a heading and the first `limit` rows. Returns the number of rows left out. */
size_t table_print(FILE *out, const struct tally *tally, enum tally_order order, size_t limit);

/* How a row's name and detail share what the numbers leave of a line. */
struct name_columns {
	enum tally_key key;
	int name_width;
	int detail_width;
};

struct name_columns name_columns_fit(enum tally_key key, const struct tally_row *const *rows,
				     size_t count, int width);
/* The row that heads the columns. */
const struct tally_row *name_columns_heading(enum tally_key key);
/* Appends the name, padded up to the detail if there is one. */
void name_columns_put_name(const struct name_columns *columns, const struct tally_row *row,
			   byte_vec *out);
void name_columns_put_detail(const struct name_columns *columns, const struct tally_row *row,
			     byte_vec *out);

/* Prints both columns, and ends the line. */
void name_columns_print(const struct terminal *terminal, const struct name_columns *columns,
			const struct tally_row *row);

/* A line, or more if it is long, that says what a profile holds. `prefix` goes before it. */
void table_print_summary(FILE *out, const char *prefix, const struct totals *totals);
