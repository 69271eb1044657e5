#include "symbolize/perf_map.h"
#include "symbolize/symbolize.h"
#include "user/base/text.h"
#include "user/capture/discovery.h"
#include "user/capture/origins.h"
#include "user/record/checkup.h"

static void put_line(byte_vec *text, const char *label, const char *value)
{
	put_format(text, "    %-9s", label);
	put_escaped(text, TEXT_PLAIN, value);
	put_byte(text, '\n');
}

static void put_unwind_sources(byte_vec *text, const struct unwind_table *table)
{
	const struct rule_sources *sources = &table->sources;
	const struct {
		const char *name;
		uint64_t bytes;
	} parts[] = {
		{ ".eh_frame", sources->eh_frame },
		{ ".debug_frame", sources->debug_frame },
		{ "Go's function table", sources->go_table },
		{ "the instructions themselves", sources->instructions },
		{ "frame pointers", sources->frame_pointers },
		{ "GHC's own stack", sources->haskell },
		{ "nothing", sources->none },
	};
	AUTO_BUFFER byte_vec list = { 0 };
	uint64_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		total += parts[i].bytes;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].bytes * 100 > total)
			put_format(&list, "%s%s (%.0f%%)", list.count ? ", " : "", parts[i].name,
				   100.0 * (double)parts[i].bytes / (double)total);
	put_line(text,
		 "unwind:", list.count ? buffer_string(&list) : "none, so stacks are cut here");
	if ((sources->instructions + sources->none) * 2 > total)
		put_line(text, "", "to improve it, build with -fasynchronous-unwind-tables");
}

static void put_binary(byte_vec *text, struct symbolizer *symbolizer, const struct binary *binary)
{
	put_string(text, "  ");
	put_escaped(text, TEXT_PLAIN, binary->path);
	put_byte(text, '\n');
	if (!binary->image)
		return put_line(text, "missing:", "it cannot be opened, so stacks are cut here");

	struct symbol_file *file =
		symbol_file_create(symbolizer, binary->image, binary->path, binary->root);
	const char *source;
	const char *advice;

	put_unwind_sources(text, &binary->table);
	symbol_file_describe(file, &source, &advice);
	put_line(text, "names:", source);
	if (advice)
		put_line(text, "", advice);
	symbol_file_destroy(file);
}

static void put_generated_code(byte_vec *text, const struct opener *opener,
			       struct tracked_process *process, uint32_t tid)
{
	struct origin *origin = xcalloc(1, sizeof(*origin));

	origin_locate_perf_map(opener, process, tid, origin);

	struct perf_map *map = perf_map_create(origin->root, origin->innermost_pid, origin->uid,
					       origin->started_ns);

	perf_map_refresh(map);
	put_string(text, "  generated code\n");
	put_line(text, "unwind:", "frame pointers");
	put_line(text, "names:", perf_map_exists(map) ? "its perf map" : "none");
	if (!perf_map_exists(map))
		put_line(text, "", origin->perf_map_advice);
	perf_map_destroy(map);
	origin_destroy(origin);
}

static void put_files(byte_vec *text, const struct opener *opener, struct tracked_process *process,
		      uint32_t tid, const char *const *debug_dirs)
{
	struct symbolizer *symbolizer =
		symbolizer_create(&(struct symbolizer_options){ .debug_dirs = debug_dirs });
	bool has_generated_code = false;

	vec_for_each(mapping, &process->mappings) {
		if (!strcmp(mapping->file->path, "[vsyscall]"))
			continue;
		opener_open(opener, process, tid, mapping->file);
		has_generated_code |= !mapping->file->binary;
	}
	vec_for_each(binary, &opener->binaries->all)
		put_binary(text, symbolizer, *binary);
	if (has_generated_code)
		put_generated_code(text, opener, process, tid);
	symbolizer_destroy(symbolizer);
}

/* The files are found and read just as a recording would, but nothing goes to the kernel. */
int check_process(FILE *out, uint32_t pid, const char *const *debug_dirs)
{
	struct processes processes = { .target = TARGET_PIDS, .arena = arena_create(-1) };
	struct binaries binaries;
	struct opener opener = { &processes, &binaries, root_open("/") };
	struct tracked_process *process = processes_target(&processes, pid);
	uint32_t tid = procfs_live_thread(pid);
	AUTO_BUFFER byte_vec text = { 0 };

	binaries_init(&binaries, processes.arena);
	processes_discover(&processes, process, tid, 0, 0);
	if (process->mappings.count) {
		put_format(&text, "\nProcess %u, ", pid);
		put_escaped(&text, TEXT_PLAIN, process->name);
		put_string(&text, ":\n");
		put_files(&text, &opener, process, tid, debug_dirs);
		fputs(buffer_string(&text), out);
	}
	processes_deinit(&processes);
	binaries_deinit(&binaries);
	root_unref(opener.own_root);
	arena_destroy(processes.arena);
	return text.count
		       ? 0
		       : fail("cannot read the files of process %u; check the PID, and run with sudo",
			      pid);
}
