#include "user/profile/filter.h"

#include <fnmatch.h>
#include <regex.h>

#include "user/base/idmap.h"
#include "user/base/intmap.h"

/* What is known of a frame. Frames that are equal but for their address share the upper bits. */
enum {
	FRAME_JUDGED = 1,
	FRAME_FOCUSED = 2,
	FRAME_IGNORED = 4,
	FRAME_HIDDEN = 8,
	FRAME_INLINED = 16,
	FRAME_FLAG_BITS = 5,
};

enum {
	LONGEST_ROOT_NAME = 200
};

enum verdict {
	UNJUDGED,
	ACCEPTED,
	REJECTED,
};

struct filter_sink {
	struct sink sink;
	struct sink *next;
	const struct filter *filter;
	struct catalog *catalog;
	regex_t focus;
	regex_t ignore;
	uint64_t from_ns;
	uint64_t to_ns;
	idmap frames;
	idmap function_names; /* What the regular expressions say of each. */
	idmap processes;      /* enum verdict */
	idmap thread_names;   /* enum verdict */
	struct interner places;
	struct intmap roots; /* A name and an id to their frame. */
	VEC(frame_id) stack;
};

void filter_deinit(struct filter *filter)
{
	vec_free(&filter->pids);
	vec_free(&filter->tids);
}

bool filter_selects(const struct filter *filter)
{
	return filter->pids.count || filter->tids.count || filter->thread || filter->process ||
	       filter->container || filter->from.origin || filter->to.origin || filter->focus ||
	       filter->ignore;
}

static struct filter_sink *filter_of(struct sink *sink)
{
	return container_of(sink, struct filter_sink, sink);
}

static bool allows_id(const uint32_t *ids, size_t count, uint32_t id)
{
	for (size_t i = 0; i < count; i++)
		if (ids[i] == id)
			return true;
	return !count;
}

/* Names such as "[kworker]" are meant as they are typed, so those match too. */
static bool allows_name(const char *pattern, const char *name)
{
	return !pattern || !strcmp(pattern, name) || !fnmatch(pattern, name, 0);
}

static bool allows_process(struct filter_sink *self, process_id id)
{
	uint32_t *verdict = idmap_at(&self->processes, id);

	if (*verdict == UNJUDGED) {
		const struct filter *filter = self->filter;
		const struct process *process = catalog_process(self->catalog, id);
		const char *container = catalog_string(self->catalog, process->container);
		bool allowed = allows_id(filter->pids.items, filter->pids.count, process->pid) &&
			       allows_name(filter->process,
					   catalog_string(self->catalog, process->name)) &&
			       (!filter->container ||
				!strncmp(container, filter->container, strlen(filter->container)));

		*verdict = allowed ? ACCEPTED : REJECTED;
	}
	return *verdict == ACCEPTED;
}

static bool allows_thread_name(struct filter_sink *self, string_id name)
{
	uint32_t *verdict = idmap_at(&self->thread_names, name);

	if (*verdict == UNJUDGED)
		*verdict = allows_name(self->filter->thread, catalog_string(self->catalog, name))
				   ? ACCEPTED
				   : REJECTED;
	return *verdict == ACCEPTED;
}

static bool allows_time(const struct filter_sink *self, uint64_t time_ns)
{
	return time_ns >= self->from_ns && time_ns < self->to_ns;
}

static bool allows_origin(struct filter_sink *self, const struct sample *sample)
{
	const struct filter *filter = self->filter;

	return allows_time(self, sample->time_ns) && allows_process(self, sample->process) &&
	       allows_id(filter->tids.items, filter->tids.count, sample->tid) &&
	       (!filter->thread || allows_thread_name(self, sample->thread_name) ||
		allows_thread_name(self, sample->green_thread.label));
}

static uint32_t judge_name(struct filter_sink *self, string_id id)
{
	const char *name = catalog_string(self->catalog, id);
	uint32_t *facts = idmap_at(&self->function_names, id);

	if (*facts)
		return *facts;
	*facts = FRAME_JUDGED;
	if (self->filter->focus && !regexec(&self->focus, name, 0, NULL, 0))
		*facts |= FRAME_FOCUSED;
	if (self->filter->ignore && !regexec(&self->ignore, name, 0, NULL, 0))
		*facts |= FRAME_IGNORED;
	return *facts;
}

static uint32_t judge_frame(struct filter_sink *self, frame_id id)
{
	const struct filter *filter = self->filter;
	struct frame frame = *catalog_frame(self->catalog, id);
	uint32_t facts = judge_name(self, frame.name);

	if ((filter->no_inline && frame.inlined) ||
	    (filter->no_kernel && frame.kind == FRAME_KERNEL))
		facts |= FRAME_HIDDEN;
	if (filter->collapse_recursion) {
		facts |= frame.inlined ? FRAME_INLINED : 0;
		frame.address = 0;
		frame.inlined = 0;
		facts |= (interner_add(&self->places, &frame, sizeof(frame)) + 1)
			 << FRAME_FLAG_BITS;
	}
	return facts;
}

static void push_root(struct filter_sink *self, string_id name, uint32_t id)
{
	uint64_t key = (uint64_t)name << 32 | id;
	frame_id root = (frame_id)intmap_get(&self->roots, key);

	if (!root) {
		AUTO_FREE char *text =
			xasprintf("%.*s%s[%u]", LONGEST_ROOT_NAME,
				  catalog_string(self->catalog, name), name ? " " : "", id);

		root = catalog_add_marker(self->catalog, text);
		intmap_put(&self->roots, key, root);
	}
	vec_push(&self->stack, root);
}

static int filter_sample(struct sink *sink, const struct sample *sample)
{
	struct filter_sink *self = filter_of(sink);
	const struct filter *filter = self->filter;
	uint32_t seen = filter->focus ? 0 : FRAME_FOCUSED;
	uint32_t last_facts = 0;

	if (!allows_origin(self, sample))
		return 0;
	self->stack.count = 0;

	frame_id *kept = vec_extend(&self->stack, sample->depth);

	for (uint32_t i = 0; i < sample->depth; i++) {
		uint32_t *facts = idmap_at(&self->frames, sample->frames[i]);

		if (!*facts)
			*facts = judge_frame(self, sample->frames[i]);

		uint32_t place = *facts >> FRAME_FLAG_BITS;

		seen |= *facts;
		if (*facts & FRAME_HIDDEN)
			continue;
		if (place && place == last_facts >> FRAME_FLAG_BITS) {
			/* A run keeps its physical frame, or would seem inlined into its caller. */
			if (!(last_facts & ~*facts & FRAME_INLINED))
				continue;
			kept--;
		}
		last_facts = *facts;
		*kept++ = sample->frames[i];
	}
	self->stack.count = (size_t)(kept - self->stack.items);
	if (!(seen & FRAME_FOCUSED) || seen & FRAME_IGNORED)
		return 0;

	const struct process *process = catalog_process(self->catalog, sample->process);
	struct sample reshaped = *sample;

	if (filter->root == ROOT_THREAD)
		push_root(self, sample->thread_name, sample->tid);
	if (filter->root != ROOT_NONE)
		push_root(self, process->name, process->pid);
	reshaped.frames = self->stack.items;
	reshaped.depth = (uint32_t)self->stack.count;
	return sink_sample(self->next, &reshaped);
}

static uint64_t unix_time(struct time_bound bound, uint64_t start_ns)
{
	return bound.ns + (bound.origin == BOUND_SINCE_START ? start_ns : 0);
}

static int filter_begin(struct sink *sink, const struct stream_info *info)
{
	struct filter_sink *self = filter_of(sink);

	self->from_ns = unix_time(self->filter->from, info->start_ns);
	self->to_ns =
		self->filter->to.origin ? unix_time(self->filter->to, info->start_ns) : UINT64_MAX;
	if (self->from_ns >= self->to_ns)
		return fail("the time range is empty; --from must be earlier than --to");
	return sink_begin(self->next, info);
}

static int filter_loss(struct sink *sink, const struct loss *loss)
{
	struct filter_sink *self = filter_of(sink);

	return allows_time(self, loss->time_ns) ? sink_loss(self->next, loss) : 0;
}

static int filter_flush(struct sink *sink)
{
	return sink_flush(filter_of(sink)->next);
}

static void drop_verdicts(struct filter_sink *self)
{
	vec_free(&self->frames);
	vec_free(&self->function_names);
	vec_free(&self->processes);
	vec_free(&self->thread_names);
	interner_free(&self->places);
	intmap_free(&self->roots);
}

static int filter_forget(struct sink *sink)
{
	drop_verdicts(filter_of(sink));
	return sink_forget(filter_of(sink)->next);
}

static int filter_end(struct sink *sink)
{
	return sink_end(filter_of(sink)->next);
}

static void filter_destroy(struct sink *sink)
{
	struct filter_sink *self = filter_of(sink);

	sink_destroy(self->next);
	drop_verdicts(self);
	regfree(&self->focus);
	regfree(&self->ignore);
	vec_free(&self->stack);
	free(self);
}

static int compile(regex_t *regex, const char *pattern)
{
	int error = pattern ? regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB) : 0;
	char reason[256];

	if (!error)
		return 0;
	regerror(error, regex, reason, sizeof(reason));
	return fail("'%s' is not a regular expression: %s; put \\ before a special character",
		    pattern, reason);
}

struct sink *filter_create(const struct filter *filter, struct catalog *catalog, struct sink *next)
{
	if (!filter_selects(filter) && !filter->no_inline && !filter->no_kernel &&
	    !filter->collapse_recursion && !filter->root)
		return next;

	struct filter_sink *self = xcalloc(1, sizeof(*self));

	self->sink = (struct sink){
		.begin = filter_begin,
		.sample = filter_sample,
		.loss = filter_loss,
		.flush = filter_flush,
		.forget = next->forget ? filter_forget : NULL,
		.end = filter_end,
		.destroy = filter_destroy,
	};
	self->next = next;
	self->filter = filter;
	self->catalog = catalog;
	if (compile(&self->focus, filter->focus) || compile(&self->ignore, filter->ignore)) {
		filter_destroy(&self->sink);
		return NULL;
	}
	return &self->sink;
}
