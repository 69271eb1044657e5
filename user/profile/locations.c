#include "user/profile/locations.h"

void locations_free(struct locations *locations)
{
	interner_free(&locations->chains);
	vec_free(&locations->lone_frames);
}

struct location_match locations_match_chain(struct locations *locations,
					    const struct catalog *catalog, const frame_id *frames,
					    uint32_t depth)
{
	uint32_t known = interner_count(&locations->chains);
	uint32_t count = 1;

	while (count < depth && catalog_frame(catalog, frames[count - 1])->inlined)
		count++;

	uint32_t number = interner_add(&locations->chains, frames, count * sizeof(*frames));

	if (!catalog_frame(catalog, *frames)->inlined)
		*idmap_at(&locations->lone_frames, *frames) = number + 1;
	return (struct location_match){ number, count, number == known };
}
