#include "user/cli/help.h"

enum {
	HELP_COLUMN = 28,
	LINE_WIDTH = 80,
};

void help_print_overview(FILE *out, const struct command *const *commands)
{
	fputs("A sampling profiler for Linux: whole, named stacks of programs as they are.\n\n"
	      "Usage: stackprof-bpf [record] TARGET [-F HZ] [-d DURATION] [-o FILE] [OPTION...]\n"
	      "       stackprof-bpf COMMAND [ARG...]\n\n"
	      "TARGET is -p PID[,PID...], -a, --cgroup PATH or -- COMMAND [ARG...].\n\n"
	      "Commands:\n",
	      out);
	for (; *commands; commands++)
		fprintf(out, "  %-9s %s\n", (*commands)->name, (*commands)->summary);
	fputs("\nExamples:\n"
	      "  sudo stackprof-bpf -p 1234 -d 10 -o x.html   a flame graph of ten seconds\n"
	      "  sudo stackprof-bpf -- make -j8               a command, from start to end\n"
	      "  sudo stackprof-bpf top -a                    what the machine is doing now\n"
	      "  stackprof-bpf report x.eventlog              the hottest functions\n\n"
	      "For a command's options: stackprof-bpf COMMAND --help. For the version: --version.\n",
	      out);
}

static void print_wrapped(FILE *out, int column, const char *text)
{
	if (column >= HELP_COLUMN - 1) {
		fputc('\n', out);
		column = 0;
	}
	while (*text) {
		int length = (int)strcspn(text, " ");

		if (column > HELP_COLUMN && column + 1 + length > LINE_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1,
				  "", length, text);
		text += length + strspn(text + length, " ");
	}
	fputc('\n', out);
}

static void print_option(FILE *out, const struct option_spec *spec)
{
	int column = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");

	column += fprintf(out, "--%s", spec->name);
	if (spec->value)
		column += fprintf(out, " %s", spec->value);
	print_wrapped(out, column, spec->help);
}

void help_print_command(FILE *out, const struct command *command, const struct option_group *groups)
{
	fprintf(out, "Usage: stackprof-bpf %s %s\n\n%s\n", command->name, command->usage,
		command->details ? command->details : command->summary);
	for (const struct option_group *group = groups; group->options; group++) {
		if (group->title)
			fprintf(out, "\n%s:\n", group->title);
		for (const struct option_spec *spec = group->options; spec->name; spec++)
			if (options_find(groups, spec->name) == spec)
				print_option(out, spec);
	}
	if (command->examples)
		fprintf(out, "\nExamples:\n%s", command->examples);
}
