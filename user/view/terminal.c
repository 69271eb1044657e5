#include "user/view/terminal.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
	USUAL_WIDTH = 80,
	NARROWEST_WIDTH = 40,
};

struct terminal terminal_of(FILE *out)
{
	struct terminal terminal = { .out = out, .width = UNLIMITED_WIDTH };
	const char *columns = getenv("COLUMNS");
	const char *no_colour = getenv("NO_COLOR");
	const char *type = getenv("TERM");
	long asked = columns ? strtol(columns, NULL, 10) : 0;
	struct winsize size;

	if (!ioctl(fileno(out), TIOCGWINSZ, &size)) {
		terminal.width = size.ws_col ? size.ws_col : USUAL_WIDTH;
		terminal.has_colour =
			!(no_colour && *no_colour) && !(type && !strcmp(type, "dumb"));
	}
	if (asked > 0)
		terminal.width = (int)MIN(asked, UNLIMITED_WIDTH);
	terminal.width = MAX(terminal.width, NARROWEST_WIDTH);
	return terminal;
}

enum style style_of_share(double percent)
{
	return percent >= 10 ? STYLE_RED : percent >= 2 ? STYLE_YELLOW : STYLE_NONE;
}

void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
{
	static const int codes[] = {
		[STYLE_BOLD] = 1,    [STYLE_FAINT] = 2, [STYLE_RED] = 31,
		[STYLE_YELLOW] = 33, [STYLE_BLUE] = 34,
	};
	bool is_styled = terminal->has_colour && style != STYLE_NONE;
	va_list args;

	if (is_styled)
		fprintf(terminal->out, "\033[%dm", codes[style]);
	va_start(args, format);
	vfprintf(terminal->out, format, args);
	va_end(args);
	if (is_styled)
		fputs("\033[m", terminal->out);
}

int terminal_print_fitted(const struct terminal *terminal, enum style style, const char *text,
			  enum text_role role, int width)
{
	AUTO_BUFFER byte_vec fitted = { 0 };
	int used = put_fitted(&fitted, text, role, width);

	terminal_print(terminal, style, "%s", buffer_string(&fitted));
	return used;
}
