/* A second unit for work.c, all in one section. */
static volatile int total;

static inline __attribute__((always_inline)) void count(int value)
{
	if (__builtin_expect(value % 5 == 3, 0))
		total = total * value + 11;
	total += value;
}

void other(int limit)
{
	for (int i = 0; i < limit; i++)
		count(i * total);
}
