#include "user/capture/binary.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "user/base/clock.h"
#include "user/base/interner.h"
#include "user/capture/runtimes.h"

/*
 * A small file that has only just been written may well be rewritten in place before its samples
 * are named, as by a loop that copies and runs a program. Such a file is read rather than mapped.
 */
#define FRESH_FILE_NS (600 * NS_PER_SECOND)
enum {
	LARGEST_COPIED_FILE = 256 << 10
};

static bool is_fresh(const struct stat *status)
{
	return clock_ns(CLOCK_REALTIME) < timespec_ns(status->st_ctim) + FRESH_FILE_NS;
}

bool binary_is_fresh(const struct binary *binary)
{
	return is_fresh(&binary->status);
}

bool binary_is_intact(const struct binary *binary)
{
	return binary->is_copy || binary_is_current(binary);
}

bool binary_is_current(const struct binary *binary)
{
	struct stat now;

	if (binary->fd >= 0 && !fstat(binary->fd, &now) &&
	    (now.st_size != binary->status.st_size ||
	     timespec_ns(now.st_mtim) != timespec_ns(binary->status.st_mtim))) {
		if (binary->is_copy)
			return false;

		/* touch changes the time too, and the build id shows that no harm was done. */
		struct image *fresh = image_open(binary->fd);

		if (!fresh || now.st_size != binary->status.st_size || !*image_build_id(fresh) ||
		    strcmp(image_build_id(fresh), image_build_id(binary->image)))
			image_mark_damaged(binary->image);
		image_unref(fresh);
	}
	return !binary->image || !image_is_damaged(binary->image);
}

void binaries_init(struct binaries *binaries, struct arena *arena)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	*binaries = (struct binaries){ .arena = arena, .most_descriptors = limit.rlim_cur / 4 };
}

static void binary_destroy(struct binaries *binaries, struct binary *binary)
{
	binaries->descriptors -= binary->fd >= 0;
	close_at(&binary->fd);
	unwind_table_free(&binary->table, binaries->arena);
	image_unref(binary->image);
	root_unref(binary->root);
	vec_free(&binary->keys);
	free(binary->runtime_facts);
	free(binary->path);
	free(binary);
}

void binaries_deinit(struct binaries *binaries)
{
	vec_for_each(binary, &binaries->all)
		binary_destroy(binaries, *binary);
	vec_for_each(binary, &binaries->retired)
		binary_destroy(binaries, *binary);
	vec_free(&binaries->all);
	vec_free(&binaries->retired);
	intmap_free(&binaries->by_key);
}

uint64_t binary_key(const char *path, const uint64_t *numbers, size_t count)
{
	return hash_bytes(path, strlen(path)) * MIXING_CONSTANT +
	       hash_bytes(numbers, count * sizeof(*numbers));
}

struct binary *binaries_find(struct binaries *binaries, uint64_t key)
{
	struct binary *binary = intmap_get_pointer(&binaries->by_key, key);

	return binary && binary_is_current(binary) ? binary : NULL;
}

void binaries_add_key(struct binaries *binaries, struct binary *binary, uint64_t key)
{
	intmap_put_pointer(&binaries->by_key, key, binary);
	vec_push(&binary->keys, key);
}

static struct binary *add(struct binaries *binaries, uint64_t key, const char *path,
			  struct image *image)
{
	struct binary *binary = xcalloc(1, sizeof(*binary));

	binary->path = xstrdup(path);
	binary->image = image;
	binary->fd = -1;
	/* Without a table the file still gives names, and its stacks are counted as cut. */
	if (image)
		unwind_table_build(&binary->table, image, binaries->arena);
	runtimes_recognise(binary);
	vec_push(&binaries->all, binary);
	binaries_add_key(binaries, binary, key);
	return binary;
}

/* The size tells a stripped copy from the full one, which has the same build id. */
static uint64_t content_key(const char *path, const struct image *image, const struct stat *status)
{
	const char *id = image_build_id(image);
	const uint64_t by_build[] = { hash_bytes(id, strlen(id)), status->st_size };
	const uint64_t by_inode[] = { status->st_dev, status->st_ino, status->st_size,
				      timespec_ns(status->st_mtim) };

	return *id ? binary_key(path, by_build, ARRAY_SIZE(by_build))
		   : binary_key(path, by_inode, ARRAY_SIZE(by_inode));
}

static struct image *copy_of(struct image *image)
{
	struct cursor bytes = image_bytes(image);
	struct image *copy = image_from_memory(bytes.at, cursor_left(&bytes));

	image_unref(image);
	return copy;
}

struct binary *binaries_add_file(struct binaries *binaries, int fd, const char *path,
				 struct root *root)
{
	AUTO_CLOSE int owned = fd;
	struct stat status;
	struct image *image = fstat(fd, &status) ? NULL : image_open(fd);

	if (!image)
		return NULL;

	uint64_t key = content_key(path, image, &status);
	struct binary *binary = binaries_find(binaries, key);

	if (binary) {
		image_unref(image);
		return binary;
	}
	bool is_copy = status.st_size <= LARGEST_COPIED_FILE && is_fresh(&status);

	binary = add(binaries, key, path, is_copy ? copy_of(image) : image);
	binary->is_copy = is_copy;
	binary->root = root ? root_ref(root) : NULL;
	binary->status = status;
	if (binaries->descriptors < binaries->most_descriptors) {
		binary->fd = take_fd(&owned);
		binaries->descriptors++;
	}
	return binary;
}

/* Every 64-bit process has the same one as ours. Its section headers come last. */
struct binary *binaries_vdso(struct binaries *binaries)
{
	static const char path[] = "[vdso]";
	uint64_t key = binary_key(path, &(uint64_t){ AT_SYSINFO_EHDR }, 1);
	struct binary *known = binaries_find(binaries, key);
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (known || !header)
		return known ? known : binaries_missing(binaries, path);

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	return add(binaries, key, path, image_from_memory(header, size));
}

struct binary *binaries_missing(struct binaries *binaries, const char *path)
{
	uint64_t key = binary_key(path, &(uint64_t){ 0 }, 1);
	struct binary *known = binaries_find(binaries, key);

	return known ? known : add(binaries, key, path, NULL);
}

void binaries_retire(struct binaries *binaries, struct binary *binary)
{
	vec_for_each(key, &binary->keys)
		if (intmap_get_pointer(&binaries->by_key, *key) == binary)
			intmap_remove(&binaries->by_key, *key);
	vec_push(&binaries->retired, binary);
}

void binaries_collect(struct binaries *binaries)
{
	size_t kept = 0;

	vec_for_each(binary, &binaries->retired) {
		if ((*binary)->is_released)
			binary_destroy(binaries, *binary);
		else
			binaries->retired.items[kept++] = *binary;
	}
	binaries->retired.count = kept;
}
