/* A C library that a runtime calls: it computes, makes system calls, or calls back. */
#include <sys/syscall.h>
#include <unistd.h>

long compute(long rounds);
long enter_kernel(long rounds);
void call_forever(void (*callback)(void));

static volatile long sink;

/* Uses every register that a runtime may keep its own state in, as larger functions do. */
__attribute__((noinline)) static void churn(long rounds)
{
#ifdef __x86_64__
	__asm__ volatile("xor %%ebp, %%ebp; xor %%r13d, %%r13d; xor %%r15d, %%r15d" ::
				 : "rbp", "r13", "r15");
#else
	__asm__ volatile("mov x19, 0; mov x20, 0; mov x28, 0" ::: "x19", "x20", "x28");
#endif
	for (long i = 0; i < rounds; i++)
		sink += i;
}

__attribute__((noinline)) long compute(long rounds)
{
	churn(rounds);
	return sink;
}

long enter_kernel(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink += syscall(SYS_getppid);
	return sink;
}

void call_forever(void (*callback)(void))
{
	for (;;) {
		callback();
		compute(200000);
	}
}
