#include "user/otlp/batch.h"

#include <sys/param.h>

#include "user/base/protobuf.h"
#include "user/profile/totals.h"

enum {
	EVENT_SIZE = 48, /* With a Sample message all to itself. */
	PROFILE_OVERHEAD = 96,
};

struct thread_key {
	uint64_t period_ns;
	uint64_t green_id;
	process_id process;
	uint32_t tid;
	string_id name;
	string_id green_label;
	uint32_t capability;
	uint32_t unused;
};

int otlp_batch_init(struct otlp_batch *batch, struct catalog *catalog)
{
	*batch = (struct otlp_batch){ .catalog = catalog };
	otlp_dictionary_init(&batch->dictionary, catalog);
	return otlp_read_user_attributes(&batch->common_attributes);
}

static void drop_threads(struct otlp_batch *batch)
{
	interner_free(&batch->threads);
	vec_free(&batch->thread_events);
}

static void drop_samples(struct otlp_batch *batch)
{
	drop_threads(batch);
	interner_free(&batch->profiles);
	interner_free(&batch->attribute_lists);
	vec_free(&batch->events);
	batch->profiles_size = 0;
}

void otlp_batch_deinit(struct otlp_batch *batch)
{
	drop_samples(batch);
	otlp_dictionary_deinit(&batch->dictionary);
	pairs_free(&batch->common_attributes);
}

void otlp_batch_forget(struct otlp_batch *batch)
{
	otlp_definitions_forget(&batch->dictionary.definitions);
	drop_threads(batch);
}

void otlp_batch_begin(struct otlp_batch *batch, const struct stream_info *info)
{
	batch->kind = info->kind;
	batch->period_ns = info->period_ns;
	otlp_add_host_attributes(&batch->common_attributes, info);
}

static uint32_t add_profile(struct otlp_batch *batch, const struct sample *sample,
			    uint64_t period_ns)
{
	AUTO_BUFFER byte_vec key = { 0 };
	uint32_t count = interner_count(&batch->profiles);

	put_fixed64(&key, period_ns);
	otlp_put_resource(&key, &batch->common_attributes, batch->catalog, sample);

	uint32_t index = interner_add(&batch->profiles, key.items, key.count);

	if (index == count)
		batch->profiles_size += key.count + PROFILE_OVERHEAD;
	return index;
}

/* A runtime's threads have the attributes that eventlog-live gives to Haskell's. */
static uint32_t add_attributes(struct otlp_batch *batch, const struct sample *sample)
{
	struct otlp_dictionary *dictionary = &batch->dictionary;
	AUTO_BUFFER byte_vec list = { 0 };

	if (sample->tid)
		otlp_list_integer(dictionary, &list, "thread.id", sample->tid);
	otlp_list_text(dictionary, &list, "thread.name",
		       catalog_string(batch->catalog, sample->thread_name));
	if (sample->green_thread.id) {
		otlp_list_integer(dictionary, &list, "thread", sample->green_thread.id);
		otlp_list_integer(dictionary, &list, "capability", sample->green_thread.capability);
		otlp_list_text(dictionary, &list, "thread.label",
			       catalog_string(batch->catalog, sample->green_thread.label));
	} else if (batch->kind == PROFILE_COST_CENTRE) {
		otlp_list_integer(dictionary, &list, "capability", sample->cpu);
	}
	return interner_add(&batch->attribute_lists, list.items, list.count);
}

static struct otlp_event event_of_thread(struct otlp_batch *batch, const struct sample *sample)
{
	/* Merged recordings differ in rate, and each rate gets a profile with its own period. */
	uint64_t period_ns = sample->weight_ns ? sample->weight_ns : batch->period_ns;
	struct thread_key key = {
		.period_ns = batch->kind == PROFILE_OFF_CPU ? 0 : period_ns,
		.green_id = sample->green_thread.id,
		.process = sample->process,
		.tid = sample->tid,
		.name = sample->thread_name,
		.green_label = sample->green_thread.label,
		.capability = batch->kind == PROFILE_COST_CENTRE ? sample->cpu
								 : sample->green_thread.capability,
	};
	uint32_t thread = interner_add(&batch->threads, &key, sizeof(key));

	if (thread == batch->thread_events.count)
		vec_push(&batch->thread_events,
			 (struct otlp_event){ .profile = add_profile(batch, sample, key.period_ns),
					      .attributes = add_attributes(batch, sample) });
	return batch->thread_events.items[thread];
}

/* Receivers drop a sample that has no frames, so it gets one. */
static uint32_t add_stack(struct otlp_batch *batch, const struct sample *sample)
{
	if (sample->depth)
		return otlp_add_stack(&batch->dictionary, sample->frames, sample->depth);

	const char *name = totals_empty_stack_name(&(struct totals){ .kind = batch->kind });

	return otlp_add_stack(&batch->dictionary,
			      &(frame_id){ catalog_add_marker(batch->catalog, name) }, 1);
}

void otlp_batch_add(struct otlp_batch *batch, const struct sample *sample)
{
	struct otlp_event event = event_of_thread(batch, sample);

	event.time_ns = sample->time_ns;
	event.weight_ns = sample->weight_ns;
	event.stack = add_stack(batch, sample);
	vec_push(&batch->events, event);
}

size_t otlp_batch_size(const struct otlp_batch *batch)
{
	return batch->dictionary.size + batch->profiles_size + batch->events.count * EVENT_SIZE;
}

uint64_t otlp_batch_end_ns(const struct otlp_batch *batch)
{
	return vec_last(&batch->events)->time_ns + MAX(batch->period_ns, 1);
}

static bool is_same_sample(const struct otlp_event *a, const struct otlp_event *b)
{
	return a->profile == b->profile && a->stack == b->stack && a->attributes == b->attributes;
}

static int compare_events(const void *left, const void *right)
{
	const struct otlp_event *a = left;
	const struct otlp_event *b = right;

	if (a->profile != b->profile)
		return COMPARE(a->profile, b->profile);
	if (a->stack != b->stack)
		return COMPARE(a->stack, b->stack);
	if (a->attributes != b->attributes)
		return COMPARE(a->attributes, b->attributes);
	return COMPARE(a->time_ns, b->time_ns);
}

struct encoding {
	struct otlp_batch *batch;
	uint64_t start_ns;
	uint64_t end_ns;
	size_t next; /* Of the sorted events. */
	byte_vec list;
	byte_vec inner;
	byte_vec profile;
};

/* A timestamp alone counts as one sample. Only waits have values. */
static void put_sample(struct encoding *encoding)
{
	const struct otlp_batch *batch = encoding->batch;
	const struct otlp_event *events = batch->events.items;
	size_t first = encoding->next;
	const struct interned *attributes =
		&batch->attribute_lists.entries.items[events[first].attributes];

	while (encoding->next < batch->events.count &&
	       is_same_sample(&events[first], &events[encoding->next]))
		encoding->next++;
	protobuf_number(&encoding->inner, SAMPLE_STACK, events[first].stack);
	if (attributes->size)
		protobuf_bytes(&encoding->inner, SAMPLE_ATTRIBUTES, attributes->bytes,
			       attributes->size);
	if (batch->kind == PROFILE_OFF_CPU) {
		for (size_t i = first; i < encoding->next; i++)
			put_varint(&encoding->list, events[i].weight_ns);
		protobuf_nest(&encoding->inner, SAMPLE_VALUES, &encoding->list);
	}
	for (size_t i = first; i < encoding->next; i++)
		put_fixed64(&encoding->list, events[i].time_ns);
	protobuf_nest(&encoding->inner, SAMPLE_TIMESTAMPS, &encoding->list);
	protobuf_nest(&encoding->profile, PROFILE_SAMPLES, &encoding->inner);
}

static void put_value_type(struct encoding *encoding, unsigned int field, const char *type,
			   const char *unit)
{
	struct otlp_dictionary *dictionary = &encoding->batch->dictionary;

	protobuf_number(&encoding->inner, VALUE_TYPE, otlp_add_string(dictionary, type));
	protobuf_number(&encoding->inner, VALUE_UNIT, otlp_add_string(dictionary, unit));
	protobuf_nest(&encoding->profile, field, &encoding->inner);
}

/* Each kind has a type of its own, so that no backend adds one kind to another. */
static void put_types(struct encoding *encoding, uint64_t period_ns)
{
	enum profile_kind kind = encoding->batch->kind;

	/* Parca needs a period type, and Pyroscope knows waits only by a period of zero. */
	if (kind == PROFILE_OFF_CPU) {
		put_value_type(encoding, PROFILE_SAMPLE_TYPE, "off_cpu", "nanoseconds");
		put_value_type(encoding, PROFILE_PERIOD_TYPE, "off_cpu", "nanoseconds");
		return;
	}
	put_value_type(encoding, PROFILE_SAMPLE_TYPE,
		       kind == PROFILE_COST_CENTRE ? "cost_centre_samples" : "samples", "count");
	if (period_ns)
		put_value_type(encoding, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
	else
		put_value_type(encoding, PROFILE_PERIOD_TYPE, "samples", "count");
	protobuf_number(&encoding->profile, PROFILE_PERIOD, MAX(period_ns, 1));
}

static void put_resource_profiles(struct encoding *encoding, byte_vec *out)
{
	static const char name[] = "stackprof-bpf";
	const struct otlp_batch *batch = encoding->batch;
	uint32_t index = batch->events.items[encoding->next].profile;
	struct cursor key = cursor_over(interner_bytes(&batch->profiles, index),
					interner_size(&batch->profiles, index));

	put_types(encoding, cursor_le64(&key));
	protobuf_fixed64(&encoding->profile, PROFILE_TIME, encoding->start_ns);
	protobuf_number(&encoding->profile, PROFILE_DURATION,
			encoding->end_ns - encoding->start_ns);
	while (encoding->next < batch->events.count &&
	       batch->events.items[encoding->next].profile == index)
		put_sample(encoding);

	protobuf_bytes(&encoding->inner, SCOPE_NAME, name, strlen(name));
	protobuf_bytes(&encoding->inner, SCOPE_VERSION, VERSION, strlen(VERSION));
	protobuf_nest(&encoding->list, SCOPE_PROFILES_SCOPE, &encoding->inner);
	protobuf_nest(&encoding->list, SCOPE_PROFILES_PROFILES, &encoding->profile);
	protobuf_bytes(&encoding->inner, RESOURCE_PROFILES_RESOURCE, key.at, cursor_left(&key));
	protobuf_nest(&encoding->inner, RESOURCE_PROFILES_SCOPE_PROFILES, &encoding->list);
	protobuf_nest(out, REQUEST_RESOURCE_PROFILES, &encoding->inner);
}

void otlp_batch_take(struct otlp_batch *batch, uint64_t start_ns, uint64_t end_ns, byte_vec *out)
{
	struct encoding encoding = { .batch = batch, .start_ns = start_ns, .end_ns = end_ns };

	vec_sort(&batch->events, compare_events);
	while (encoding.next < batch->events.count)
		put_resource_profiles(&encoding, out);
	otlp_dictionary_take(&batch->dictionary, batch->kept_size, out);
	vec_free(&encoding.list);
	vec_free(&encoding.inner);
	vec_free(&encoding.profile);
	drop_samples(batch);
}
