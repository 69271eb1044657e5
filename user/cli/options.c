#include "user/cli/options.h"

#include <getopt.h>
#include <stdarg.h>

#include "user/base/buffer.h"
#include "user/cli/help.h"

enum {
	OPERAND = 1,
	FIRST_LONG_CODE = 256,
};

struct binding {
	int code;
	const struct option_spec *spec;
	void *field;
};

struct parser {
	const struct command *command;
	const struct option_group *groups;
	VEC(struct binding) bindings;
	VEC(struct option) long_options;
	byte_vec letters;
};

int usage_error(const struct command *command, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	tell_user("%s; see stackprof-bpf %s --help", text, command->name);
	return EXIT_USAGE;
}

const struct option_spec *options_find(const struct option_group *groups, const char *name)
{
	for (; groups->options; groups++)
		for (const struct option_spec *spec = groups->options; spec->name; spec++)
			if (!strcmp(spec->name, name))
				return spec;
	return NULL;
}

static void bind_option(struct parser *parser, const struct option_spec *spec, void *values)
{
	int code = spec->letter ? spec->letter : FIRST_LONG_CODE + (int)parser->bindings.count;

	if (options_find(parser->groups, spec->name) != spec)
		return;
	vec_push(&parser->bindings, (struct binding){ code, spec, (char *)values + spec->offset });
	vec_push(&parser->long_options,
		 (struct option){ spec->name, spec->value ? required_argument : no_argument, NULL,
				  code });
	if (spec->letter)
		put_format(&parser->letters, "%c%s", spec->letter, spec->value ? ":" : "");
}

static const struct binding *find_binding(const struct parser *parser, int code)
{
	vec_for_each(binding, &parser->bindings)
		if (binding->code == code)
			return binding;
	return NULL;
}

/* Returns 0, or EXIT_USAGE after saying why. `word` is the argument that getopt last finished. */
static int take_option(const struct parser *parser, int code, const char *word)
{
	bool is_mistake = code == '?' || code == ':';
	const struct binding *binding = find_binding(parser, is_mistake ? optopt : code);

	if (!binding && optopt)
		return usage_error(parser->command, "unknown option -%c", optopt);
	if (!binding)
		return usage_error(parser->command, "unknown or ambiguous option %.*s",
				   (int)strcspn(word, "="), word);

	const struct option_spec *spec = binding->spec;

	if (code == ':')
		return usage_error(parser->command, "%s needs a value, %s", word, spec->value);
	if (code == '?')
		return usage_error(parser->command, "--%s takes no value", spec->name);
	if (!spec->parse(optarg, binding->field))
		return 0;
	if (spec->letter)
		return usage_error(parser->command, "-%c/--%s: %s", spec->letter, spec->name,
				   error_message());
	return usage_error(parser->command, "--%s: %s", spec->name, error_message());
}

struct operands options_parse(const struct command *command, const struct option_group *groups,
			      int argc, char **argv)
{
	struct parser parser = { .command = command, .groups = groups };
	struct operands operands = { .words = argv + 1 };
	int finished = 1;

	/* '-' hands operands over in their order, and ':' tells a missing value from the rest. */
	put_string(&parser.letters, "-:h");
	for (const struct option_group *group = groups; group->options; group++)
		for (const struct option_spec *spec = group->options; spec->name; spec++)
			bind_option(&parser, spec, group->values);
	vec_push(&parser.long_options, (struct option){ "help", no_argument, NULL, 'h' });
	vec_push(&parser.long_options, (struct option){ 0 });

	optind = 0;
	for (int code; (code = getopt_long(argc, argv, buffer_string(&parser.letters),
					   parser.long_options.items, NULL)) != -1;
	     finished = optind) {
		if (code == 'h') {
			help_print_command(stdout, command, groups);
			exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
		}
		if (code == OPERAND)
			operands.words[operands.count++] = optarg;
		else if (take_option(&parser, code, argv[optind - 1]))
			exit(EXIT_USAGE);
	}
	if (optind > finished)
		operands.command = operands.words + operands.count;
	while (optind < argc)
		operands.words[operands.count++] = argv[optind++];
	operands.words[operands.count] = NULL;

	vec_free(&parser.bindings);
	vec_free(&parser.long_options);
	vec_free(&parser.letters);
	return operands;
}
