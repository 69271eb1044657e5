#include "user/profile/tally.h"

#include "user/base/text.h"
#include "user/model/names.h"

enum {
	MAX_BATCH_FRAMES = 5 << 20
};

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

	if (row == tally->rows.count)
		vec_push(&tally->rows,
			 (struct tally_row){ .name = name, .detail = name + name_size });
	key->count = 0;
	return row;
}

uint32_t tally_row_named(struct tally *tally, const char *name, const char *detail)
{
	put_string(&tally->scratch, name);
	return find_row(tally, detail);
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
		return tally_row_named(tally, name, path_base(module));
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

static void add_to_leaf(struct tally *tally, uint32_t row, struct amount amount)
{
	amount_add(&tally->rows.items[row].self, amount);
	amount_add(&tally->rows.items[row].total, amount);
	tally->rows.items[row].stamp = ++tally->stamp;
}

void tally_add(struct tally *tally, const struct sample *sample, struct amount amount)
{
	if (!tally_is_by_frame(tally)) {
		add_to_leaf(tally, tally_row_of_origin(tally, sample), amount);
		return;
	}
	if (!sample->depth) {
		const char *name = totals_empty_stack_name(&tally->totals);

		add_to_leaf(tally, tally_row_named(tally, name, ""), amount);
		return;
	}
	add_to_leaf(tally, tally_row_of_frame(tally, sample->frames[0]), amount);
	for (uint32_t i = 1; i < sample->depth; i++) {
		uint32_t index = tally_row_of_frame(tally, sample->frames[i]);
		struct tally_row *row = &tally->rows.items[index];

		if (row->stamp != tally->stamp)
			amount_add(&row->total, amount);
		row->stamp = tally->stamp;
	}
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

static void settle_stack(struct tally *tally, const struct batched_stack *stack)
{
	if (stack->stack_id)
		tally_add(tally,
			  &(struct sample){ .frames = tally->batch_frames.items + stack->start,
					    .depth = stack->depth },
			  stack->amount);
}

static int settle_batch(struct sink *sink)
{
	struct tally *tally = tally_of(sink);

	vec_for_each(stack, &tally->batch)
		settle_stack(tally, stack);
	tally->batch.count = tally->batch_frames.count = 0;
	return 0;
}

static void add_to_batch(struct tally *tally, const struct sample *sample, struct amount amount)
{
	if (tally->batch_frames.count > MAX_BATCH_FRAMES)
		settle_batch(&tally->sink);

	struct batched_stack *stack = vec_slot(&tally->batch, sample->stack_id % STACK_ID_SPAN);

	if (stack->stack_id != sample->stack_id) {
		settle_stack(tally, stack);
		*stack = (struct batched_stack){ sample->stack_id,
						 .start = (uint32_t)tally->batch_frames.count,
						 .depth = sample->depth };
		vec_append(&tally->batch_frames, sample->frames, sample->depth);
	}
	amount_add(&stack->amount, amount);
}

static int tally_sample(struct sink *sink, const struct sample *sample)
{
	struct tally *tally = tally_of(sink);
	struct amount amount = totals_add(&tally->totals, tally->catalog, sample);

	if (sample->stack_id && sample->depth && tally_is_by_frame(tally))
		add_to_batch(tally, sample, amount);
	else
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
	settle_batch(sink);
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
	struct tally_row *old_rows = tally->rows.items;
	struct interner old_names = tally->names;

	memset(&tally->rows, 0, sizeof(tally->rows));
	tally->names = (struct interner){ 0 };
	for (size_t i = 0; i < count && i < tally->most_rows / 2; i++) {
		uint32_t row = tally_row_named(tally, sorted[i]->name, sorted[i]->detail);

		tally->rows.items[row].self = sorted[i]->self;
		tally->rows.items[row].total = sorted[i]->total;
	}
	free(old_rows);
	interner_free(&old_names);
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
		.end = settle_batch,
		.destroy = sink_leave,
	};
}

void tally_deinit(struct tally *tally)
{
	totals_deinit(&tally->totals);
	vec_free(&tally->rows);
	interner_free(&tally->names);
	vec_free(&tally->frame_rows);
	vec_free(&tally->scratch);
	vec_free(&tally->batch);
	vec_free(&tally->batch_frames);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct tally_row *a = *(const struct tally_row *const *)left;
	const struct tally_row *b = *(const struct tally_row *const *)right;
	enum tally_order order = *(const enum tally_order *)context;
	int by_self = COMPARE(b->self.weight, a->self.weight);
	int by_total = COMPARE(b->total.weight, a->total.weight);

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
		if (row->total.samples)
			rows[(*count)++] = row;
	qsort_r(rows, *count, item_size, compare_rows, &order);
	return rows;
}
