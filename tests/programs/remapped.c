/* remapped KIND [SECONDS]: runs code that no file holds. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "burn.h"

enum {
	PAGE = 1 << 16 /* The largest that any kernel has. */
};

/* Counts its argument down to zero, and makes no frame. */
#ifdef __x86_64__
static const unsigned char countdown[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
static const uint32_t countdown[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

static void *executable_copy(void *place, const void *code, size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0);
	char *copy = mmap(place, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0);

	memcpy(copy, code, size);
	mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
	__builtin___clear_cache(copy, copy + size);
	return copy;
}

static FRAME void calls_generated(double seconds)
{
	void (*generated)(long) =
		(void (*)(long))executable_copy(NULL, countdown, sizeof(countdown));

	for_seconds(seconds) generated(1000000);
}

/* Alone in its page, with the next page to keep it so. */
static FRAME __attribute__((section(".text.copied"), aligned(PAGE))) void copied(void)
{
	churn(200000);
	__asm__(".subsection 1\n.balign 65536\nnop\n.subsection 0");
}

/* As programs do to get huge pages for their code. */
static FRAME void calls_copy(double seconds)
{
	static char saved[PAGE];

	memcpy(saved, (const void *)copied, PAGE);
	executable_copy((void *)copied, saved, PAGE);
	for_seconds(seconds) copied();
}

FRAME int main(int argc, char **argv)
{
	(strcmp(argv[1], "copy") ? calls_generated : calls_copy)(seconds_in(argc, argv, 2));
	return 0;
}
