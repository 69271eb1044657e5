#include "user/capture/python_source.h"

#include <ctype.h>

#include "user/base/buffer.h"
#include "user/base/text.h"

enum {
	DEEPEST_INDENT = 100, /* Python's own limit. */
	LONGEST_NAME = 255,
};

struct scope {
	size_t indent;
	struct cursor name; /* Empty unless the statement is a definition. */
	bool is_function;
};

struct scanner {
	struct cursor rest;
	uint32_t line;
};

static bool skip(struct cursor *text, const char *word)
{
	bool is_there = cursor_left(text) >= strlen(word) && !memcmp(text->at, word, strlen(word));

	if (is_there)
		cursor_take(text, strlen(word));
	return is_there;
}

static size_t skip_blanks(struct cursor *text)
{
	size_t count = 0;

	while (skip(text, " ") || skip(text, "\t") || skip(text, "\r"))
		count++;
	return count;
}

/* A form feed starts the count again. */
static size_t skip_indent(struct cursor *text)
{
	size_t indent = skip_blanks(text);

	while (skip(text, "\f"))
		indent = skip_blanks(text);
	return indent;
}

static uint8_t next(struct scanner *scanner)
{
	uint8_t byte = cursor_u8(&scanner->rest);

	scanner->line += byte == '\n';
	return byte;
}

static void skip_string(struct scanner *scanner, char quote)
{
	char end[] = { quote, quote, quote, 0 };

	if (!skip(&scanner->rest, end + 1))
		end[1] = 0;
	while (cursor_left(&scanner->rest) && !skip(&scanner->rest, end))
		if (next(scanner) == '\\')
			next(scanner);
}

/* Brackets, strings and backslashes carry a statement over the ends of lines. */
static void skip_statement(struct scanner *scanner)
{
	for (long depth = 0; cursor_left(&scanner->rest);) {
		uint8_t byte = next(scanner);

		if (byte == '\n' && depth <= 0)
			return;
		if (byte == '"' || byte == '\'') {
			skip_string(scanner, (char)byte);
		} else if (byte == '\\') {
			skip(&scanner->rest, "\r");
			next(scanner);
		} else if (byte == '#') {
			while (cursor_left(&scanner->rest) && *scanner->rest.at != '\n')
				next(scanner);
		}
		depth += byte == '(' || byte == '[' || byte == '{';
		depth -= byte == ')' || byte == ']' || byte == '}';
	}
}

static bool skip_keyword(struct cursor *text, const char *keyword)
{
	struct cursor rest = *text;
	bool is_there = skip(&rest, keyword) && skip_blanks(&rest);

	if (is_there)
		*text = rest;
	return is_there;
}

static struct scope read_heading(struct cursor text, size_t indent)
{
	struct scope scope = { .indent = indent };
	size_t length = 0;

	skip_keyword(&text, "async");
	scope.is_function = skip_keyword(&text, "def");
	if (!scope.is_function && !skip_keyword(&text, "class"))
		return scope;
	while (length < cursor_left(&text) && length < LONGEST_NAME &&
	       (isalnum(text.at[length]) || text.at[length] == '_' || text.at[length] >= 0x80))
		length++;
	scope.name = cursor_split(&text, length);
	return scope;
}

static char *join(const struct scope *scopes, size_t count, const char *name)
{
	byte_vec text = { 0 };

	for (size_t i = 0; i < count; i++) {
		put_bytes(&text, scopes[i].name.at, cursor_left(&scopes[i].name));
		put_string(&text, scopes[i].is_function ? ".<locals>." : ".");
	}
	put_bytes(&text, name, strlen(name) + 1);
	return (char *)text.items;
}

char *python_qualified_name(struct cursor source, const char *name, uint32_t first_line)
{
	struct scanner scanner = { source, 1 };
	struct scope scopes[DEEPEST_INDENT];
	bool is_decorated = false;
	size_t count = 0;

	skip(&scanner.rest, BYTE_ORDER_MARK);
	for (; cursor_left(&scanner.rest); skip_statement(&scanner)) {
		size_t indent = skip_indent(&scanner.rest);
		struct cursor text = scanner.rest;

		if (skip(&text, "#") || skip(&text, "\n"))
			continue;
		while (count && scopes[count - 1].indent >= indent)
			count--;

		struct scope scope = read_heading(text, indent);

		if (scanner.line < first_line) {
			if (cursor_left(&scope.name) && count < DEEPEST_INDENT)
				scopes[count++] = scope;
			continue;
		}
		if (scanner.line > first_line && !is_decorated)
			return NULL;
		is_decorated = skip(&text, "@");
		if (!is_decorated)
			return *name && skip(&scope.name, name) && !cursor_left(&scope.name)
				       ? join(scopes, count, name)
				       : NULL;
	}
	return NULL;
}
