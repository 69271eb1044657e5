/* The colours of both flame graphs, as 0xRRGGBB. Dark text is readable on all of them. */
#pragma once

#include "user/model/catalog.h"

/* One for each frame kind, and then this one. */
#define SHADE_INLINED (FRAME_MARKER + 1)
#define SHADE_COUNT (SHADE_INLINED + 1)

#define COLOUR_UNCHANGED 0xdfe2e7
#define COLOUR_GROWN 0xf2655c
#define COLOUR_SHRUNK 0x5b9cf0

unsigned int palette_shade(const struct frame *frame);
const char *palette_shade_name(unsigned int shade);
/* The name picks a tone of the shade, so that neighbours differ and a function keeps its own. */
uint32_t palette_colour(unsigned int shade, const char *name);
/* `change` runs from -1, the largest loss of share in the picture, to 1. */
uint32_t palette_change_colour(double change);
