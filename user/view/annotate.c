#include "user/view/annotate.h"

#include <sys/param.h>

#include "user/view/lookup.h"
#include "user/view/source_file.h"
#include "user/view/terminal.h"

enum {
	CONTEXT_LINES = 6,
	LONGEST_COLD_STRETCH = 40,
	NUMBERS_WIDTH = 26,
};

struct hot_line {
	string_id file;
	uint32_t line;
	uint64_t self;
	uint64_t total;
	uint32_t last_entry; /* Plus one. Recursion must not count a line twice. */
};

struct annotation {
	const struct profile *profile;
	struct terminal terminal;
	VEC(struct hot_line) lines;
	uint64_t self;
	uint64_t total;
};

static void gather(struct annotation *annotation, string_id function)
{
	const struct profile *profile = annotation->profile;
	CLEANUP(intmap_free) struct intmap index = { 0 };

	for (uint32_t id = 0; id < profile->entries.count; id++) {
		struct stack stack = profile_stack(profile, profile->entries.items[id].stack);
		uint64_t weight = profile->entries.items[id].amount.weight;
		bool is_present = false;

		for (uint32_t i = 0; i < stack.depth; i++) {
			const struct frame *frame =
				catalog_frame(profile->catalog, stack.frames[i]);
			uint64_t key = (uint64_t)frame->file << 32 | frame->line;

			if (frame->name != function)
				continue;
			is_present = true;
			annotation->self += i ? 0 : weight;
			if (!frame->file || !frame->line)
				continue;
			if (!intmap_get(&index, key)) {
				vec_push(&annotation->lines,
					 (struct hot_line){ .file = frame->file,
							    .line = frame->line });
				intmap_put(&index, key, annotation->lines.count);
			}

			struct hot_line *line =
				&annotation->lines.items[intmap_get(&index, key) - 1];

			line->self += i ? 0 : weight;
			line->total += line->last_entry == id + 1 ? 0 : weight;
			line->last_entry = id + 1;
		}
		annotation->total += is_present ? weight : 0;
	}
}

static int in_source_order(const void *left, const void *right)
{
	const struct hot_line *a = left;
	const struct hot_line *b = right;

	return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->line, b->line);
}

static void print_share(const struct annotation *annotation, uint64_t weight)
{
	double share = percent_of(weight, annotation->profile->totals.all.weight);

	if (weight)
		terminal_print(&annotation->terminal, style_of_share(share), "%6.2f%%  ", share);
	else
		fputs("         ", annotation->terminal.out);
}

static void print_line(const struct annotation *annotation, const struct source_file *source,
		       const struct hot_line *line)
{
	const struct terminal *terminal = &annotation->terminal;
	AUTO_BUFFER byte_vec text = { 0 };

	print_share(annotation, line->self);
	print_share(annotation, line->total);
	terminal_print(terminal, STYLE_FAINT, "%6u  ", line->line);
	source_file_put_line(source, line->line, &text);
	terminal_print_fitted(terminal, line->total ? STYLE_BOLD : STYLE_NONE, buffer_string(&text),
			      ROLE_PROSE, terminal->width - NUMBERS_WIDTH);
	fputc('\n', terminal->out);
}

static void print_cold(const struct annotation *annotation, const struct source_file *source,
		       int64_t first, int64_t last)
{
	for (int64_t line = MAX(first, 1); line <= MIN(last, (int64_t)source->line_starts.count);
	     line++)
		print_line(annotation, source, &(struct hot_line){ .line = (uint32_t)line });
}

static void print_file(const struct annotation *annotation, const struct hot_line *first,
		       const struct hot_line *end, const char *directory)
{
	const struct terminal *terminal = &annotation->terminal;
	const char *path = catalog_string(annotation->profile->catalog, first->file);
	uint64_t start_ns = annotation->profile->totals.start_ns;
	CLEANUP(source_file_free) struct source_file source;

	fflush(terminal->out);
	if (source_file_load(&source, path, directory))
		tell_user("%s; say where the source is with --source-dir", error_message());
	else if (start_ns && source.changed_ns > start_ns)
		tell_user("%s is newer than the recording; its lines may have moved", path);
	terminal_print(terminal, STYLE_BOLD, "\n   Self    Total    Line  ");
	terminal_print_fitted(terminal, STYLE_BOLD, path, ROLE_PATH,
			      terminal->width - NUMBERS_WIDTH);
	fputc('\n', terminal->out);
	print_cold(annotation, &source, (int64_t)first->line - CONTEXT_LINES, first->line - 1);
	for (const struct hot_line *hot = first; hot < end; hot++) {
		int64_t line = hot->line;
		int64_t next = hot + 1 < end ? hot[1].line : INT64_MAX;

		print_line(annotation, &source, hot);
		if (next - line <= LONGEST_COLD_STRETCH) {
			print_cold(annotation, &source, line + 1, next - 1);
			continue;
		}
		print_cold(annotation, &source, line + 1, line + CONTEXT_LINES);
		if (hot + 1 < end && source.line_starts.count) {
			terminal_print(terminal, STYLE_FAINT, "%*s…\n", NUMBERS_WIDTH - 3, "");
			print_cold(annotation, &source, next - CONTEXT_LINES, next - 1);
		}
	}
}

int annotate_print(FILE *out, const struct profile *profile, const char *function,
		   const char *source_directory)
{
	struct annotation annotation = { profile, .terminal = terminal_of(out) };
	uint64_t whole = profile->totals.all.weight;
	string_id name = 0;

	if (lookup_function(profile, function, &name))
		return -1;
	gather(&annotation, name);
	if (!annotation.lines.count)
		return fail("the recording has no lines for %s; build with -g, or install the "
			    "debug package, and record again",
			    function);
	vec_sort(&annotation.lines, in_source_order);
	terminal_print_fitted(&annotation.terminal, STYLE_BOLD,
			      catalog_string(profile->catalog, name), ROLE_FUNCTION,
			      annotation.terminal.width);
	fprintf(out, "\n%.2f%% self, %.2f%% total\n", percent_of(annotation.self, whole),
		percent_of(annotation.total, whole));

	const struct hot_line *first = annotation.lines.items;

	vec_for_each(line, &annotation.lines) {
		if (line == vec_last(&annotation.lines) || line[1].file != line->file) {
			print_file(&annotation, first, line + 1, source_directory);
			first = line + 1;
		}
	}
	vec_free(&annotation.lines);
	return 0;
}
