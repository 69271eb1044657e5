/* waits KIND [ROUNDS]: waits in known ways. Prints "FUNCTION PASSED WAITED" for each, in ns. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

static long rounds;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t turn;
static int there[2];
static int back[2];

struct timing {
	double passed;
	double waited; /* The same, less the time that this thread has run. */
};

static void add_clocks(struct timing *timing, int sign)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);

	double seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;

	timing->passed += sign * seconds;
	timing->waited += sign * (seconds - thread_seconds());
}

#define TIMED(total, call) (add_clocks(&(total), -1), (call), add_clocks(&(total), 1))

static void tell(const char *function, struct timing timing)
{
	printf("%s %.0f %.0f\n", function, timing.passed * 1e9, timing.waited * 1e9);
}

static FRAME void long_nap(void)
{
	usleep(30000);
}

static FRAME void short_nap(void)
{
	usleep(100);
}

static FRAME void naps(void)
{
	struct timing long_total = { 0 }, short_total = { 0 };

	for (long round = 0; round < rounds; round++) {
		burn(0.01);
		TIMED(long_total, long_nap());
		for (int i = 0; i < 100; i++)
			TIMED(short_total, short_nap());
	}
	tell("long_nap", long_total);
	tell("short_nap", short_total);
}

static FRAME void *hold_lock(void *unused)
{
	for (long round = 0; round < rounds; round++) {
		pthread_mutex_lock(&lock);
		pthread_barrier_wait(&turn);
		usleep(20000);
		pthread_mutex_unlock(&lock);
		pthread_barrier_wait(&turn);
	}
	return NULL;
}

static FRAME void take_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

static FRAME void locks(void)
{
	struct timing total = { 0 };
	pthread_t holder;

	pthread_barrier_init(&turn, NULL, 2);
	pthread_create(&holder, NULL, hold_lock, NULL);
	for (long round = 0; round < rounds; round++) {
		pthread_barrier_wait(&turn);
		TIMED(total, take_lock());
		pthread_barrier_wait(&turn);
	}
	pthread_join(holder, NULL);
	tell("take_lock", total);
}

static FRAME void *pong(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		continue;
	return NULL;
}

static FRAME void ping(void)
{
	char byte = 0;

	for (long round = 0; round < rounds; round++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			abort();
}

static FRAME void pipes(void)
{
	struct timing total = { 0 };
	pthread_t other;

	if (pipe(there) || pipe(back))
		abort();
	pthread_create(&other, NULL, pong, NULL);
	TIMED(total, ping());
	tell("ping", total);
}

static FRAME void *stuck(void *unused)
{
	take_lock();
	return NULL;
}

static FRAME void hang(void)
{
	pthread_t other;

	pthread_mutex_lock(&lock);
	pthread_create(&other, NULL, stuck, NULL);
	pthread_join(other, NULL);
}

FRAME int main(int argc, char **argv)
{
	rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	if (!strcmp(argv[1], "naps"))
		naps();
	else if (!strcmp(argv[1], "locks"))
		locks();
	else if (!strcmp(argv[1], "pipes"))
		pipes();
	else
		hang();
	return 0;
}
