#include "user/profile/tally.h"

#include "user/base/text.h"
#include "user/model/names.h"

const char *const tally_key_names[] = {
	"function", "line", "file", "module", "thread", "process", "container", NULL,
};

const char *const tally_order_names[] = { "self", "total", "name", NULL };

/* The row that the scratch buffer names. `detail` is appended to it, after a NUL. */
static uint32_t find_row(struct tally *tally, const char *detail)
{
	byte_vec *key = &tally->scratch;
	size_t name_size = key->count + 1;

	put_byte(key, 0);
	put_string(key, tally->merges_details ? "" : detail);

	uint32_t row = interner_add(&tally->names, key->items, key->count);
	const char *name = interner_bytes(&tally->names, row);

	if (row == tally->rows.count) {
		vec_push(&tally->rows,
			 (struct tally_row){ .name = name, .detail = name + name_size });
		vec_push(&tally->row_totals, (struct row_total){ 0 });
	}
	key->count = 0;
	return row;
}

uint32_t tally_row_named(struct tally *tally, const char *name, const char *detail)
{
	put_string(&tally->scratch, name);
	return find_row(tally, detail);
}

/* A function has many frames, and its name, which may be long, is hashed only for the first. */
static uint32_t function_row(struct tally *tally, const struct frame *frame, const char *module)
{
	uint64_t key =
		(uint64_t)frame->name << 32 | frame->module << 1 | (frame->kind == FRAME_KERNEL);
	uint32_t row = (uint32_t)intmap_get(&tally->function_rows, key);

	if (!row) {
		row = tally_row_named(tally, catalog_string(tally->catalog, frame->name),
				      path_base(module)) +
		      1;
		intmap_put(&tally->function_rows, key, row);
	}
	return row - 1;
}

__attribute__((noinline)) static uint32_t name_frame(struct tally *tally, frame_id id)
{
	const struct catalog *catalog = tally->catalog;
	const struct frame *frame = catalog_frame(catalog, id);
	const char *name = catalog_string(catalog, frame->name);
	const char *file = catalog_string(catalog, frame->file);
	const char *module = catalog_string(catalog, catalog_module(catalog, frame->module)->path);
	byte_vec *key = &tally->scratch;

	if (!*module && frame->kind == FRAME_KERNEL)
		module = "[kernel]";
	if (tally->key == BY_FUNCTION)
		return function_row(tally, frame, module);
	if (tally->key != BY_MODULE && *file) {
		put_string(key, file);
		if (tally->key == BY_LINE && frame->line)
			put_format(key, ":%u", frame->line);
	} else if (*module) {
		put_string(key, module);
	} else if (frame->kind == FRAME_MARKER) {
		put_string(key, name);
	} else {
		put_format(key, "[%s]", frame_kind_name(frame->kind));
	}
	return find_row(tally, tally->key == BY_LINE ? name : "");
}

inline uint32_t tally_row_of_frame(struct tally *tally, frame_id frame)
{
	uint32_t *row = idmap_at(&tally->frame_rows, frame);

	if (__builtin_expect(!*row, 0))
		*row = name_frame(tally, frame) + 1;
	return *row - 1;
}

static void put_named_id(byte_vec *out, const char *name, uint64_t id)
{
	put_string(out, name);
	put_string(out, *name ? " [" : "[");
	put_decimal(out, id);
	put_byte(out, ']');
}

uint32_t tally_row_of_origin(struct tally *tally, const struct sample *sample)
{
	const struct catalog *catalog = tally->catalog;
	const struct process *process = catalog_process(catalog, sample->process);
	const char *name = catalog_string(catalog, process->name);
	const char *container = catalog_string(catalog, process->container);

	if (tally->key == BY_THREAD) {
		put_named_id(&tally->scratch, catalog_string(catalog, sample->thread_name),
			     sample->tid);
		return find_row(tally, name);
	}
	if (tally->key == BY_PROCESS) {
		put_named_id(&tally->scratch, name, process->pid);
		return find_row(tally, container);
	}
	return tally_row_named(tally, *container ? container : "[host]", "");
}

/* Most of a report's time goes here, so the inner loop has no calls and keeps all in registers. */
static void add_to_totals(struct tally *tally, const frame_id *frame, const frame_id *end,
			  uint64_t weight)
{
	while (frame < end) {
		const uint32_t *known = tally->frame_rows.items;
		size_t known_count = tally->frame_rows.count;
		struct row_total *totals = tally->row_totals.items;
		uint64_t stamp = tally->stamp;

		for (; frame < end && *frame < known_count && known[*frame]; frame++) {
			struct row_total *total = &totals[known[*frame] - 1];

			if (total->stamp != stamp)
				total->weight += weight;
			total->stamp = stamp;
		}
		if (frame < end)
			tally_row_of_frame(tally, *frame);
	}
}

void tally_add(struct tally *tally, const struct sample *sample, struct amount amount)
{
	uint32_t leaf = 0;

	if (tally_is_by_frame(tally) && sample->depth) {
		leaf = tally_row_of_frame(tally, sample->frames[0]);
		tally->stamp++;
		add_to_totals(tally, sample->frames, sample->frames + sample->depth, amount.weight);
	} else {
		leaf = tally_is_by_frame(tally)
			       ? tally_row_named(tally, totals_empty_stack_name(&tally->totals), "")
			       : tally_row_of_origin(tally, sample);
		tally->row_totals.items[leaf].weight += amount.weight;
	}
	amount_add(&tally->rows.items[leaf].self, amount);
}

void tally_add_profile(struct tally *tally, const struct profile *profile)
{
	totals_copy(&tally->totals, &profile->totals);
	vec_for_each(entry, &profile->entries) {
		struct sample sample = profile_entry_sample(profile, entry);

		tally_add(tally, &sample, entry->amount);
	}
}

void tally_switch_catalog(struct tally *tally, const struct catalog *catalog)
{
	tally->catalog = catalog;
	vec_free(&tally->frame_rows);
	intmap_free(&tally->function_rows);
}

static struct tally *tally_of(struct sink *sink)
{
	return container_of(sink, struct tally, sink);
}

static int tally_begin(struct sink *sink, const struct stream_info *info)
{
	totals_begin(&tally_of(sink)->totals, info);
	return 0;
}

static int tally_sample(struct sink *sink, const struct sample *sample)
{
	struct tally *tally = tally_of(sink);
	struct amount amount = totals_add(&tally->totals, tally->catalog, sample);

	tally_add(tally, sample, amount);
	return 0;
}

static int tally_loss(struct sink *sink, const struct loss *loss)
{
	tally_of(sink)->totals.lost += loss->count;
	return 0;
}

static int tally_forget(struct sink *sink)
{
	tally_switch_catalog(tally_of(sink), tally_of(sink)->catalog);
	return 0;
}

static int tally_flush(struct sink *sink)
{
	struct tally *tally = tally_of(sink);

	if (!tally->most_rows || tally->rows.count <= tally->most_rows)
		return 0;
	tally_forget(sink);

	size_t count = 0;
	AUTO_FREE const struct tally_row **sorted = tally_sorted(tally, ORDER_SELF, &count);
	struct tally old = *tally;

	memset(&tally->rows, 0, sizeof(tally->rows));
	memset(&tally->row_totals, 0, sizeof(tally->row_totals));
	tally->names = (struct interner){ 0 };
	for (size_t i = 0; i < count && i < tally->most_rows / 2; i++) {
		uint32_t row = tally_row_named(tally, sorted[i]->name, sorted[i]->detail);

		tally->rows.items[row].self = sorted[i]->self;
		tally->row_totals.items[row].weight = tally_total(&old, sorted[i]);
	}
	vec_free(&old.rows);
	vec_free(&old.row_totals);
	interner_free(&old.names);
	return 0;
}

void tally_init(struct tally *tally, const struct catalog *catalog, enum tally_key key)
{
	*tally = (struct tally){ .catalog = catalog, .key = key };
	tally->sink = (struct sink){
		.begin = tally_begin,
		.sample = tally_sample,
		.loss = tally_loss,
		.flush = tally_flush,
		.forget = tally_forget,
		.destroy = sink_leave,
	};
}

void tally_deinit(struct tally *tally)
{
	totals_deinit(&tally->totals);
	vec_free(&tally->rows);
	vec_free(&tally->row_totals);
	interner_free(&tally->names);
	vec_free(&tally->frame_rows);
	intmap_free(&tally->function_rows);
	vec_free(&tally->scratch);
}

struct ordering {
	const struct tally *tally;
	enum tally_order order;
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct tally_row *a = *(const struct tally_row *const *)left;
	const struct tally_row *b = *(const struct tally_row *const *)right;
	const struct ordering *ordering = context;
	enum tally_order order = ordering->order;
	int by_self = COMPARE(b->self.weight, a->self.weight);
	int by_total = COMPARE(tally_total(ordering->tally, b), tally_total(ordering->tally, a));

	if (order == ORDER_SELF && by_self)
		return by_self;
	if (order != ORDER_NAME && (by_total || by_self))
		return by_total ? by_total : by_self;

	int by_name = strcmp(a->name, b->name);

	return by_name ? by_name : strcmp(a->detail, b->detail);
}

const struct tally_row **tally_sorted(const struct tally *tally, enum tally_order order,
				      size_t *count)
{
	const size_t item_size = sizeof(const struct tally_row *);
	const struct tally_row **rows = xcalloc(tally->rows.count + 1, item_size);

	*count = 0;
	vec_for_each(row, &tally->rows)
		if (tally_total(tally, row))
			rows[(*count)++] = row;
	qsort_r(rows, *count, item_size, compare_rows, &(struct ordering){ tally, order });
	return rows;
}
