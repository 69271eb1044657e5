/*
 * Drives the symbolizer without BPF, for tests and measurements.
 *
 * usage: symbolize [-i] [-m] [-r ROOT] [-d DEBUG_DIR] [-M BYTES_FOR_NAMES] FILE
 *        symbolize -s FILE        the source of names, and the advice
 *        symbolize -g FILE        Go's functions with their stack-pointer steps
 *        symbolize -e FILE        GHC's provenance entries, by their ids in an eventlog
 *        symbolize -p PID         names from /tmp/perf-PID.map
 *
 * Reads one hex address a line, and answers each with a line of tab-separated fields: name, file,
 * line, column and language for each frame. -i takes them as Haskell info pointers; -m ends with
 * the time and memory used. Notes go to stderr.
 */
#include <inttypes.h>
#include <malloc.h>

#include "symbolize/go_table.h"
#include "symbolize/ipe.h"
#include "symbolize/perf_map.h"
#include "symbolize/symbolize.h"
#include "user/base/clock.h"

static void print_note(void *context, const char *path, const char *text)
{
	fprintf(stderr, "%s: %s\n", path, text);
}

static bool read_address(uint64_t *address)
{
	char line[64];

	fflush(stdout);
	if (!fgets(line, sizeof(line), stdin))
		return false;
	*address = strtoull(line, NULL, 16);
	return true;
}

static void print_frames(const struct symbolizer *symbolizer, struct symbol_file *file, int mode)
{
	uint64_t first_ns = 0;
	uint64_t total_ns = 0;

	for (uint64_t address; read_address(&address);) {
		const struct source_frame *frames;
		uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		size_t count = mode == 'i' ? symbol_file_lookup_info_pointer(file, address, &frames)
					   : symbol_file_lookup(file, address, &frames);

		total_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
		first_ns = first_ns ?: total_ns;
		for (size_t i = 0; i < count; i++)
			printf("%s\t%s\t%u\t%u\t%d\t", frames[i].name, frames[i].file ?: "",
			       frames[i].line, frames[i].column, frames[i].language);
		putchar('\n');
	}
	if (mode == 'm') {
		struct mallinfo2 heap = mallinfo2();

		fprintf(stderr, "first %.1f ms, all %.1f ms, heap %zu KiB, estimate %zu KiB\n",
			(double)first_ns / NS_PER_MS, (double)total_ns / NS_PER_MS,
			(heap.uordblks + heap.hblkhd) >> 10,
			(symbol_file_memory(file) + symbolizer_index_memory(symbolizer)) >> 10);
	}
}

static void print_source(struct symbol_file *file)
{
	const char *source;
	const char *advice;

	symbol_file_describe(file, &source, &advice);
	printf("%s\n%s\n", source, advice ?: "");
}

static void print_go_functions(const struct image *image)
{
	struct go_table table;
	struct go_function function;

	if (!go_table_open(image, &table))
		return;
	printf("go1.%u\n", table.minor_version);
	for (size_t i = 0; go_table_function(&table, i, &function); i++) {
		printf("%s\t%" PRIx64 "\t%u\t", function.name, function.entry, function.flags);
		for (struct go_steps sp = go_sp_steps(&table, &function); go_steps_next(&sp);)
			printf("%d ", sp.value);
		putchar('\n');
	}
}

static void print_provenance(struct image *image)
{
	struct ipe_table *table = ipe_table_create(image);
	struct ipe_entry entry;

	for (uint64_t id; read_address(&id); putchar('\n'))
		if (ipe_table_find_id(table, id, &entry))
			printf("%s\t%s\t%s\t%s", entry.table_name, entry.label, entry.module,
			       entry.location);
	ipe_table_destroy(table);
}

static void print_jit_names(struct root *root, const char *pid)
{
	struct perf_map *map = perf_map_create(root, (uint32_t)strtoul(pid, NULL, 10), getuid(), 0);

	for (uint64_t address; read_address(&address);) {
		perf_map_refresh(map);
		puts(perf_map_lookup(map, address) ?: "");
	}
	perf_map_destroy(map);
}

static int examine_file(struct root *root, const char *path, const char *debug_dir, size_t memory,
			int mode)
{
	AUTO_CLOSE int fd = root_open_file(root, path);
	struct image *image = fd < 0 ? NULL : image_open(fd);

	if (!image) {
		tell_user("%s: %s", path, fd < 0 ? strerror(errno) : error_message());
		return EXIT_FAILURE;
	}

	const char *debug_dirs[] = { debug_dir, NULL };
	struct symbolizer *symbolizer = symbolizer_create(&(struct symbolizer_options){
		.debug_dirs = debug_dirs, .memory = memory, .note = print_note });
	struct symbol_file *file = symbol_file_create(symbolizer, image, path, root);

	if (mode == 's')
		print_source(file);
	else if (mode == 'g')
		print_go_functions(image);
	else if (mode == 'e')
		print_provenance(image);
	else
		print_frames(symbolizer, file, mode);
	symbol_file_destroy(file);
	symbolizer_destroy(symbolizer);
	image_unref(image);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	const char *root_path = "/";
	const char *debug_dir = NULL;
	size_t memory = 0;
	int mode = 0;
	int status = EXIT_SUCCESS;

	for (int option; (option = getopt(argc, argv, "r:d:M:imsgep")) != -1;) {
		if (option == 'r')
			root_path = optarg;
		else if (option == 'd')
			debug_dir = optarg;
		else if (option == 'M')
			memory = strtoull(optarg, NULL, 10);
		else
			mode = option;
	}
	if (mode == '?' || optind != argc - 1)
		return EXIT_FAILURE;

	struct root *root = root_open(root_path);

	if (mode == 'p')
		print_jit_names(root, argv[optind]);
	else
		status = examine_file(root, argv[optind], debug_dir, memory, mode);
	root_unref(root);
	return status;
}
