/*
 * The template of the soak's programs. Each copy has its own number written over the zeroes, in
 * the symbols and the debug information alike. The thread takes its name from the command line,
 * so a sample says which copy it must have come from.
 */
#include <sys/prctl.h>

#include "burn.h"

FRAME static void work_00000000(double seconds)
{
	for_seconds(seconds) churn(20000);
}

int main(int argc, char **argv)
{
	prctl(PR_SET_NAME, argv[1]);
	work_00000000(seconds_in(argc, argv, 2));
	return 0;
}
