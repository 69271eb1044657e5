#include "user/view/difference.h"

#include <math.h>
#include <sys/param.h>

#include "user/view/table.h"

/* The chance, in a whole table, of calling any change real when the two profiles are alike. */
#define FALSE_ALARM_RATE 0.01

enum {
	NOISE_ROWS = 5
};

enum verdict {
	GREW,
	SHRANK,
	NOISE,
};

struct change {
	const struct tally_row *row;
	double before; /* In percent. */
	double after;
	double other_change; /* Of the total share if these are self shares, and the reverse. */
	enum verdict verdict;
};

typedef VEC(struct change) change_list;

/* Samples of unequal weight tell as much as this many equal ones (Kish). */
static double effective_samples(const struct totals *totals)
{
	return (double)totals->all.weight * (double)totals->all.weight / totals->weight_squares;
}

/* The two-sided p-value of a z-test of two proportions, corrected for continuity. */
static double chance_of(const struct change *change, double old_count, double new_count)
{
	double pooled = (change->before * old_count + change->after * new_count) /
			(old_count + new_count) / 100;
	double spread = 1 / old_count + 1 / new_count;
	double distance = fabs(change->after - change->before) / 100 - spread / 2;

	return distance > 0 ? erfc(distance / sqrt(2 * pooled * (1 - pooled) * spread)) : 1;
}

static double share(const struct tally *tally, size_t row, bool is_total)
{
	const struct tally_row *amounts = &tally->rows.items[row];

	return percent_of(is_total ? tally_total(tally, amounts) : amounts->self.weight,
			  tally->totals.all.weight);
}

static int largest_first(const void *left, const void *right)
{
	const struct change *a = left;
	const struct change *b = right;
	int by_size = COMPARE(fabs(b->after - b->before), fabs(a->after - a->before));

	return by_size ? by_size : strcmp(a->row->name, b->row->name);
}

/* Both tallies have the same rows. */
static change_list compare(const struct tally *old, const struct tally *new, bool by_total)
{
	change_list changes = { 0 };

	for (size_t row = 0; row < new->rows.count; row++) {
		struct change change = {
			.row = &new->rows.items[row],
			.before = share(old, row, by_total),
			.after = share(new, row, by_total),
			.other_change = share(new, row, !by_total) - share(old, row, !by_total),
		};

		if (change.before > 0 || change.after > 0)
			vec_push(&changes, change);
	}
	/* Among many rows some always move far by luck, so each must pass a stricter test. */
	vec_for_each(change, &changes) {
		double chance = chance_of(change, effective_samples(&old->totals),
					  effective_samples(&new->totals));

		change->verdict = change->after > change->before ? GREW : SHRANK;
		if (chance * (double)changes.count > FALSE_ALARM_RATE)
			change->verdict = NOISE;
	}
	vec_sort(&changes, largest_first);
	return changes;
}

static void print_part(const struct terminal *terminal, const change_list *changes,
		       enum verdict verdict, const struct tally *tally, bool by_total, size_t limit)
{
	static const char *const titles[] = { "Slower (larger share)", "Faster (smaller share)",
					      "Within sampling noise" };
	static const enum style styles[] = { STYLE_RED, STYLE_BLUE, STYLE_FAINT };
	const char *numbers = by_total ? "    Old      New   Total    Self  "
				       : "    Old      New    Self   Total  ";
	VEC(const struct change *) shown = { 0 };
	VEC(const struct tally_row *) rows = { 0 };
	size_t count = 0;

	vec_for_each(change, changes) {
		if (change->verdict == verdict && change->after != change->before &&
		    count++ < limit) {
			vec_push(&shown, change);
			vec_push(&rows, change->row);
		}
	}
	if (!count)
		return;

	struct name_columns columns = name_columns_fit(tally->key, rows.items, rows.count,
						       terminal->width - (int)strlen(numbers));

	terminal_print(terminal, styles[verdict], "\n%s\n", titles[verdict]);
	terminal_print(terminal, STYLE_BOLD, "%s", numbers);
	name_columns_print(terminal, &columns, name_columns_heading(tally->key));
	vec_for_each(each, &shown) {
		const struct change *change = *each;

		fprintf(terminal->out, "%6.2f%%  %6.2f%% ", change->before, change->after);
		terminal_print(terminal, styles[verdict], "%+7.2f", change->after - change->before);
		fprintf(terminal->out, " %+7.2f  ", change->other_change);
		name_columns_print(terminal, &columns, change->row);
	}
	if (count > shown.count)
		terminal_print(terminal, STYLE_FAINT, "(%zu more: --limit 0)\n",
			       count - shown.count);
	vec_free(&shown);
	vec_free(&rows);
}

/* Builds differ in their paths and PIDs, so rows are matched by name, and numbered alike. */
static void fill_alike(struct tally *old, struct tally *new, const struct profile *old_profile,
		       const struct profile *new_profile)
{
	old->merges_details = new->merges_details = true;
	tally_add_profile(old, old_profile);
	vec_for_each(row, &old->rows)
		tally_row_named(new, row->name, "");
	tally_add_profile(new, new_profile);
	vec_for_each(row, &new->rows)
		tally_row_named(old, row->name, "");
}

void difference_print(FILE *out, const struct profile *old_profile,
		      const struct profile *new_profile, enum tally_key key, enum tally_order order,
		      size_t limit)
{
	struct terminal terminal = terminal_of(out);
	CLEANUP(tally_deinit) struct tally old;
	CLEANUP(tally_deinit) struct tally new;
	bool by_total = order == ORDER_TOTAL;
	bool is_all_noise = true;

	tally_init(&old, old_profile->catalog, key);
	tally_init(&new, new_profile->catalog, key);
	fill_alike(&old, &new, old_profile, new_profile);

	change_list changes = compare(&old, &new, by_total);

	vec_for_each(change, &changes)
		is_all_noise &= change->verdict == NOISE;
	table_print_summary(out, "Old: ", &old.totals);
	table_print_summary(out, "New: ", &new.totals);
	if (is_all_noise)
		fputs("\nNo share moved beyond sampling noise.\n", out);
	print_part(&terminal, &changes, GREW, &new, by_total, limit);
	print_part(&terminal, &changes, SHRANK, &new, by_total, limit);
	print_part(&terminal, &changes, NOISE, &new, by_total,
		   limit == SIZE_MAX ? limit : MIN(limit, NOISE_ROWS));
	vec_free(&changes);
}
