/* spin [SECONDS]: main -> outer -> inner -> LEAF. */
#include "burn.h"

#ifndef LEAF
#define LEAF leaf
#endif

static FRAME void LEAF(double seconds)
{
	burn(seconds);
}

static FRAME void inner(double seconds)
{
	LEAF(seconds);
}

static FRAME void outer(double seconds)
{
	inner(seconds);
}

FRAME int main(int argc, char **argv)
{
	outer(seconds_in(argc, argv, 1));
	return 0;
}
