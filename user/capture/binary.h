/*
 * An executable file that targets have mapped, with its unwind table. Processes that map the same
 * build under the same path share one. Only `names` and `is_released` change once it is made.
 */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "symbolize/root.h"
#include "user/unwind/table.h"

/* One way to know a file. */
struct binary_key {
	enum {
		KEY_MAPPED_INODE, /* Device, inode and generation. */
		KEY_BUILD,	  /* The size, which tells a stripped copy from the full one. */
		KEY_STATUS,	  /* Device, inode, size and time, if there is no build id. */
		KEY_VDSO,
		KEY_MISSING,
	} kind;
	const char *path;
	const char *build_id; /* For KEY_BUILD. */
	uint64_t numbers[4];
};

struct binary {
	char *path;
	struct image *image;	   /* NULL if the file could not be had. */
	struct root *root;	   /* Of the first process that was seen to map it, or NULL. */
	struct unwind_table table; /* It has no cells if there is none. */
	int fd;			   /* -1 if descriptors are scarce. */
	struct stat status;
	bool is_copy;		       /* The image is on the heap. */
	const struct runtime *runtime; /* NULL unless it holds a language runtime's code. */
	void *runtime_facts;
	const char *note; /* For the user, once a sample has a frame in it; or NULL. */

	/* The capturing thread's. */
	VEC(struct binary_key) keys;
	size_t users;
	uint64_t used_ns;

	/* The naming thread's. It sets `is_released` when it has done with a retired binary. */
	struct binary_names *names;
	atomic_bool is_released;
};

/* Any thread may call these. The first is false once the file has been rewritten in place. */
bool binary_is_current(const struct binary *binary);
/* Whether the image still holds what was run. */
bool binary_is_intact(const struct binary *binary);

/* Whether a file was written in the last few minutes. */
bool is_fresh(const struct stat *status);

struct binaries {
	struct arena *arena;
	struct intmap by_key;
	VEC(struct binary *) all;
	VEC(struct binary *) retired;
	size_t most_descriptors;
	size_t descriptors;
};

void binaries_init(struct binaries *binaries, struct arena *arena);
void binaries_deinit(struct binaries *binaries);

struct binary *binaries_find(struct binaries *binaries, struct binary_key key);
void binaries_add_key(struct binaries *binaries, struct binary *binary, struct binary_key key);

/* Takes `fd` over. NULL if the file is not ELF. */
struct binary *binaries_add_file(struct binaries *binaries, int fd, const char *path,
				 struct root *root);
struct binary *binaries_vdso(struct binaries *binaries);
/* Stands for a file of which nothing but the path is known. */
struct binary *binaries_missing(struct binaries *binaries, const char *path);

/* It can no longer be found, and binaries_collect() frees it once it is released. */
void binaries_retire(struct binaries *binaries, struct binary *binary);
void binaries_collect(struct binaries *binaries);
