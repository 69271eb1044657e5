/* coroutine [SECONDS]: works in turns on the main stack and on one made by makecontext(). */
#include <ucontext.h>

#include "burn.h"

static ucontext_t main_context;
static ucontext_t side_context;

static FRAME void side_work(void)
{
	churn(300000);
}

static FRAME void side(void)
{
	for (;;) {
		side_work();
		swapcontext(&side_context, &main_context);
	}
}

static FRAME void main_work(void)
{
	churn(300000);
}

FRAME int main(int argc, char **argv)
{
	static char stack[1 << 16];

	getcontext(&side_context);
	side_context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&side_context, side, 0);
	for_seconds(seconds_in(argc, argv, 1))
	{
		main_work();
		swapcontext(&main_context, &side_context);
	}
	return 0;
}
