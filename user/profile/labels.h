/* Numbers frames densely, giving one label to all that a picture or a tree need not tell apart. */
#pragma once

#include "user/base/idmap.h"
#include "user/model/catalog.h"

enum label_grain {
	GRAIN_NAME,	/* All that two builds of a program have in common. */
	GRAIN_FUNCTION, /* Also the module's path, the kind, and whether it is inlined. */
	GRAIN_LINE,	/* Also the file and line. */
};

/* Set the first two fields, and zero the rest. */
struct labels {
	const struct catalog *catalog;
	enum label_grain grain;
	VEC(frame_id) examples; /* The first frame that got each label. */
	struct interner keys;
	idmap of_frames; /* Plus one. */
};

void labels_free(struct labels *labels);
uint32_t labels_add(struct labels *labels, frame_id id);

static inline uint32_t label_of(struct labels *labels, frame_id frame)
{
	uint32_t *known = idmap_at(&labels->of_frames, frame);

	if (!*known)
		*known = labels_add(labels, frame) + 1;
	return *known - 1;
}

static inline const struct frame *label_frame(const struct labels *labels, uint32_t label)
{
	return catalog_frame(labels->catalog, labels->examples.items[label]);
}

static inline const char *label_name(const struct labels *labels, uint32_t label)
{
	return catalog_string(labels->catalog, label_frame(labels, label)->name);
}
