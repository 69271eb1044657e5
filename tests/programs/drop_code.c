/* Preloaded: keeps taking the program's code out of its page tables, as reclaim would. */
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static int drop_segments(struct dl_phdr_info *program, size_t size, void *unused)
{
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		uintptr_t start =
			(program->dlpi_addr + segment->p_vaddr) & -(uintptr_t)getpagesize();

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			madvise((void *)start, segment->p_memsz, MADV_DONTNEED);
	}
	return 1;
}

static void *drop_forever(void *unused)
{
	for (;;) {
		dl_iterate_phdr(drop_segments, NULL);
		usleep(20000);
	}
}

__attribute__((constructor)) static void start(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, drop_forever, NULL);
}
