/* main -> outer -> leaf -> (inlined) step -> (inlined) mix, for as many rounds as argv[1] says. */
#include <stdlib.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long mix(unsigned long value)
{
	sink = value * 31 + (value >> 3);
	return sink;
}

static inline __attribute__((always_inline)) unsigned long step(unsigned long value)
{
	if (value % 1024 == 7)
		sink = (unsigned long)getenv("UNSET");
	return mix(value) ^ mix(value + sink);
}

__attribute__((noinline)) static unsigned long leaf(unsigned long rounds, unsigned long unused)
{
	unsigned long value = 0;

	for (unsigned long i = 0; i < rounds; i++)
		value += step(i);
	if (value == 12345)
		abort();
	return value;
}

__attribute__((noinline)) unsigned long outer(unsigned long rounds)
{
	return leaf(rounds, 0) + 1;
}

int main(int argc, char **argv)
{
	return outer(argc > 1 ? strtoul(argv[1], NULL, 10) : 1) == 0;
}
