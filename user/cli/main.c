#include <signal.h>
#include <string.h>

#include "user/base/memory.h"
#include "user/cli/command.h"
#include "user/cli/help.h"

/* The first is the default. */
static const struct command *const commands[] = {
	&record_command, &top_command,	  &report_command, &convert_command,
	&diff_command,	 &export_command, &doctor_command, NULL,
};

static const struct command *find_command(const char *name)
{
	for (const struct command *const *command = commands; *command; command++)
		if (!strcmp((*command)->name, name))
			return *command;
	return NULL;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		help_print_overview(stderr, commands);
		return EXIT_USAGE;
	}

	const char *word = argv[1];
	bool wants_help = !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");
	const struct command *command = find_command(wants_help && argc > 2 ? argv[2] : word);

	if (wants_help && command)
		return command->run(2, (char *[]){ argv[0], (char[]){ "--help" }, NULL });
	if (wants_help) {
		help_print_overview(stdout, commands);
		return 0;
	}
	if (!strcmp(word, "--version") || !strcmp(word, "-V")) {
		puts("stackprof-bpf " VERSION);
		return 0;
	}
	if (command)
		return command->run(argc - 1, argv + 1);
	if (*word == '-')
		return commands[0]->run(argc, argv);
	tell_user("'%s' is not a command; to profile a program, put -- before it, and to read a "
		  "recording, use 'report'; see stackprof-bpf --help",
		  word);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	/* A closed pipe and a file size limit are write errors like any other. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	int status = dispatch(argc, argv);

	if (status >= 0 && (fflush(stdout) || ferror(stdout)))
		status = fail_errno("cannot write standard output");
	if (status < 0)
		tell_user("%s", error_message());
	return status < 0 ? EXIT_FAILURE : status;
}
