#include "user/profile/labels.h"

void labels_free(struct labels *labels)
{
	vec_free(&labels->examples);
	interner_free(&labels->keys);
	vec_free(&labels->of_frames);
}

uint32_t labels_add(struct labels *labels, frame_id id)
{
	const struct frame *frame = catalog_frame(labels->catalog, id);
	uint32_t key[] = {
		frame->name,
		catalog_module(labels->catalog, frame->module)->path,
		frame->kind * 2U + frame->inlined,
		frame->file,
		frame->line,
	};
	static const size_t used[] = { [GRAIN_NAME] = 1, [GRAIN_FUNCTION] = 3, [GRAIN_LINE] = 5 };
	uint32_t label = interner_add(&labels->keys, key, used[labels->grain] * sizeof(*key));

	if (label == labels->examples.count)
		vec_push(&labels->examples, id);
	return label;
}
