/*
 * pprof's profile.proto. Repeated fields may be interleaved, so each string, mapping, function and
 * location is written where it is first needed, and nothing is held back but their ids.
 */
#include "user/base/idmap.h"
#include "user/base/protobuf.h"
#include "user/base/text.h"
#include "user/export/formats.h"
#include "user/profile/locations.h"
#include "user/profile/summary.h"

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD,
       PROFILE_COMMENT };
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID,
       MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINE_FRAMES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER, LINE_COLUMN };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
/* clang-format on */

struct pprof {
	const struct profile *profile;
	const struct catalog *catalog;
	byte_vec *out;
	struct interner strings;
	struct interner mappings;
	struct intmap functions; /* Name and file to id. */
	struct locations locations;
	struct interner label_sets;
	idmap thread_labels; /* Plus one. */
};

static uint64_t add_string(struct pprof *pprof, const char *text)
{
	AUTO_BUFFER byte_vec valid = { 0 };
	uint32_t count = interner_count(&pprof->strings);

	put_escaped(&valid, TEXT_UTF8, text);

	uint32_t index = interner_add(&pprof->strings, valid.items, valid.count);

	if (index == count)
		protobuf_nest(pprof->out, PROFILE_STRING, &valid);
	return index;
}

static uint64_t add_name(struct pprof *pprof, string_id id)
{
	return add_string(pprof, catalog_string(pprof->catalog, id));
}

/* Frames outside any file get a mapping too, or pprof would try to find names for them. */
static uint64_t add_mapping(struct pprof *pprof, module_id id, bool is_kernel)
{
	const struct module *module = catalog_module(pprof->catalog, id);
	uint32_t key[] = { id, !id && is_kernel };
	uint32_t count = interner_count(&pprof->mappings);
	uint32_t index = interner_add(&pprof->mappings, key, sizeof(key));
	AUTO_BUFFER byte_vec message = { 0 };

	if (index < count)
		return index + 1;
	protobuf_number(&message, MAPPING_ID, index + 1);
	protobuf_number(&message, MAPPING_START, module->start);
	protobuf_number(&message, MAPPING_LIMIT, module->end);
	protobuf_number(&message, MAPPING_OFFSET, module->offset);
	protobuf_number(&message, MAPPING_FILE,
			key[1] ? add_string(pprof, "[kernel]") : add_name(pprof, module->path));
	protobuf_number(&message, MAPPING_BUILD_ID, add_name(pprof, module->build_id));
	for (unsigned int flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINE_FRAMES; flag++)
		protobuf_number(&message, flag, 1);
	protobuf_nest(pprof->out, PROFILE_MAPPING, &message);
	return index + 1;
}

static uint64_t add_function(struct pprof *pprof, const struct frame *frame)
{
	uint64_t key = (uint64_t)frame->name << 32 | frame->file;
	uint64_t id = intmap_get(&pprof->functions, key);
	AUTO_BUFFER byte_vec message = { 0 };

	if (id)
		return id;
	id = pprof->functions.count + 1;
	intmap_put(&pprof->functions, key, id);
	protobuf_number(&message, FUNCTION_ID, id);
	protobuf_number(&message, FUNCTION_NAME, add_name(pprof, frame->name));
	protobuf_number(&message, FUNCTION_FILE, add_name(pprof, frame->file));
	protobuf_nest(pprof->out, PROFILE_FUNCTION, &message);
	return id;
}

static void put_location(struct pprof *pprof, uint32_t id, const frame_id *frames, uint32_t count)
{
	const struct frame *physical = catalog_frame(pprof->catalog, frames[count - 1]);
	AUTO_BUFFER byte_vec message = { 0 };
	AUTO_BUFFER byte_vec line = { 0 };

	protobuf_number(&message, LOCATION_ID, id);
	protobuf_number(&message, LOCATION_MAPPING,
			add_mapping(pprof, physical->module, physical->kind == FRAME_KERNEL));
	protobuf_number(&message, LOCATION_ADDRESS, physical->address);
	for (uint32_t i = 0; i < count; i++) {
		const struct frame *frame = catalog_frame(pprof->catalog, frames[i]);

		protobuf_number(&line, LINE_FUNCTION, add_function(pprof, frame));
		protobuf_number(&line, LINE_NUMBER, frame->line);
		protobuf_number(&line, LINE_COLUMN, frame->column);
		protobuf_nest(&message, LOCATION_LINE, &line);
	}
	protobuf_nest(pprof->out, PROFILE_LOCATION, &message);
}

static void put_locations(struct pprof *pprof, struct stack stack, byte_vec *list)
{
	for (uint32_t at = 0; at < stack.depth;) {
		struct location_match match = locations_match(&pprof->locations, pprof->catalog,
							      stack.frames + at, stack.depth - at);

		if (match.is_new)
			put_location(pprof, match.number + 1, stack.frames + at, match.depth);
		put_varint(list, match.number + 1);
		at += match.depth;
	}
}

static void put_label(struct pprof *pprof, byte_vec *out, const char *key, unsigned int field,
		      uint32_t value)
{
	AUTO_BUFFER byte_vec label = { 0 };

	if (!value)
		return;
	protobuf_number(&label, LABEL_KEY, add_string(pprof, key));
	protobuf_number(&label, field, field == LABEL_TEXT ? add_name(pprof, value) : value);
	protobuf_nest(out, SAMPLE_LABEL, &label);
}

static void put_labels(struct pprof *pprof, uint32_t thread_index, byte_vec *sample)
{
	uint32_t *known = idmap_at(&pprof->thread_labels, thread_index);

	if (!*known) {
		const struct profile_thread *thread = profile_thread(pprof->profile, thread_index);
		const struct process *process = catalog_process(pprof->catalog, thread->process);
		AUTO_BUFFER byte_vec set = { 0 };

		put_label(pprof, &set, "pid", LABEL_NUMBER, process->pid);
		put_label(pprof, &set, "tid", LABEL_NUMBER, thread->tid);
		put_label(pprof, &set, "process", LABEL_TEXT, process->name);
		put_label(pprof, &set, "thread", LABEL_TEXT, thread->name);
		put_label(pprof, &set, "green_label", LABEL_TEXT, thread->green_label);
		put_label(pprof, &set, "cgroup", LABEL_TEXT, process->cgroup);
		put_label(pprof, &set, "container", LABEL_TEXT, process->container);
		*known = interner_add(&pprof->label_sets, set.items, set.count) + 1;
	}
	put_bytes(sample, interner_bytes(&pprof->label_sets, *known - 1),
		  interner_size(&pprof->label_sets, *known - 1));
}

static void put_value_type(struct pprof *pprof, unsigned int field, const char *type,
			   const char *unit)
{
	AUTO_BUFFER byte_vec message = { 0 };

	protobuf_number(&message, VALUE_TYPE, add_string(pprof, type));
	protobuf_number(&message, VALUE_UNIT, add_string(pprof, unit));
	protobuf_nest(pprof->out, field, &message);
}

static void put_description(struct pprof *pprof, const struct totals *totals)
{
	const char *time = totals->kind == PROFILE_OFF_CPU ? "off_cpu" : "cpu";
	AUTO_FREE char *summary = summary_text(totals);

	add_string(pprof, "");
	put_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
	if (totals_weigh_time(totals)) {
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, time, "nanoseconds");
		put_value_type(pprof, PROFILE_PERIOD_TYPE, time, "nanoseconds");
		protobuf_number(pprof->out, PROFILE_PERIOD, totals->period_ns);
	}
	protobuf_number(pprof->out, PROFILE_TIME, totals->first_ns);
	protobuf_number(pprof->out, PROFILE_DURATION, totals->last_ns - totals->first_ns);
	protobuf_number(pprof->out, PROFILE_COMMENT, add_string(pprof, summary));
}

/* pprof takes the first mapping for the program. */
static void put_main_mapping(struct pprof *pprof)
{
	if (!interner_count(&pprof->profile->threads))
		return;

	process_id first = profile_thread(pprof->profile, 0)->process;
	string_id executable = catalog_process(pprof->catalog, first)->executable;

	for (module_id id = 1; executable && id < interner_count(&pprof->catalog->modules); id++)
		if (catalog_module(pprof->catalog, id)->path == executable)
			add_mapping(pprof, id, false);
}

int pprof_write(const struct profile *profile, struct outfile *file)
{
	struct pprof pprof = { profile, profile->catalog, .out = &file->buffer };
	AUTO_BUFFER byte_vec sample = { 0 };
	AUTO_BUFFER byte_vec list = { 0 };
	int result = 0;

	put_description(&pprof, &profile->totals);
	put_main_mapping(&pprof);
	vec_for_each(entry, &profile->entries) {
		put_locations(&pprof, profile_stack(profile, entry->stack), &list);
		protobuf_nest(&sample, SAMPLE_LOCATIONS, &list);
		put_varint(&list, entry->amount.samples);
		if (totals_weigh_time(&profile->totals))
			put_varint(&list, entry->amount.weight);
		protobuf_nest(&sample, SAMPLE_VALUES, &list);
		put_labels(&pprof, entry->thread, &sample);
		protobuf_nest(pprof.out, PROFILE_SAMPLE, &sample);
		result = outfile_drain(file);
		if (result)
			break;
	}
	interner_free(&pprof.strings);
	interner_free(&pprof.mappings);
	intmap_free(&pprof.functions);
	locations_free(&pprof.locations);
	interner_free(&pprof.label_sets);
	vec_free(&pprof.thread_labels);
	return result;
}
