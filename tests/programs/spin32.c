/* A 32-bit x86 program that needs no C library. It spins until it is killed. */
void spin32(void);

void spin32(void)
{
	for (volatile int i = 0;; i = !i)
		continue;
}
