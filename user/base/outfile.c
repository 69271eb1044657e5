#include "user/base/outfile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "user/base/clock.h"
#include "user/base/invoker.h"
#include "user/base/text.h"

int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		/* Standard output may have been left non-blocking by whoever shares it. */
		if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (written < 0 && errno != EINTR)
			return -1;
		done += written < 0 ? 0 : (size_t)written;
	}
	return 0;
}

static int cannot_write(const struct outfile *file)
{
	fail_errno("cannot write %s", file->path);
	return errno == EACCES ? fail("%s; write somewhere else with -o", error_message()) : -1;
}

static int create(struct outfile *file)
{
	struct invoker owner = invoking_user();
	AUTO_FREE char *name =
		file->mode == OUTFILE_NEW
			? xstrdup(file->destination.name)
			: xasprintf(".stackprof-%d-%" PRIx64 ".part", getpid(), monotonic_ns());

	file->fd = openat(file->destination.directory, name,
			  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (file->fd < 0)
		return cannot_write(file);
	file->unfinished = take_pointer(name);
	/* Some file systems have no owners to change. That is no reason to lose a recording. */
	if (owner.uid != geteuid() && fchown(file->fd, owner.uid, owner.gid) && errno != EPERM &&
	    errno != EINVAL)
		return cannot_write(file);
	return 0;
}

static void give_up(struct outfile *file)
{
	if (file->unfinished)
		unlinkat(file->destination.directory, file->unfinished, 0);
	free(take_pointer(file->unfinished));
	close_at(&file->fd);
}

static int open_path(struct outfile *file)
{
	struct destination *to = &file->destination;

	if (destination_find(file->path, to))
		return -1;
	if (to->is_stream && file->mode != OUTFILE_NEW) {
		int follow = is_in_proc(to->directory) ? 0 : O_NOFOLLOW;

		file->fd = openat(to->directory, to->name,
				  O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | follow);
		return file->fd < 0 ? cannot_write(file) : 0;
	}
	if (create(file))
		return -1;
	/* That was a trial. Until there is something to write, a kill should leave no litter. */
	if (file->mode != OUTFILE_NEW)
		give_up(file);
	return 0;
}

struct outfile *outfile_open(const char *path, enum outfile_mode mode, enum compression compression)
{
	struct outfile *file = xcalloc(1, sizeof(*file));
	bool is_stdout = !strcmp(path, "-");

	file->path = xstrdup(is_stdout ? "standard output" : path);
	file->mode = mode;
	file->destination.directory = -1;
	file->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
	if (is_stdout ? file->fd < 0 && cannot_write(file) : open_path(file)) {
		int error = errno;

		outfile_close(file);
		errno = error;
		return NULL;
	}
	file->compressor = compressor_create(compression);
	return file;
}

void outfile_close(struct outfile *file)
{
	if (!file)
		return;
	give_up(file);
	close_at(&file->destination.directory);
	compressor_destroy(file->compressor);
	vec_free(&file->buffer);
	vec_free(&file->compressed);
	free(file->path);
	free(file);
}

int outfile_rename(struct outfile *file, const char *name)
{
	char *path =
		xasprintf("%.*s%s", (int)(path_base(file->path) - file->path), file->path, name);

	free(file->path);
	file->path = path;
	if (strlen(name) > NAME_MAX) {
		errno = ENAMETOOLONG;
		return cannot_write(file);
	}
	memcpy(file->destination.name, name, strlen(name) + 1);
	return 0;
}

void outfile_undo_failed_write(struct outfile *file)
{
	if (ftruncate(file->fd, (off_t)file->size))
		cannot_write(file);
}

static int publish(struct outfile *file)
{
	int directory = file->destination.directory;

	if (file->unfinished &&
	    renameat(directory, file->unfinished, directory, file->destination.name))
		return cannot_write(file);
	free(take_pointer(file->unfinished));
	return 0;
}

static int write_buffer(struct outfile *file, bool is_last)
{
	const byte_vec *bytes = file->compressor ? &file->compressed : &file->buffer;

	if (file->fd < 0 && create(file))
		return -1;
	if (file->compressor &&
	    compressor_run(file->compressor, &file->buffer, is_last, &file->compressed))
		return -1;
	if (write_all(file->fd, bytes->items, bytes->count))
		return cannot_write(file);
	file->size += bytes->count;
	file->buffer.count = file->compressed.count = 0;
	return 0;
}

int outfile_flush(struct outfile *file)
{
	if (!file->buffer.count)
		return 0;
	if (write_buffer(file, false))
		return -1;
	return file->mode == OUTFILE_WHOLE ? 0 : publish(file);
}

int outfile_commit(struct outfile *file)
{
	if (write_buffer(file, true))
		return -1;
	/* Network file systems report a full disk only now. */
	if (close(take_fd(&file->fd)))
		return cannot_write(file);
	return publish(file);
}
