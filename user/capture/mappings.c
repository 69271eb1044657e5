#include "user/capture/mappings.h"

bool is_generated_code(const struct mapping_report *report)
{
	static const char *const prefixes[] = { "//anon",    "[anon",	       "[heap]", "[stack",
						"/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(report->path, prefixes[i], strlen(prefixes[i])))
			return true;
	return !*report->path;
}

struct mapped_file *mapped_file_create(const struct mapping_report *report, uint64_t seen_ns)
{
	size_t length = path_length_undeleted(report->path);
	struct mapped_file *file = xcalloc(1, sizeof(*file) + length + 1);

	memcpy(file->path, report->path, length);
	file->report = *report;
	file->report.path = file->path;
	file->seen_ns = seen_ns;
	file->state = is_generated_code(report) ? FILE_GENERATED : FILE_UNOPENED;
	return file;
}

static void mapped_file_unref(struct mapped_file *file)
{
	if (--file->references)
		return;
	mapped_file_set_binary(file, NULL);
	free(file);
}

void mapped_file_set_binary(struct mapped_file *file, struct binary *binary)
{
	const struct mapping_report *report = &file->report;
	uint64_t address = report->offset;

	if (file->binary)
		file->binary->users--;
	file->binary = binary;
	file->state = binary ? FILE_OPENED : FILE_UNOPENED;
	if (!binary)
		return;
	binary->users++;
	if (binary->image && !image_address_of_mapping(binary->image, report->offset,
						       report->end - report->start, &address))
		address = report->offset;
	file->bias = report->start - address;
}

void mappings_clear(mapping_list *mappings)
{
	vec_for_each(mapping, mappings)
		mapped_file_unref(mapping->file);
	vec_free(mappings);
}

void mappings_copy(mapping_list *to, const mapping_list *from, uint32_t epoch)
{
	vec_append(to, from->items, from->count);
	vec_for_each(mapping, to) {
		mapping->file->references++;
		mapping->epoch = epoch;
		mapping->is_published = false;
	}
}

static size_t first_ending_after(const mapping_list *mappings, uint64_t address)
{
	size_t low = 0;

	for (size_t high = mappings->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (mappings->items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool mappings_overlap(const mapping_list *mappings, uint64_t start, uint64_t end)
{
	size_t index = first_ending_after(mappings, start);

	return index < mappings->count && mappings->items[index].start < end;
}

struct mapping *mappings_find(const mapping_list *mappings, uint64_t address)
{
	size_t index = first_ending_after(mappings, address);

	return index < mappings->count && mappings->items[index].start <= address
		       ? &mappings->items[index]
		       : NULL;
}

struct mapping *mappings_find_same(const mapping_list *mappings,
				   const struct mapping_report *report)
{
	struct mapping *mapping = mappings_find(mappings, report->start);

	if (!mapping || mapping->end < report->end)
		return NULL;

	const struct mapped_file *file = mapping->file;
	const struct mapping_report *known = &file->report;

	if (is_generated_code(report))
		return is_generated_code(known) ? mapping : NULL;
	return known->device == report->device && known->inode == report->inode &&
			       known->start - known->offset == report->start - report->offset &&
			       (known->generation == report->generation ||
				known->generation == UNKNOWN_GENERATION ||
				report->generation == UNKNOWN_GENERATION) &&
			       !strncmp(known->path, report->path, strlen(known->path)) &&
			       (!file->binary || binary_is_current(file->binary))
		       ? mapping
		       : NULL;
}

void mappings_insert(mapping_list *mappings, struct mapping mapping)
{
	size_t index = first_ending_after(mappings, mapping.start);

	mapping.file->references++;
	vec_insert(mappings, index, mapping);
}

bool mappings_remove(mapping_list *mappings, uint64_t start, uint64_t end)
{
	bool had_file = false;

	for (size_t i = first_ending_after(mappings, start);
	     i < mappings->count && mappings->items[i].start < end;) {
		struct mapping *mapping = &mappings->items[i];
		struct mapping after = *mapping;

		had_file |= mapping->file->state != FILE_GENERATED;
		after.start = end;
		if (mapping->start < start) {
			mapping->end = start;
			if (after.end > end)
				mappings_insert(mappings, after);
			i++;
		} else if (after.end > end) {
			*mapping = after;
		} else {
			mapped_file_unref(mapping->file);
			vec_remove(mappings, i);
		}
	}
	return had_file;
}
