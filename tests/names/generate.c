/* Three processes, each with a large perf map whose first line names the code that it runs. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char __start_copied[], __stop_copied[];

__attribute__((used, section("copied"))) static void count_down(void)
{
	for (volatile int left = 100000000; left; left--)
		continue;
}

static void generate_and_run(void)
{
	size_t size = __stop_copied - __start_copied;
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	fprintf(map, "%p %zx code of %d\n", code, size, getpid());
	for (int i = 1; i < 800000; i++)
		fprintf(map, "%x0 8 other\n", i);
	fclose(map);
	puts(path);
	memcpy(code, __start_copied, size);
	__builtin___clear_cache(code, code + size);
	((void (*)(void))code)();
}

int main(void)
{
	for (int i = 0; i < 2 && !fork(); i++)
		continue;
	generate_and_run();
	wait(NULL);
}
