#pragma once

struct command {
	const char *name;
	const char *summary;
	const char *usage;    /* What follows the name. */
	const char *details;  /* Printed before the options, if there is any. */
	const char *examples; /* Printed after them. */
	/* Returns the exit status, or -1 after fail(). argv[0] is not an argument. */
	int (*run)(int argc, char **argv);
};

extern const struct command record_command;
extern const struct command top_command;
extern const struct command report_command;
extern const struct command convert_command;
extern const struct command diff_command;
extern const struct command export_command;
extern const struct command doctor_command;
