/* A library whose builds differ in their names and frame sizes, but not in their length. */
#include <unistd.h>

#include "burn.h"

#ifndef WORK
#define WORK plugin_work
#define LOCALS 200
#endif

void plugin_entry(double seconds);

static FRAME void WORK(double seconds)
{
	volatile char locals[LOCALS];

	locals[0] = 0;
	burn(seconds + locals[0]);
}

FRAME void plugin_entry(double seconds)
{
	WORK(seconds);
}

#ifdef RUNS_ON_LOAD
__attribute__((constructor)) static void on_load(void)
{
	plugin_entry(0.01);
	unlink("x.so");
}
#endif
