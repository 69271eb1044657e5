/*
 * A buffered output file that is safe to write as root. A regular file is always a new one, of
 * mode 0600 and owned by the invoking user. It is made under a temporary name and takes the place
 * of any old file only when it is worth more: once complete or, if live, once it holds anything.
 */
#pragma once

#include "user/base/buffer.h"
#include "user/base/compress.h"
#include "user/base/destination.h"

enum outfile_mode {
	OUTFILE_WHOLE, /* Appears on commit. */
	OUTFILE_LIVE,  /* Appears on the first flush, and grows in place. */
	OUTFILE_NEW,   /* Live, and opening fails with EEXIST if the name is taken. */
};

struct outfile {
	byte_vec buffer; /* Writers append here. */

	char *path;
	enum outfile_mode mode;
	struct destination destination;
	int fd;
	uint64_t size;	  /* What has been written without failure. */
	char *unfinished; /* The name to remove if the file is given up. */
	struct compressor *compressor;
	byte_vec compressed;
};

/* "-" is standard output. */
struct outfile *outfile_open(const char *path, enum outfile_mode mode,
			     enum compression compression);
void outfile_close(struct outfile *file);

/* Gives a new file another name in the same directory, before its first flush. */
int outfile_rename(struct outfile *file, const char *name);
/* Cuts off whatever part of it got through. The file can then only be closed. */
void outfile_undo_failed_write(struct outfile *file);

int outfile_flush(struct outfile *file);
int outfile_commit(struct outfile *file);

static inline bool outfile_is_full(const struct outfile *file)
{
	return file->buffer.count >= 128 << 10;
}

/* Call this between records, to keep the buffer small. */
static inline int outfile_drain(struct outfile *file)
{
	return outfile_is_full(file) ? outfile_flush(file) : 0;
}

/* Sets errno and records no failure. */
int write_all(int fd, const void *bytes, size_t size);
