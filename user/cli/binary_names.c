#include "user/cli/binary_names.h"

#include <fcntl.h>

#include "symbolize/ipe.h"

struct binary_names {
	struct ipe_source source;
	struct ipe_table *table;
};

static struct binary_names *names_of(struct ipe_source *source)
{
	return container_of(source, struct binary_names, source);
}

static bool find(struct ipe_source *source, uint64_t id, struct provenance *ret)
{
	struct ipe_entry entry;

	if (!ipe_table_find_id(names_of(source)->table, id, &entry))
		return false;
	*ret = (struct provenance){ entry.table_name, entry.label, entry.module, entry.location };
	return true;
}

struct ipe_source *binary_names_open(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0) {
		fail_errno("--binary: cannot open %s", path);
		return NULL;
	}

	struct image *image = image_open(fd);

	if (!image) {
		fail("--binary: %s is not an ELF file; name the program that wrote the log", path);
		return NULL;
	}

	struct ipe_table *table = ipe_table_create(image);

	image_unref(image);
	if (!table) {
		fail("--binary: %s has no info-table map; build it with -finfo-table-map", path);
		return NULL;
	}

	struct binary_names *names = xcalloc(1, sizeof(*names));

	*names = (struct binary_names){ { find }, table };
	return &names->source;
}

void binary_names_close(struct ipe_source *source)
{
	if (!source)
		return;
	ipe_table_destroy(names_of(source)->table);
	free(names_of(source));
}
