/* A 32-bit value for each dense id, zero until it is set. All zeroes is the empty map. */
#pragma once

#include <stdint.h>

#include "user/base/vec.h"

typedef VEC(uint32_t) idmap;

/* The pointer is valid until the next call for the same map. */
static inline uint32_t *idmap_at(idmap *map, uint32_t id)
{
	return vec_slot(map, id);
}
