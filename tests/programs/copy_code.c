/* Preloaded: leaves a Haskell thread's outermost code in no file, as GHC's linker would. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((constructor)) static void copy_code(void)
{
	size_t size = (size_t)getpagesize();
	void *page = (void *)((uintptr_t)dlsym(RTLD_DEFAULT, "stg_stop_thread_info") & -size);
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (!page || copy == MAP_FAILED)
		abort();
	memcpy(copy, page, size);
	if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, page) != page)
		abort();
}
