#include "user/cli/path_list.h"

#include <dirent.h>

#include "user/base/text.h"
#include "user/export/series.h"

void path_list_free(path_list *paths)
{
	vec_for_each(path, paths)
		free(path->location);
	vec_free(paths);
}

static int is_recording(const struct dirent *entry)
{
	return ends_with(entry->d_name, ".eventlog") || ends_with(entry->d_name, ".eventlog.zst");
}

/* A time that counts from the start needs the first file, so then all are read. */
static bool is_out_of_range(const struct filter *filter, const char *path)
{
	if (filter->from.origin == BOUND_SINCE_START || filter->to.origin == BOUND_SINCE_START)
		return false;
	return series_file_is_outside(path, filter->from.ns,
				      filter->to.origin ? filter->to.ns : UINT64_MAX);
}

void path_list_add(path_list *paths, const struct filter *filter, const char *location)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(location, &entries, is_recording, versionsort);

	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", location, entries[i]->d_name);

		if (!is_out_of_range(filter, path))
			vec_push(paths, (struct playback_input){ take_pointer(path), true });
		free(entries[i]);
	}
	if (count <= 0)
		vec_push(paths, (struct playback_input){ xstrdup(location), false });
}
