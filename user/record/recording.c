#include "user/record/recording.h"

#include <malloc.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "user/base/clock.h"
#include "user/capture/requirements.h"
#include "user/record/namer.h"

/* Each wake-up costs tens of microseconds, which at a low rate is most of the profiler's time. */
#define FLUSH_INTERVAL_NS (850 * NS_PER_MS)
#define TIDY_INTERVAL_NS (2 * NS_PER_SECOND)

enum {
	EXIT_PATIENCE_MS = 500, /* For a command that may have had the same signal. */
	DRAINING_NICENESS = -10,
	MMAP_THRESHOLD = 128 << 10,
};

/* How --max-memory is shared out, in sixteenths. They are seldom all full, and the total is
 * checked. */
enum {
	NAMES_SHARE = 7,
	RINGS_SHARE = 3,
	TABLES_SHARE = 3,
	CATALOG_SHARE = 1,
	OUTBOX_SHARE = 2,
	BACKLOG_SHARE = 1,
};

struct session {
	struct recording *recording;
	struct outbox outbox;
	struct capture *capture;
	struct namer *namer;
	struct memory_limit memory;
	uint64_t started_ns;
	int niceness; /* As the user set it. */
	bool awaits_perf_map;
};

static size_t share(const struct recording *recording, unsigned int sixteenths)
{
	return recording->options.max_memory / 16 * sixteenths;
}

/* After the command has been forked, which must inherit none of this. */
static void tune_process(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	/* A fixed threshold makes large buffers go back to the system as they are freed. */
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
}

int recording_open(struct recording *recording, const struct recording_options *options)
{
	struct recording_options *own = &recording->options;

	*recording =
		(struct recording){ .options = *options, .target.cgroup_fd = -1, .signals.fd = -1 };
	pthread_mutex_init(&recording->sampler_lock, NULL);
	if (!own->frequency)
		own->frequency = own->target.command || own->off_cpu ? DEFAULT_COMMAND_FREQUENCY
								     : DEFAULT_FREQUENCY;
	if (!own->max_depth)
		own->max_depth = DEFAULT_MAX_DEPTH;
	if (!own->max_memory)
		own->max_memory = DEFAULT_MAX_MEMORY;
	if (require_kernel() || require_privileges() || require_btf() || require_own_procfs() ||
	    require_frequency(own->frequency) || target_open(&recording->target, &own->target))
		return -1;
	tune_process();
	return signals_open(&recording->signals, own->target.command);
}

void recording_close(struct recording *recording)
{
	signals_close(&recording->signals);
	target_close(&recording->target);
	findings_deinit(&recording->findings);
}

static void expose_sampler(struct recording *recording, const struct sampler *sampler)
{
	pthread_mutex_lock(&recording->sampler_lock);
	recording->sampler = sampler;
	pthread_mutex_unlock(&recording->sampler_lock);
}

void recording_set_paused(struct recording *recording, bool is_paused)
{
	pthread_mutex_lock(&recording->sampler_lock);
	if (recording->sampler)
		sampler_set_paused(recording->sampler, is_paused);
	pthread_mutex_unlock(&recording->sampler_lock);
}

static int start_capture(struct session *session)
{
	const struct recording *recording = session->recording;
	const struct target *target = &recording->target;
	struct capture_options options = {
		.target = target->kind,
		.pids = target->pids.items,
		.pid_count = target->pids.count,
		.pids_await_exec = target->launch.pid,
		.command = target->launch.pid ? target->launch.name : NULL,
		.cgroup_fd = target->cgroup_fd,
		.frequency = recording->options.frequency,
		.max_depth = recording->options.max_depth,
		.interpreter_frames = recording->options.interpreter_frames,
		.off_cpu = recording->options.off_cpu,
		.kernel_frames = !recording->options.no_kernel,
		.ring_budget = share(recording, RINGS_SHARE),
		.backlog_budget = share(recording, BACKLOG_SHARE),
		.table_budget = share(recording, TABLES_SHARE),
	};

	/* The files of a short-lived process must be opened while it is still there. */
	session->niceness = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, MIN(session->niceness, DRAINING_NICENESS));
	session->capture = capture_start(&options, &session->outbox);
	session->started_ns = monotonic_ns();
	return session->capture ? 0 : -1;
}

static int start_naming(struct session *session, struct catalog *catalog, struct sink *sink)
{
	struct recording *recording = session->recording;
	const struct target *target = &recording->target;
	bool off_cpu = recording->options.off_cpu;
	struct utsname host;

	uname(&host);

	struct stream_info info = {
		.kind = off_cpu ? PROFILE_OFF_CPU : PROFILE_CPU,
		.period_ns = off_cpu ? 0 : NS_PER_SECOND / recording->options.frequency,
		.start_ns = capture_start_ns(session->capture),
		.pid = target->pids.count == 1 ? target->pids.items[0] : 0,
		.host = host.nodename,
		.arguments = target->arguments.items,
	};
	struct namer_options options = {
		.outbox = &session->outbox,
		.sampler = capture_sampler(session->capture),
		.catalog = catalog,
		.sink = sink,
		.findings = &recording->findings,
		.debug_dirs = recording->options.debug_dirs,
		.shows_interpreter = recording->options.interpreter_frames,
		.names_budget = share(recording, NAMES_SHARE),
		.catalog_budget = share(recording, CATALOG_SHARE),
		.memory = &session->memory,
		.niceness = session->niceness,
		.should_hurry = &user_is_impatient,
	};

	session->memory.in_kernel = capture_kernel_memory(session->capture);
	expose_sampler(recording, options.sampler);
	if (sink_begin(sink, &info) || sink_flush(sink))
		return -1;
	session->namer = namer_start(&options);
	return session->namer ? 0 : -1;
}

/* False if the recording is over. */
static bool wait_until(struct session *session, uint64_t deadline_ns)
{
	struct recording *recording = session->recording;
	struct target *target = &recording->target;
	struct pollfd watched[] = {
		{ .fd = capture_await(session->capture), .events = POLLIN },
		{ .fd = recording->signals.fd, .events = POLLIN },
		{ .fd = target->exit_fds.count ? *vec_last(&target->exit_fds) : -1,
		  .events = POLLIN },
	};
	uint64_t now_ns = monotonic_ns();

	poll(watched, ARRAY_SIZE(watched),
	     deadline_ns > now_ns ? (int)howmany(deadline_ns - now_ns, NS_PER_MS) : 0);
	return !(watched[1].revents && signals_take(&recording->signals)) &&
	       !(watched[2].revents && target_has_exited(target, 0)) &&
	       !namer_has_failed(session->namer);
}

static void drain_until_over(struct session *session)
{
	const struct recording_options *options = &session->recording->options;
	uint64_t end_ns =
		options->duration_ns ? session->started_ns + options->duration_ns : UINT64_MAX;
	uint64_t flush_ns = session->started_ns + FLUSH_INTERVAL_NS;
	uint64_t naming_ns = 0;
	uint64_t tidy_ns = session->started_ns + TIDY_INTERVAL_NS;
	uint64_t wake_ns = 0;

	while (wait_until(session, MIN(wake_ns, end_ns)) && monotonic_ns() < end_ns) {
		uint64_t patience_ns = capture_drain(session->capture);
		uint64_t now_ns = monotonic_ns();
		uint64_t due_ns = now_ns + patience_ns;
		bool is_flush_due = now_ns >= flush_ns;

		if (now_ns >= tidy_ns) {
			capture_tidy(session->capture);
			session->memory.in_kernel = capture_kernel_memory(session->capture);
			tidy_ns = now_ns + TIDY_INTERVAL_NS;
		}
		if (is_flush_due)
			flush_ns = now_ns + FLUSH_INTERVAL_NS;
		if (is_flush_due && options->shows_progress)
			findings_show_progress(&session->recording->findings,
					       now_ns - session->started_ns);
		is_flush_due &= now_ns >= naming_ns || options->shows_progress;
		if (is_flush_due)
			naming_ns = now_ns + options->slack_ns;
		outbox_deliver(&session->outbox, is_flush_due && !session->awaits_perf_map);
		wake_ns = MIN(due_ns, flush_ns);
	}
	if (options->shows_progress)
		fputs("\r\033[K", stderr);
}

static void collect_command(struct recording *recording)
{
	struct launch *launch = &recording->target.launch;
	const struct signals *signals = &recording->signals;

	/* After Ctrl-C the command may take its time to end, as it could without us. */
	while (!target_has_exited(&recording->target, signals->has_come ? EXIT_PATIENCE_MS : 0) &&
	       signals->came_from_terminal && !user_is_impatient)
		continue;
	recording->command_status = launch_status(launch);
	if (recording->command_status >= 0)
		return;
	recording->command_status = 0;
	findings_add_note(&recording->findings, "%s is still running, as process %d", launch->name,
			  launch->pid);
}

static int record(struct session *session, struct catalog *catalog, struct sink *sink)
{
	struct recording *recording = session->recording;
	struct launch *launch = &recording->target.launch;

	/* A command that cannot run must not cost an earlier recording its file. */
	if (launch->pid && (recording->command_status = launch_release(launch)))
		return 0;
	if (recording->target.has_earlier_children)
		findings_add_note(
			&recording->findings,
			"children that were already running are not covered; list them after -p, or use --cgroup");
	if (start_naming(session, catalog, sink))
		return -1;
	recording->has_run = true;
	drain_until_over(session);
	int stopped = capture_stop(session->capture);

	recording->length_ns = monotonic_ns() - session->started_ns;
	outbox_close(&session->outbox);
	signals_let_through(&recording->signals);
	if (namer_finish(session->namer) || sink_end(sink) || stopped)
		return -1;
	if (launch->pid)
		collect_command(recording);
	return 0;
}

/* Such a JVM names its code only as it exits, so its samples are held back while there is room. */
static bool writes_perf_map_at_exit(char *const *command)
{
	for (; command && *command; command++)
		if (strstr(*command, "-XX:+DumpPerfMapAtExit"))
			return true;
	return false;
}

int recording_run(struct recording *recording, struct catalog *catalog, struct sink *sink)
{
	struct session session = { .recording = recording };

	outbox_init(&session.outbox, share(recording, OUTBOX_SHARE));
	session.awaits_perf_map = writes_perf_map_at_exit(recording->options.target.command);
	if (session.awaits_perf_map)
		session.outbox.waking_size = session.outbox.limit / 2;
	memory_limit_init(&session.memory, recording->options.max_memory);

	int result = start_capture(&session) ? -1 : record(&session, catalog, sink);

	expose_sampler(recording, NULL);
	capture_destroy(session.capture);
	memory_limit_deinit(&session.memory);
	outbox_deinit(&session.outbox);
	return result;
}
