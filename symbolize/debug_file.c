#include "symbolize/debug_file.h"

#include <elf.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/param.h>

#include "symbolize/debuginfod.h"
#include "symbolize/dwarf_file.h"
#include "symbolize/elf_symbols.h"
#include "symbolize/text.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define MAX_CHECKSUMMED_SIZE (UINT64_C(4) << 30)

struct search {
	struct origin *origin;
	debug_file_test *test;
	void *context;
	struct debug_file found;
	char *rejection; /* Why the first file that exists was of no use. */
};

void debug_file_free(struct debug_file *file)
{
	image_unref(file->image);
	free(file->path);
	*file = (struct debug_file){ 0 };
}

static void end_search(struct search *search)
{
	free(search->rejection);
}

static void reject(struct search *search, const char *path, const char *why)
{
	if (!search->rejection && why[0])
		search->rejection = xasprintf("%s is not used: %s", path, why);
}

static void try_descriptor(struct search *search, int fd, const struct root *root, const char *path)
{
	struct image *image = image_open(fd);

	if (image && search->test(image, search->context)) {
		search->found = (struct debug_file){ image, root, xstrdup(path) };
		return;
	}
	reject(search, path, error_message());
	image_unref(image);
}

PRINTF_LIKE(3)
static void try_path(struct search *search, const struct root *root, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;

	if (search->found.image)
		return;
	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (length >= PATH_MAX)
		return;

	AUTO_CLOSE int fd = root_open_file(root, path);

	if (fd >= 0)
		try_descriptor(search, fd, root, path);
	else if (errno != ENOENT && errno != ENOTDIR)
		reject(search, path, errno == EINVAL ? "not a regular file" : strerror(errno));
}

/* Includes the last slash. */
static int directory_length(const char *path)
{
	return (int)(path_base(path) - path);
}

/* `relative` must hold no "..". */
static void try_given_dirs(struct search *search, const char *relative)
{
	for (const char *const *dir = search->origin->options->debug_dirs; *dir; dir++)
		try_path(search, search->origin->host, "%s/%s", *dir, relative);
}

static void try_debug_dirs(struct search *search, const char *relative)
{
	const struct origin *origin = search->origin;

	try_given_dirs(search, relative);
	try_path(search, origin->root, SYSTEM_DEBUG_DIR "/%s", relative);
	if (!root_equal(origin->root, origin->host))
		try_path(search, origin->host, SYSTEM_DEBUG_DIR "/%s", relative);
}

static void try_build_id(struct search *search, const char *id)
{
	if (strlen(id) <= 2)
		return;

	AUTO_FREE char *relative = xasprintf(".build-id/%.2s/%s.debug", id, id + 2);

	try_debug_dirs(search, relative);
}

static void try_debuginfod(struct search *search, const char *id)
{
	AUTO_CLOSE int fd = -1;

	if (search->found.image || !id[0])
		return;
	if (debuginfod_fetch(search->origin->debuginfod, id, &fd))
		origin_note(search->origin, "%s", error_message());
	else if (fd >= 0)
		try_descriptor(search, fd, NULL, "the file from debuginfod");
}

static void try_link(struct search *search, const char *name)
{
	const char *path = search->origin->path;
	int length = directory_length(path);
	AUTO_FREE char *mirrored = xasprintf("%.*s%s", length, path, name);

	try_given_dirs(search, name);
	try_path(search, search->origin->root, "%s", mirrored);
	try_path(search, search->origin->root, "%.*s.debug/%s", length, path, name);
	if (!strstr(mirrored, "../"))
		try_debug_dirs(search, mirrored + strspn(mirrored, "/"));
}

struct wanted {
	const struct image *image;
	const char *build_id;
	bool has_checksum;
	uint32_t checksum;
};

static bool is_same_build(struct image *candidate, void *context)
{
	const struct wanted *wanted = context;
	struct cursor bytes = image_bytes(candidate);
	bool matches;

	if (wanted->build_id[0] && image_build_id(candidate)[0])
		matches = !strcmp(wanted->build_id, image_build_id(candidate));
	else
		matches = wanted->has_checksum && cursor_left(&bytes) <= MAX_CHECKSUMMED_SIZE &&
			  libdeflate_crc32(0, bytes.at, cursor_left(&bytes)) == wanted->checksum;
	if (!matches)
		fail("it belongs to another build");
	return matches;
}

static bool has_symbols(const struct image *image)
{
	struct symbol_table table = symbol_table_find(image, SHT_SYMTAB);

	return symbol_table_count(&table) != 0;
}

static bool is_useful_debug_file(struct image *candidate, void *context)
{
	const struct wanted *wanted = context;
	struct cursor ours = image_bytes(wanted->image);
	struct cursor theirs = image_bytes(candidate);

	if (!is_same_build(candidate, context))
		return false;
	if (image_has_dwarf(candidate) || (has_symbols(candidate) && !has_symbols(wanted->image)))
		return true;
	/* Meeting the image itself, under the name of its debug file, is no cause for a remark. */
	fail("%s",
	     cursor_left(&ours) == cursor_left(&theirs) ? "" : "it has no readable debug sections");
	return false;
}

struct debug_file debug_file_find(struct origin *origin, const struct image *image)
{
	struct cursor link = image_section(image, ".gnu_debuglink").bytes;
	const char *name = cursor_string(&link);
	struct wanted wanted = { .image = image, .build_id = image_build_id(image) };
	CLEANUP(end_search)
	struct search search = { .origin = origin,
				 .test = is_useful_debug_file,
				 .context = &wanted };

	cursor_take(&link, -(strlen(name) + 1) % sizeof(uint32_t));
	wanted.checksum = cursor_le32(&link);
	wanted.has_checksum = !link.failed;
	try_build_id(&search, wanted.build_id);
	if (name[0]) {
		try_link(&search, path_base(name));
	} else if (wanted.build_id[0]) {
		AUTO_FREE char *usual_name = xasprintf("%s.debug", path_base(origin->path));

		try_link(&search, usual_name);
	}
	/* An unstripped copy of the image serves as well as a debug file. */
	try_given_dirs(&search, path_base(origin->path));
	try_debuginfod(&search, wanted.build_id);
	if (!search.found.image && search.rejection)
		origin_note(origin, "%s", search.rejection);
	return search.found;
}

/* The name and id in .debug_sup, which is DWARF 5's form of .gnu_debugaltlink. */
static const char *read_supplement(const struct image *image, struct cursor *id)
{
	struct cursor in = image_section(image, ".debug_sup").bytes;

	cursor_take(&in, 3); /* The version, and whether this file is the supplement. */

	const char *name = cursor_string(&in);

	*id = cursor_split(&in, cursor_uleb(&in));
	return name;
}

static bool is_shared_file(struct image *candidate, void *context)
{
	struct cursor id;
	char hex[BUILD_ID_SIZE] = "";

	read_supplement(candidate, &id);
	format_hex(hex, id.at, MIN(cursor_left(&id), BUILD_ID_SIZE / 2));
	return (hex[0] && !strcmp(hex, ((struct wanted *)context)->build_id)) ||
	       is_same_build(candidate, context);
}

int debug_file_find_shared(struct origin *origin, const struct debug_file *owner,
			   struct debug_file *shared)
{
	struct cursor id = image_section(owner->image, ".gnu_debugaltlink").bytes;
	const char *name =
		cursor_left(&id) ? cursor_string(&id) : read_supplement(owner->image, &id);
	char hex[BUILD_ID_SIZE];
	struct wanted wanted = { .build_id = hex };
	CLEANUP(end_search)
	struct search search = { .origin = origin, .test = is_shared_file, .context = &wanted };

	if (!name[0])
		return 0;
	format_hex(hex, id.at, MIN(cursor_left(&id), BUILD_ID_SIZE / 2));
	try_build_id(&search, hex);
	try_given_dirs(&search, path_base(name));
	try_path(&search, owner->root, "%.*s%s", name[0] == '/' ? 0 : directory_length(owner->path),
		 owner->path, name);
	try_debuginfod(&search, hex);
	*shared = search.found;
	if (shared->image)
		return 0;
	return search.rejection ? fail("%s", search.rejection) : fail("%s is missing", name);
}

struct debug_file debug_file_find_by_name(struct origin *origin, const char *path,
					  debug_file_test *test, void *context)
{
	CLEANUP(end_search)
	struct search search = { .origin = origin, .test = test, .context = context };

	try_path(&search, origin->root, "%s", path);
	try_link(&search, path_base(path));
	if (!search.found.image && search.rejection)
		fail("%s", search.rejection);
	else if (!search.found.image)
		fail("%s is missing", path);
	return search.found;
}
