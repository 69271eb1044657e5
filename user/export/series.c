#include "user/export/series.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "user/base/clock.h"
#include "user/base/hash.h"
#include "user/base/text.h"

#define TIME_LAYOUT "%Y%m%dT%H%M%SZ"
/* Between a file's times and its samples', which come from different clocks. */
#define CLOCK_SLACK_NS (60 * NS_PER_SECOND)
#define WANTED_FACTS (STATX_BASIC_STATS | STATX_BTIME)

enum {
	TIME_LENGTH = sizeof("20260517T031200Z") - 1,
	TAG_LENGTH = 8,
};

struct member {
	char *name;
	uint64_t size;
	uint64_t modified_ns;
};

void series_deinit(struct series *series)
{
	free(series->directory);
	free(series->stem);
}

static uint64_t statx_ns(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* `title` is the name up to the tag. */
static char *tagged_name(const char *title, const struct statx *facts, const char *extension)
{
	uint64_t identity[] = { hash_bytes(title, strlen(title)), facts->stx_ino,
				facts->stx_mask & STATX_BTIME ? statx_ns(facts->stx_btime) : 0 };

	return xasprintf("%s-%08x%s", title, (uint32_t)hash_bytes(identity, sizeof(identity)),
			 extension);
}

struct outfile *series_create_file(const struct series *series, uint64_t start_ns)
{
	AUTO_FREE char *draft = xasprintf("%s/.%s-%016jx.part", series->directory, series->stem,
					  (uintmax_t)monotonic_ns());
	struct outfile *file = outfile_open(draft, OUTFILE_NEW, series->compression);
	time_t seconds = (time_t)(start_ns / NS_PER_SECOND);
	char time[TIME_LENGTH + 1];
	struct statx facts = { 0 };

	if (!file)
		return NULL;
	flock(file->fd, LOCK_EX | LOCK_NB);
	statx(file->fd, "", AT_EMPTY_PATH, WANTED_FACTS, &facts);
	strftime(time, sizeof(time), TIME_LAYOUT, gmtime_r(&seconds, &(struct tm){ 0 }));

	AUTO_FREE char *title = xasprintf("%s-%s", series->stem, time);
	AUTO_FREE char *name = tagged_name(title, &facts, series->extension);

	if (outfile_rename(file, name))
		outfile_close(take_pointer(file));
	return file;
}

/* Where the time stands in a name of the series' form, or NULL. */
static const char *time_in_name(const char *name, struct tm *ret)
{
	const char *dash = strrchr(name, '-');

	if (!dash || dash - name <= TIME_LENGTH ||
	    strspn(dash + 1, "0123456789abcdef") != TAG_LENGTH)
		return NULL;
	return strptime(dash - TIME_LENGTH, TIME_LAYOUT, ret) == dash ? dash - TIME_LENGTH : NULL;
}

static bool is_member(const struct series *series, int directory, const char *name,
		      struct statx *facts)
{
	const char *time = time_in_name(name, &(struct tm){ 0 });
	size_t stem_length = strlen(series->stem);

	if (!time || (size_t)(time - name) != stem_length + 1 ||
	    strncmp(name, series->stem, stem_length) != 0 ||
	    statx(directory, name, AT_SYMLINK_NOFOLLOW, WANTED_FACTS, facts) ||
	    !S_ISREG(facts->stx_mode))
		return false;

	AUTO_FREE char *title = xstrndup(name, stem_length + 1 + TIME_LENGTH);
	AUTO_FREE char *plain = tagged_name(title, facts, ".eventlog");
	AUTO_FREE char *packed = tagged_name(title, facts, ".eventlog.zst");

	return !strcmp(name, plain) || !strcmp(name, packed);
}

static int newest_first(const void *left, const void *right)
{
	const struct member *a = left;
	const struct member *b = right;
	int by_start = strncmp(b->name, a->name, (size_t)(strrchr(a->name, '-') - a->name));

	return by_start ? by_start : COMPARE(b->modified_ns, a->modified_ns);
}

static void delete_unless_open(int directory, const char *name)
{
	AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0 && (!flock(fd, LOCK_SH | LOCK_NB) || errno != EWOULDBLOCK))
		unlinkat(directory, name, 0);
}

/* As for writing, a link that another user planted is not followed. */
static DIR *open_directory(const struct series *series)
{
	AUTO_FREE char *inside = xasprintf("%s/.%s.part", series->directory, series->stem);
	struct destination place;

	if (destination_find(inside, &place))
		return NULL;

	AUTO_CLOSE int found = place.directory;
	int fd = openat(found, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

void series_prune(const struct series *series, const struct retention *retention)
{
	bool has_limit = retention->files || retention->bytes || retention->age_ns;
	DIR *directory = has_limit ? open_directory(series) : NULL;
	VEC(struct member) members = { 0 };
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);
	uint64_t bytes = 0;
	struct statx facts;

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));)
		if (is_member(series, dirfd(directory), entry->d_name, &facts))
			vec_push(&members, (struct member){ xstrdup(entry->d_name), facts.stx_size,
							    statx_ns(facts.stx_mtime) });
	vec_sort(&members, newest_first);
	for (size_t i = 0; i < members.count; i++) {
		struct member *member = &members.items[i];

		bytes += member->size;
		if ((retention->files && i >= retention->files) ||
		    (retention->bytes && bytes > retention->bytes && i) ||
		    (retention->age_ns && member->modified_ns + retention->age_ns < now_ns))
			delete_unless_open(dirfd(directory), member->name);
		free(member->name);
	}
	vec_free(&members);
	closedir(directory);
}

bool series_file_is_outside(const char *path, uint64_t from_ns, uint64_t to_ns)
{
	struct tm start = { 0 };
	struct stat status;

	if (!time_in_name(path_base(path), &start) || stat(path, &status))
		return false;
	return (uint64_t)timegm(&start) * NS_PER_SECOND >= to_ns ||
	       timespec_ns(status.st_mtim) + CLOCK_SLACK_NS < from_ns;
}
