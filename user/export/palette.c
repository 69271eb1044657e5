#include "user/export/palette.h"

#include <math.h>

#include "user/model/names.h"

static const uint32_t tones[SHADE_COUNT][2] = {
	[FRAME_NATIVE] = { 0xf28f61, 0xfacb6e },  [FRAME_KERNEL] = { 0x7fa9ea, 0xabc9f5 },
	[FRAME_GO] = { 0x58c4e3, 0x93def0 },	  [FRAME_JIT] = { 0x83c96c, 0xb9e089 },
	[FRAME_HASKELL] = { 0xb998e8, 0xdcbdf5 }, [FRAME_PYTHON] = { 0xd8d668, 0xebe99c },
	[FRAME_MARKER] = { 0xbfc4cc, 0xd0d4da },  [SHADE_INLINED] = { 0x7fd1bd, 0xb3e6d5 },
};

unsigned int palette_shade(const struct frame *frame)
{
	return frame->inlined ? SHADE_INLINED : frame->kind;
}

const char *palette_shade_name(unsigned int shade)
{
	return shade == SHADE_INLINED ? "inlined" : frame_kind_name(shade);
}

static uint32_t blend(uint32_t from, uint32_t to, double part)
{
	uint32_t colour = 0;

	for (int shift = 0; shift < 24; shift += 8)
		colour |= (uint32_t)lround((from >> shift & 0xff) * (1 - part) +
					   (to >> shift & 0xff) * part)
			  << shift;
	return colour;
}

uint32_t palette_colour(unsigned int shade, const char *name)
{
	return blend(tones[shade][0], tones[shade][1],
		     (double)(hash_bytes(name, strlen(name)) % 32) / 31);
}

uint32_t palette_change_colour(double change)
{
	return blend(COLOUR_UNCHANGED, change > 0 ? COLOUR_GROWN : COLOUR_SHRUNK,
		     fmin(fabs(change), 1));
}
