#include "symbolize/debuginfod.h"

#include <dlfcn.h>

#include "user/base/clock.h"

/* Unless DEBUGINFOD_TIMEOUT says otherwise. The library's own 90 seconds are for debuggers. */
#define DEFAULT_PATIENCE_NS (10 * NS_PER_SECOND)

typedef int progress_function(void *client, long done, long total);

/* The library brings libcurl and some thirty more with it, which a plain recording does without. */
struct client_library {
	void *(*begin)(void);
	void (*end)(void *client);
	void (*set_progressfn)(void *client, progress_function *function);
	int (*find_debuginfo)(void *client, const char *build_id, int length, char **path);
};

struct debuginfod {
	const struct symbolizer_options *options;
	struct client_library library;
	void *client;
	bool has_stalled;
	bool was_abandoned;
	long progress;
	uint64_t progress_ns;
};

static _Thread_local struct debuginfod *fetching;

struct debuginfod *debuginfod_create(const struct symbolizer_options *options)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !urls[strspn(urls, " ")])
		return NULL;

	struct debuginfod *servers = xcalloc(1, sizeof(*servers));

	servers->options = options;
	return servers;
}

void debuginfod_destroy(struct debuginfod *servers)
{
	if (servers && servers->client)
		servers->library.end(servers->client);
	free(servers);
}

/* Once the servers have stalled they get no more time, but the library's cache is still read. */
static int on_progress(void *client, long done, long total)
{
	struct debuginfod *servers = fetching;
	const struct symbolizer_options *options = servers->options;

	if (total > 0 && done != servers->progress) {
		servers->progress = done;
		servers->progress_ns = monotonic_ns();
	}
	if (!getenv("DEBUGINFOD_TIMEOUT") &&
	    monotonic_ns() - servers->progress_ns > DEFAULT_PATIENCE_NS)
		servers->has_stalled = true;
	servers->was_abandoned =
		servers->has_stalled ||
		(options->should_give_up && options->should_give_up(options->context));
	return servers->was_abandoned;
}

static int start_client(struct debuginfod *servers)
{
	void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);

	if (!handle)
		return fail("DEBUGINFOD_URLS is set, but libdebuginfod1 is not installed");
	servers->library = (struct client_library){
		.begin = dlsym(handle, "debuginfod_begin"),
		.end = dlsym(handle, "debuginfod_end"),
		.set_progressfn = dlsym(handle, "debuginfod_set_progressfn"),
		.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo"),
	};
	servers->client = servers->library.begin();
	if (!servers->client)
		return fail("cannot start the debuginfod client");
	servers->library.set_progressfn(servers->client, on_progress);
	return 0;
}

int debuginfod_fetch(struct debuginfod *servers, const char *build_id, int *fd)
{
	*fd = -1;
	if (!servers)
		return 0;
	if (!servers->client && start_client(servers))
		return -1;
	fetching = servers;
	servers->was_abandoned = false;
	servers->progress_ns = monotonic_ns();

	int result = servers->library.find_debuginfo(servers->client, build_id, 0, NULL);

	if (result >= 0) {
		*fd = result;
		return 0;
	}
	servers->has_stalled |= result == -ETIME;
	if (servers->has_stalled)
		return fail("debuginfod did not answer in time; DEBUGINFOD_TIMEOUT sets the wait");
	if (servers->was_abandoned)
		return fail("its download from debuginfod was abandoned");
	errno = -result;
	return errno == ENOENT ? 0 : fail_errno("debuginfod failed; check DEBUGINFOD_URLS");
}
