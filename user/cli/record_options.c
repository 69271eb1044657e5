#include "user/cli/record_options.h"

#include <sys/stat.h>

enum {
	HIGHEST_FREQUENCY = 100000 /* The kernel's timer goes no faster. */
};

static int parse_frequency(const char *text, void *field)
{
	return parse_number(text, 1, HIGHEST_FREQUENCY, field);
}

static int parse_depth(const char *text, void *field)
{
	return parse_number(text, 1, DEEPEST_STACK, field);
}

static int parse_memory(const char *text, void *field)
{
	if (parse_size(text, field))
		return -1;
	return *(uint64_t *)field < SMALLEST_MAX_MEMORY
		       ? fail("'%s' is too little; give 32M or more", text)
		       : 0;
}

static int parse_debug_dir(const char *text, void *field)
{
	struct record_request *request = field;
	struct stat status;

	if (stat(text, &status) || !S_ISDIR(status.st_mode))
		return fail("'%s' is not a directory", text);
	vec_push(&request->debug_dirs, text);
	return 0;
}

#define OPTION(field) offsetof(struct record_request, options.field)

const struct option_spec target_options[] = {
	{ "pid", 'p', "PID,...", parse_pids, offsetof(struct record_request, pids),
	  "these processes: all their threads, and the children that they fork from now on" },
	{ "all", 'a', NULL, parse_flag, OPTION(target.all), "every process in this PID namespace" },
	{ "cgroup", 'G', "PATH", parse_text, OPTION(target.cgroup),
	  "every process in this cgroup and below it" },
	{ 0 },
};

const struct option_spec sampling_options[] = {
	{ "freq", 'F', "HZ", parse_frequency, OPTION(frequency),
	  "samples a second on each CPU (default: 99, or 999 for a command)" },
	{ "duration", 'd', "DURATION", parse_duration, OPTION(duration_ns),
	  "stop after 30, 2.5, 500ms or 5m (default: at Ctrl-C or the target's exit)" },
	{ "off-cpu", 0, NULL, parse_flag, OPTION(off_cpu),
	  "record where threads wait, and for how long; -F then bounds the waits kept (default: 999)" },
	{ "max-depth", 0, "FRAMES", parse_depth, OPTION(max_depth),
	  "cut deeper stacks (default: 4096; at most 65536)" },
	{ "interpreter-frames", 0, NULL, parse_flag, OPTION(interpreter_frames),
	  "keep the native frames in which Python evaluates and calls its functions" },
	{ "max-memory", 0, "SIZE", parse_memory, OPTION(max_memory),
	  "drop and reload tables and names to stay under this (default: 256M)" },
	{ 0 },
};

const struct option_spec symbol_options[] = {
	{ "debug-dir", 0, "DIR", parse_debug_dir, 0,
	  "look here first for separate debug files; may be repeated" },
	{ 0 },
};

void record_request_deinit(struct record_request *request)
{
	vec_free(&request->pids);
	vec_free(&request->debug_dirs);
}

int record_request_complete(struct record_request *request, char *const *command)
{
	struct target_request *target = &request->options.target;

	vec_push(&request->debug_dirs, NULL);
	request->options.debug_dirs = request->debug_dirs.items;
	target->pids = request->pids.items;
	target->pid_count = request->pids.count;
	target->command = command && *command ? command : NULL;
	return !!target->pid_count + target->all + !!target->cgroup + !!target->command;
}
