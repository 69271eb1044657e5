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

bool is_fresh(const struct stat *status)
{
	return clock_ns(CLOCK_REALTIME) < timespec_ns(status->st_ctim) + FRESH_FILE_NS;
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

static uint64_t hash_of_key(const struct binary_key *key)
{
	uint64_t hash = hash_bytes(key->path, strlen(key->path)) + key->kind;

	if (key->kind == KEY_BUILD)
		hash += hash_bytes(key->build_id, strlen(key->build_id)) * MIXING_CONSTANT;
	return hash * MIXING_CONSTANT + hash_bytes(key->numbers, sizeof(key->numbers));
}

static bool has_key(const struct binary *binary, const struct binary_key *key)
{
	vec_for_each(own, &binary->keys)
		if (own->kind == key->kind &&
		    !memcmp(own->numbers, key->numbers, sizeof(key->numbers)))
			return !strcmp(own->path, key->path) &&
			       (key->kind != KEY_BUILD || !strcmp(own->build_id, key->build_id));
	return false;
}

struct binary *binaries_find(struct binaries *binaries, struct binary_key key)
{
	struct binary *binary = intmap_get_pointer(&binaries->by_key, hash_of_key(&key));

	return binary && has_key(binary, &key) && binary_is_current(binary) ? binary : NULL;
}

void binaries_add_key(struct binaries *binaries, struct binary *binary, struct binary_key key)
{
	key.path = binary->path;
	if (key.kind == KEY_BUILD)
		key.build_id = binary->image ? image_build_id(binary->image) : "";
	intmap_put_pointer(&binaries->by_key, hash_of_key(&key), binary);
	vec_push(&binary->keys, key);
}

static struct binary *add(struct binaries *binaries, struct binary_key key, struct image *image)
{
	struct binary *binary = xcalloc(1, sizeof(*binary));

	binary->path = xstrdup(key.path);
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

static struct binary_key content_key(const char *path, const struct image *image,
				     const struct stat *status)
{
	if (*image_build_id(image))
		return (struct binary_key){
			KEY_BUILD, path, image_build_id(image), { status->st_size }
		};
	return (struct binary_key){ KEY_STATUS, path,
				    .numbers = { status->st_dev, status->st_ino, status->st_size,
						 timespec_ns(status->st_mtim) } };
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

	struct binary_key key = content_key(path, image, &status);
	struct binary *binary = binaries_find(binaries, key);

	if (binary) {
		image_unref(image);
		return binary;
	}
	bool is_copy = status.st_size <= LARGEST_COPIED_FILE && is_fresh(&status);

	binary = add(binaries, key, is_copy ? copy_of(image) : image);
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
	struct binary_key key = { KEY_VDSO, .path = "[vdso]" };
	struct binary *known = binaries_find(binaries, key);
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (known || !header)
		return known ? known : binaries_missing(binaries, key.path);

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	return add(binaries, key, image_from_memory(header, size));
}

struct binary *binaries_missing(struct binaries *binaries, const char *path)
{
	struct binary_key key = { KEY_MISSING, .path = path };
	struct binary *known = binaries_find(binaries, key);

	return known ? known : add(binaries, key, NULL);
}

void binaries_retire(struct binaries *binaries, struct binary *binary)
{
	vec_for_each(key, &binary->keys)
		if (intmap_get_pointer(&binaries->by_key, hash_of_key(key)) == binary)
			intmap_remove(&binaries->by_key, hash_of_key(key));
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
