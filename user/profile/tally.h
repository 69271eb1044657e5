/*
 * Self and total amounts by function, line, process and so on. Rows own their names, so a tally
 * outlives a reset of the catalog, and its memory follows the number of rows, not of samples.
 */
#pragma once

#include "user/base/buffer.h"
#include "user/base/idmap.h"
#include "user/profile/profile.h"

enum tally_key {
	BY_FUNCTION,
	BY_LINE,
	BY_FILE,
	BY_MODULE,
	BY_THREAD,
	BY_PROCESS,
	BY_CONTAINER,
};

/* In the order of the enum, ended by NULL. */
extern const char *const tally_key_names[];

struct tally_row {
	struct amount self;
	const char *name;
	const char *detail; /* What tells rows of one name apart: a function's module, say. */
};

/* Every frame of every sample touches one, so these lie close together, apart from the rows. */
struct row_total {
	uint64_t weight;
	uint64_t stamp; /* The last stack that counted, which recursion must not count again. */
};

struct tally {
	const struct catalog *catalog;
	enum tally_key key;
	bool merges_details; /* Rows are told apart by name alone. */
	/* If not 0, the colder half of the rows is dropped whenever a flush finds more. */
	size_t most_rows;
	struct totals totals;
	VEC(struct tally_row) rows;
	VEC(struct row_total) row_totals;

	struct interner names;
	idmap frame_rows; /* Row plus one, here and in the next. */
	struct intmap function_rows;
	uint64_t stamp;
	byte_vec scratch;
	struct sink sink;
};

void tally_init(struct tally *tally, const struct catalog *catalog, enum tally_key key);
void tally_deinit(struct tally *tally);

/* A sink that fills the tally and its totals. Destroying it leaves the tally as it is. */
static inline struct sink *tally_sink(struct tally *tally)
{
	return &tally->sink;
}

/* Counts a stack that stands for `amount`. The totals are not touched. */
void tally_add(struct tally *tally, const struct sample *sample, struct amount amount);

/* Fills an empty tally, and its totals, from a whole profile. */
void tally_add_profile(struct tally *tally, const struct profile *profile);
/* From now on, ids are those of another catalog. */
void tally_switch_catalog(struct tally *tally, const struct catalog *catalog);

static inline bool tally_is_by_frame(const struct tally *tally)
{
	return tally->key < BY_THREAD;
}

/* The weight of the samples that have the row anywhere in their stacks. */
static inline uint64_t tally_total(const struct tally *tally, const struct tally_row *row)
{
	return tally->row_totals.items[row - tally->rows.items].weight;
}

/* The index of the row, which is added if it is new. */
uint32_t tally_row_named(struct tally *tally, const char *name, const char *detail);
uint32_t tally_row_of_frame(struct tally *tally, frame_id frame);
uint32_t tally_row_of_origin(struct tally *tally, const struct sample *sample);

enum tally_order {
	ORDER_SELF,
	ORDER_TOTAL,
	ORDER_NAME,
};

extern const char *const tally_order_names[];

/* All rows that have samples, to be freed. They are valid until the tally changes. */
const struct tally_row **tally_sorted(const struct tally *tally, enum tally_order order,
				      size_t *count);
