#include "user/record/binary_names.h"

#include <inttypes.h>
#include <sha2.h>
#include <sys/param.h>

#include "user/base/text.h"
#include "user/capture/runtime.h"

enum {
	HASHED_END_SIZE = 4096,
	CONTENT_HASH_DIGITS = 32,
	/* Shares of the budget. */
	GROWTH_BETWEEN_CHECKS = 32,
	INDEXES_KEPT_LONGEST = 8,
	LARGE_SHARE = 8,
};

struct binary_names {
	struct symbol_file *symbols;
	uint64_t used_batch;
	uint64_t checked_batch;
	uint64_t foreseen_batch;

	uint64_t generation;
	module_id module;
	/* To a count, and above it the frame itself if there is one, else its place in `chains`. */
	struct intmap by_address;
	frame_list chains;
};

void binary_namer_init(struct binary_namer *namer, struct naming *naming,
		       struct origin_namer *origins, const struct symbolizer_options *options,
		       const struct memory_limit *limit)
{
	*namer = (struct binary_namer){ .naming = naming,
					.origins = origins,
					.symbolizer = symbolizer_create(options),
					.limit = limit,
					.budget = options->memory };
}

void binary_namer_deinit(struct binary_namer *namer)
{
	while (namer->named.count)
		binary_namer_drop(namer, *vec_last(&namer->named));
	vec_free(&namer->named);
	symbolizer_destroy(namer->symbolizer);
}

/* OpenTelemetry's identity for a file: SHA-256 of its first and last 4 KiB and its length. */
static string_id content_hash(struct catalog *catalog, struct cursor file)
{
	size_t size = cursor_left(&file);
	size_t end_size = MIN(size, HASHED_END_SIZE);
	char digits[SHA256_DIGEST_STRING_LENGTH];
	uint8_t length[sizeof(uint64_t)];
	SHA2_CTX hash;

	store_be64(length, size);
	SHA256Init(&hash);
	SHA256Update(&hash, file.at, end_size);
	SHA256Update(&hash, file.end - end_size, end_size);
	SHA256Update(&hash, length, sizeof(length));
	return catalog_add_bytes(catalog, SHA256End(&hash, digits), CONTENT_HASH_DIGITS);
}

static module_id module_of(struct catalog *catalog, const struct binary *binary)
{
	struct module module = { .path = catalog_add_string(catalog, binary->path) };

	if (binary->image) {
		image_code_extent(binary->image, &module.start, &module.end, &module.offset);
		module.build_id = catalog_add_string(catalog, image_build_id(binary->image));
		module.content_hash = content_hash(catalog, image_bytes(binary->image));
	}
	return catalog_add_module(catalog, &module);
}

static struct binary_names *names_of(struct binary_namer *namer, struct binary *binary)
{
	struct binary_names *names = binary->names;

	if (!names) {
		names = binary->names = xcalloc(1, sizeof(*names));
		if (binary->note)
			findings_add_note(namer->naming->findings, "%s: %s", binary->path,
					  binary->note);
		vec_push(&namer->named, binary);
	}
	if (names->generation != namer->naming->generation) {
		intmap_free(&names->by_address);
		vec_free(&names->chains);
		names->module = module_of(namer->naming->catalog, binary);
		names->generation = namer->naming->generation;
	}
	names->used_batch = namer->naming->batch;
	return names;
}

void binary_namer_drop(struct binary_namer *namer, struct binary *binary)
{
	struct binary_names *names = take_pointer(binary->names);

	if (!names)
		return;
	symbol_file_destroy(names->symbols);
	intmap_free(&names->by_address);
	vec_free(&names->chains);
	free(names);

	size_t index = namer->named.count - 1;

	while (namer->named.items[index] != binary)
		index--;
	vec_remove(&namer->named, index);
}

static size_t look_up(struct binary_namer *namer, const struct raw_frame *raw,
		      const struct source_frame **found)
{
	struct binary_names *names = raw->binary->names;

	if (!raw->binary->image)
		return 0;
	if (!names->symbols)
		names->symbols = symbol_file_create(namer->symbolizer, raw->binary->image,
						    raw->binary->path, raw->binary->root);
	if (names->checked_batch != namer->naming->batch && !binary_is_intact(raw->binary))
		findings_add_note(
			namer->naming->findings,
			"%s was overwritten in place, so some of its frames have no names",
			raw->binary->path);
	names->checked_batch = namer->naming->batch;
	if (image_is_damaged(raw->binary->image))
		return 0;
	return raw->kind == RAW_INFO_POINTER
		       ? symbol_file_lookup_info_pointer(names->symbols, raw->address, found)
		       : symbol_file_lookup(names->symbols, raw->address, found);
}

static enum frame_kind kind_of(const struct raw_frame *raw, enum source_language language)
{
	if (unwind_table_rule(&raw->binary->table, raw->address).kind == RULE_RUNTIME)
		return FRAME_HASKELL;
	if (language == LANGUAGE_GO)
		return FRAME_GO;
	return language == LANGUAGE_HASKELL ? FRAME_HASKELL : FRAME_NATIVE;
}

/* Named after the start of its function, so that one function stays one box. */
static frame_id nameless_frame(struct catalog *catalog, const struct raw_frame *raw)
{
	const struct binary *binary = raw->binary;
	AUTO_FREE char *name = xasprintf("%s+0x%" PRIx64, path_base(binary->path),
					 unwind_table_function_start(&binary->table, raw->address));

	return catalog_add_frame(catalog,
				 &(struct frame){ .address = raw->address,
						  .name = catalog_add_string(catalog, name),
						  .module = binary->names->module,
						  .kind = kind_of(raw, LANGUAGE_NATIVE) });
}

static bool is_hidden(const struct binary_namer *namer, const struct runtime *runtime,
		      const char *inlined_name)
{
	return runtime && runtime->hides_inlined && !namer->naming->shows_interpreter &&
	       runtime->hides_inlined(inlined_name);
}

static uint64_t name_address(struct binary_namer *namer, const struct raw_frame *raw)
{
	struct catalog *catalog = namer->naming->catalog;
	struct binary_names *names = raw->binary->names;
	const struct source_frame *found = NULL;
	size_t count = look_up(namer, raw, &found);
	uint64_t first = names->chains.count;

	if (!count)
		return (uint64_t)nameless_frame(catalog, raw) << 32 | 1;
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count && is_hidden(namer, raw->binary->runtime, found[i].name))
			continue;

		struct frame frame = {
			.address = raw->address,
			.name = catalog_add_string(catalog, found[i].name),
			.file = catalog_add_string(catalog, found[i].file),
			.line = found[i].line,
			.column = found[i].column,
			.module = names->module,
			.kind = kind_of(raw, found[i].language),
			.inlined = i + 1 < count,
		};

		vec_push(&names->chains, catalog_add_frame(catalog, &frame));
	}
	count = names->chains.count - first;
	if (count == 1)
		first = names->chains.items[--names->chains.count];
	return first << 32 | count;
}

static size_t symbols_memory(const struct binary_names *names)
{
	return names->symbols ? symbol_file_memory(names->symbols) : 0;
}

static size_t memory_of(const struct binary_names *names)
{
	return symbols_memory(names) + names->by_address.capacity * sizeof(struct intmap_entry) +
	       names->chains.capacity * sizeof(frame_id);
}

static size_t total_memory(const struct binary_namer *namer)
{
	size_t total = symbolizer_index_memory(namer->symbolizer) + namer->origins->memory;

	vec_for_each(binary, &namer->named)
		total += memory_of((*binary)->names);
	return total;
}

static int most_recent_first(const void *left, const void *right)
{
	return COMPARE((*(struct binary *const *)right)->names->used_batch,
		       (*(struct binary *const *)left)->names->used_batch);
}

static size_t less(size_t size, size_t part)
{
	return size - MIN(size, part);
}

/* Each gives up about `wanted` bytes, and returns how many are still wanted. */
static size_t give_up_indexes(struct binary_namer *namer, size_t wanted, size_t kept)
{
	size_t before = symbolizer_index_memory(namer->symbolizer);

	symbolizer_trim_indexes(namer->symbolizer, MAX(less(before, wanted), kept));
	return less(wanted, before - symbolizer_index_memory(namer->symbolizer));
}

static size_t give_up_symbols(struct binary_namer *namer, size_t wanted,
			      const struct binary *spared)
{
	for (size_t i = namer->named.count; i-- && wanted;) {
		struct binary_names *names = namer->named.items[i]->names;

		if (namer->named.items[i] == spared)
			continue;

		size_t before = symbols_memory(names) + symbolizer_index_memory(namer->symbolizer);

		symbol_file_destroy(take_pointer(names->symbols));
		wanted = less(wanted, before - symbolizer_index_memory(namer->symbolizer));
	}
	return wanted;
}

static void give_up_addresses(struct binary_namer *namer, size_t wanted)
{
	while (wanted && namer->named.count) {
		struct binary *oldest = *vec_last(&namer->named);

		wanted = less(wanted, memory_of(oldest->names));
		binary_namer_drop(namer, oldest);
	}
}

/*
 * What is quickest to make again goes first. The addresses already named are small, and spare most
 * reloading, so they go last, and never while one of `in_use` is being named.
 */
static void make_room(struct binary_namer *namer, const struct binary *in_use)
{
	/* While a unit is being indexed, it takes up to twice what it keeps. */
	size_t room = MAX(namer->limit->bytes / 8, MIN(2 * namer->largest_step, namer->budget));
	size_t excess = memory_limit_excess(namer->limit, room);
	size_t wanted = MAX(excess, less(total_memory(namer), namer->budget));

	namer->growth = 0;
	if (!wanted)
		return;
	namer->has_run_short = true;
	vec_sort(&namer->named, most_recent_first);
	wanted = give_up_indexes(namer, wanted, namer->budget / INDEXES_KEPT_LONGEST);
	wanted = give_up_symbols(namer, wanted, in_use);
	if (in_use)
		return;
	/* With no symbols left, the room for reading them is not worth the addresses. */
	wanted = less(wanted, excess ? room - namer->limit->bytes / 8 : 0);
	give_up_addresses(namer, origin_namer_give_up(namer->origins, wanted));
	if (excess && memory_limit_excess(namer->limit, 0))
		findings_add_note(namer->naming->findings,
				  "rings, running programs and the output needed more than "
				  "--max-memory, even without names; raise it");
}

void binary_namer_trim(struct binary_namer *namer)
{
	make_room(namer, NULL);
}

static uint64_t key_of(const struct raw_frame *raw)
{
	return raw->kind == RAW_INFO_POINTER ? ~raw->address : raw->address;
}

/* One batch can open any number of files, so memory is checked as it grows. */
static uint64_t learn(struct binary_namer *namer, const struct raw_frame *raw)
{
	struct binary_names *names = raw->binary->names;
	size_t before = memory_of(names) + symbolizer_index_memory(namer->symbolizer);
	uint64_t known = name_address(namer, raw);

	intmap_put(&names->by_address, key_of(raw), known);

	size_t step = less(memory_of(names) + symbolizer_index_memory(namer->symbolizer), before);

	namer->largest_step = MAX(namer->largest_step, step);
	namer->growth += step;
	if (namer->growth > namer->budget / GROWTH_BETWEEN_CHECKS)
		make_room(namer, raw->binary);
	return known;
}

/*
 * Where not everything may fit, a file's new addresses in the whole batch are named together and
 * in order. Each file and unit is then read once, and compressed data from front to back.
 */
static void learn_batch_in_order(struct binary_namer *namer, struct binary *binary)
{
	address_list addresses = naming_new_addresses(namer->naming, RAW_IN_BINARY, binary,
						      &binary->names->by_address);

	vec_for_each(address, &addresses)
		learn(namer, &(struct raw_frame){ .address = *address,
						  .binary = binary,
						  .kind = RAW_IN_BINARY });
	vec_free(&addresses);
}

static bool is_short_of_memory(const struct binary_namer *namer, const struct binary_names *names)
{
	return namer->has_run_short ||
	       symbols_memory(names) + symbolizer_index_memory(namer->symbolizer) >
		       namer->budget / LARGE_SHARE;
}

void binary_namer_add(struct binary_namer *namer, const struct raw_frame *raw, frame_list *frames)
{
	struct binary_names *names = names_of(namer, raw->binary);
	uint64_t known = intmap_get(&names->by_address, key_of(raw));

	if (!known) {
		known = learn(namer, raw);
		if (names->foreseen_batch != namer->naming->batch &&
		    is_short_of_memory(namer, names)) {
			names->foreseen_batch = namer->naming->batch;
			learn_batch_in_order(namer, raw->binary);
		}
	}
	if ((uint32_t)known == 1)
		vec_push(frames, known >> 32);
	else
		vec_append(frames, &names->chains.items[known >> 32], (uint32_t)known);
}
