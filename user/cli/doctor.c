#include "user/cli/record_options.h"
#include "user/record/checkup.h"

static const struct option_spec doctor_options[] = {
	{ "pid", 'p', "PID,...", parse_pids, offsetof(struct record_request, pids),
	  "also list these processes' files, with where their unwind data and names come from" },
	{ 0 },
};

static int doctor(int argc, char **argv)
{
	CLEANUP(record_request_deinit) struct record_request request = { 0 };
	const struct option_group groups[] = {
		{ "Options", doctor_options, &request },
		{ NULL, symbol_options, &request },
		{ 0 },
	};
	struct operands operands = options_parse(&doctor_command, groups, argc, argv);

	if (operands.count)
		return usage_error(&doctor_command, "unexpected '%s'; give a process as -p PID",
				   operands.words[0]);
	record_request_complete(&request, NULL);

	bool is_fit = check_machine(stdout);

	vec_for_each(pid, &request.pids)
		if (check_process(stdout, *pid, request.options.debug_dirs))
			return -1;
	return is_fit ? 0 : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "can this machine be profiled, and if not, what to do",
	.usage = "[-p PID] [OPTION...]",
	.details = "Checks the kernel, privileges and limits, and fails if sampling cannot work.",
	.examples = "  sudo stackprof-bpf doctor\n"
		    "  sudo stackprof-bpf doctor -p 1234\n",
	.run = doctor,
};
