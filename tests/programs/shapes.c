/* shapes SHAPE [SECONDS [DEPTH]]: stacks that are hard to unwind, each under main -> SHAPE. */
#include <alloca.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

static double seconds;
static long depth;

static FRAME void leaf(void)
{
	burn(seconds);
}

static FRAME int compare(const void *left, const void *right)
{
	churn(20);
	return *(const int *)left - *(const int *)right;
}

static FRAME void sorting(void)
{
	static int numbers[4096];

	for_seconds(seconds)
	{
		for (unsigned int i = 0; i < 4096; i++)
			numbers[i] = (int)(i * 7919 % 4096);
		qsort(numbers, 4096, sizeof(*numbers), compare);
	}
}

static FRAME void reading(void)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	for_seconds(seconds) sink += (unsigned long)read(fd, buffer, sizeof(buffer));
}

static FRAME void clocks(void)
{
	struct timespec now;

	for_seconds(seconds) for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

static FRAME void linkage(void)
{
	size_t (*volatile length)(const char *) = NULL;
	const char *volatile text = "";

	for_seconds(seconds) for (int i = 0; i < 100000; i++) sink += length ? 0 : strlen(text);
}

static FRAME void inner_handler(int number)
{
	leaf();
}

static FRAME void outer_handler(int number)
{
	raise(SIGUSR2);
}

static FRAME void signals(void)
{
	signal(SIGUSR1, outer_handler);
	signal(SIGUSR2, inner_handler);
	raise(SIGUSR1);
}

static FRAME void other_stack(void)
{
	static char memory[1 << 16];
	struct sigaction action = { .sa_handler = inner_handler, .sa_flags = SA_ONSTACK };

	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

static FRAME void recurse(long left)
{
	if (left > 1)
		recurse(left - 1);
	else
		leaf();
}

static FRAME void recursion(void)
{
	recurse(depth);
}

static FRAME void hoard(long left)
{
	volatile char locals[100 << 10];

	locals[0] = 1;
	if (left > 1)
		hoard(left - locals[0]);
	else
		leaf();
}

static FRAME void big_frames(void)
{
	hoard(depth);
}

/* With an argument on the stack as well, gcc finds its frame through a pointer in memory. */
static FRAME void realign(long size, long b, long c, long d, long e, long f, long g)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *more = alloca(size);

	aligned[0] = more[0] = (char)(b + c + d + e + f + g);
	leaf();
	sink += aligned[0] + g;
}

static FRAME void realigned(void)
{
	realign(100, 2, 3, 4, 5, 6, 7);
}

static FRAME void branch_right(long left, unsigned long path);

static FRAME void branch_left(long left, unsigned long path)
{
	if (!left)
		churn(2000);
	else
		(path & 1 ? branch_left : branch_right)(left - 1, path >> 1 | path << 63);
}

static FRAME void branch_right(long left, unsigned long path)
{
	volatile long locals[5] = { left };

	if (!locals[0])
		churn(2000);
	else
		(path & 1 ? branch_left : branch_right)(left - 1, path >> 1 | path << 63);
}

static FRAME void branching(void)
{
	unsigned long path = 1;

	for_seconds(seconds) for (int i = 0; i < 100; i++)
		branch_left(depth - 1, path = path * 6364136223846793005 + 1442695040888963407);
}

FRAME int main(int argc, char **argv)
{
#define SHAPE(name)         \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		SHAPE(sorting),	  SHAPE(reading),     SHAPE(clocks),	SHAPE(linkage),
		SHAPE(signals),	  SHAPE(other_stack), SHAPE(recursion), SHAPE(big_frames),
		SHAPE(realigned), SHAPE(branching),
	};

	seconds = seconds_in(argc, argv, 2);
	depth = argc > 3 ? strtol(argv[3], NULL, 10) : 20;
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (argc > 1 && !strcmp(argv[1], shapes[i].name)) {
			shapes[i].run();
			return 0;
		}
	}
	return 2;
}
