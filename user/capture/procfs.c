#include "user/capture/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "user/base/text.h"

enum {
	READ_SIZE = 4096,
	STAT_START_TIME = 22, /* Field numbers, as in proc(5). */
	STAT_START_CODE = 26,
	STAT_END_CODE = 27,
	STAT_START_STACK = 28,
};

struct task_path task_path(uint32_t tid, const char *entry)
{
	struct task_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%u/%s", tid, entry);
	return path;
}

char *read_small_file(const char *path, byte_vec *storage)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = -1;

	for (storage->count = 0; fd >= 0; storage->count += (size_t)size) {
		vec_reserve(storage, READ_SIZE);
		size = read(fd, storage->items + storage->count, READ_SIZE);
		if (size <= 0)
			break;
	}
	if (size < 0)
		return NULL;
	storage->items[storage->count] = 0;
	return (char *)storage->items;
}

bool procfs_stat(uint32_t tid, struct task_stat *stat)
{
	AUTO_BUFFER byte_vec storage = { 0 };
	const char *text = read_small_file(task_path(tid, "stat").text, &storage);
	const char *name = text ? strchr(text, '(') : NULL;
	const char *at = text ? strrchr(text, ')') : NULL;

	if (!name || !at)
		return false;
	*stat = (struct task_stat){ 0 };
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(at - name - 1), name + 1);
	for (int field = 3; field <= STAT_START_STACK && (at = strchr(at + 1, ' ')); field++) {
		if (field == STAT_START_TIME)
			stat->start_ticks = strtoull(at, NULL, 10);
		else if (field == STAT_START_CODE)
			stat->start_code = strtoull(at, NULL, 10);
		else if (field == STAT_END_CODE)
			stat->end_code = strtoull(at, NULL, 10);
		else if (field == STAT_START_STACK)
			stat->start_stack = strtoull(at, NULL, 10);
	}
	return true;
}

static uint32_t last_number_of(const char *text, const char *label)
{
	const char *line = strstr(text, label);
	const char *end = line ? strchrnul(line + 1, '\n') : NULL;
	const char *tab = line ? memrchr(line, '\t', (size_t)(end - line)) : NULL;

	return tab ? strtoul(tab, NULL, 10) : 0;
}

bool procfs_status(uint32_t tid, struct task_status *status)
{
	AUTO_BUFFER byte_vec storage = { 0 };
	const char *text = read_small_file(task_path(tid, "status").text, &storage);

	if (!text)
		return false;
	status->pid = last_number_of(text, "\nTgid:");
	status->innermost_pid = last_number_of(text, "\nNStgid:");
	status->uid = last_number_of(text, "\nUid:");
	return true;
}

bool procfs_is_still_asleep(uint32_t tid, uint64_t switches)
{
	AUTO_BUFFER byte_vec storage = { 0 };
	const char *text = read_small_file(task_path(tid, "status").text, &storage);

	return text && !strstr(text, "\nState:\tR") &&
	       last_number_of(text, "\nvoluntary_ctxt_switches:") +
			       last_number_of(text, "\nnonvoluntary_ctxt_switches:") ==
		       (uint32_t)switches;
}

/* "start-end r-xp offset major:minor inode path" */
static bool parse_mapping(char *line, struct mapping_report *mapping)
{
	*mapping = (struct mapping_report){ .generation = UNKNOWN_GENERATION };
	mapping->start = strtoull(line, &line, 16);
	mapping->end = strtoull(line + 1, &line, 16);
	if (strlen(line) < sizeof(" r-xp") || line[3] != 'x')
		return false;
	mapping->offset = strtoull(line + sizeof(" r-xp"), &line, 16);

	unsigned long major = strtoul(line, &line, 16);

	mapping->device = makedev(major, strtoul(line + 1, &line, 16));
	mapping->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	*strchrnul(line, '\n') = 0;
	for (char *escape = line; (escape = strstr(escape, "\\012"));) {
		*escape++ = '\n';
		memmove(escape, escape + 3, strlen(escape + 3) + 1);
	}
	mapping->path = line;
	return true;
}

bool procfs_mappings(uint32_t tid, void (*visit)(void *context, const struct mapping_report *),
		     void *context)
{
	AUTO_FCLOSE FILE *file = fopen(task_path(tid, "maps").text, "re");
	AUTO_FREE char *line = NULL;
	struct mapping_report mapping;
	size_t capacity = 0;

	if (!file)
		return false;
	while (getline(&line, &capacity, file) > 0)
		if (parse_mapping(line, &mapping))
			visit(context, &mapping);
	return !ferror(file);
}

char *procfs_executable(uint32_t tid)
{
	char path[PATH_MAX + 1] = "";

	if (readlink(task_path(tid, "exe").text, path, sizeof(path) - 1) < 0)
		return NULL;
	return xstrndup(path, path_length_undeleted(path));
}

static bool has_memory(uint32_t tid)
{
	struct task_stat stat;

	return tid && procfs_stat(tid, &stat) && stat.end_code;
}

uint32_t procfs_live_thread(uint32_t pid)
{
	if (has_memory(pid))
		return pid;

	DIR *tasks = opendir(task_path(pid, "task").text);
	uint32_t found = 0;

	if (!tasks)
		return 0;
	for (const struct dirent *entry; !found && (entry = readdir(tasks));) {
		uint32_t tid = strtoul(entry->d_name, NULL, 10);

		found = has_memory(tid) ? tid : 0;
	}
	closedir(tasks);
	return found;
}

size_t path_length_undeleted(const char *path)
{
	static const char mark[] = " (deleted)";

	return strlen(path) - (ends_with(path, mark) ? strlen(mark) : 0);
}
