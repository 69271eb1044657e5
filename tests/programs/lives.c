/* lives STORY [ARG...]: things that happen to a process. Each starts once its input ends. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static char **arguments;

static double number(int index)
{
	return strtod(arguments[index], NULL);
}

static FRAME void *thread_work(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	burn(number(1));
	return NULL;
}

/* COUNT SECONDS */
static FRAME void threads(void)
{
	int count = (int)number(0);
	pthread_t *ids = calloc(count, sizeof(*ids));

	for (int i = 0; i < count; i++)
		pthread_create(&ids[i], NULL, thread_work, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(ids[i], NULL);
	free(ids);
}

static FRAME void child_work(void)
{
	burn(number(1));
}

/* COUNT SECONDS: all the children are alive at once. */
static FRAME void forks(void)
{
	int gate[2];
	char byte;

	if (pipe(gate))
		abort();
	for (int i = 0; i < (int)number(0); i++) {
		if (!fork()) {
			close(gate[1]);
			if (!read(gate[0], &byte, 1))
				child_work();
			_exit(0);
		}
	}
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
}

static FRAME void before_exec(void)
{
	burn(0.2);
}

static void *replace_program(void *unused)
{
	execv(arguments[0], arguments);
	abort();
}

/* PROGRAM ARG...: the exec is made by a thread other than the first. */
static FRAME void execs(void)
{
	pthread_t id;

	before_exec();
	pthread_create(&id, NULL, replace_program, NULL);
	pthread_join(id, NULL);
}

/* UNUSED SECONDS: the first thread exits and another lives on. */
static FRAME void orphan_thread(void)
{
	pthread_t id;

	pthread_create(&id, NULL, thread_work, NULL);
	pthread_exit(NULL);
}

/* ROUNDS SECONDS LIBRARY...: prints where each was loaded. */
static FRAME void plugins(void)
{
	for (int round = 0; round < (int)number(0); round++) {
		for (char **path = &arguments[2]; *path; path++) {
			void *library = dlopen(*path, RTLD_NOW);
			void (*entry)(double) = (void (*)(double))dlsym(library, "plugin_entry");
			Dl_info place;

			dladdr((void *)entry, &place);
			printf("%p\n", place.dli_fbase);
			entry(number(1));
			dlclose(library);
		}
	}
}

/* COUNT SECONDS */
static FRAME void mappings(void)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	for (int i = 0; i < (int)number(0); i++)
		if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			abort();
	child_work();
}

FRAME int main(int argc, char **argv)
{
#define STORY(name)         \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} stories[] = {
		STORY(threads),	      STORY(forks),   STORY(execs),
		STORY(orphan_thread), STORY(plugins), STORY(mappings),
	};

	arguments = &argv[2];
	while (getchar() != EOF)
		continue;
	for (size_t i = 0; i < sizeof(stories) / sizeof(*stories); i++) {
		if (argc > 1 && !strcmp(argv[1], stories[i].name)) {
			stories[i].run();
			return 0;
		}
	}
	return 2;
}
