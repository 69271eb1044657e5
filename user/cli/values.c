#include "user/cli/values.h"

#include <stdbool.h>
#include <strings.h>

#include "user/base/buffer.h"
#include "user/base/clock.h"

#define DIGITS "0123456789"

struct unit {
	const char *suffixes; /* Parted by spaces. The first unit also serves a bare number. */
	uint64_t scale;
};

int parse_flag(const char *text, void *field)
{
	*(bool *)field = true;
	return 0;
}

int parse_text(const char *text, void *field)
{
	*(const char **)field = text;
	return *text ? 0 : fail("the value is empty");
}

int parse_number(const char *text, uint32_t least, uint32_t most, uint32_t *ret)
{
	unsigned long long value = strtoull(text, NULL, 10);

	if (!*text || text[strspn(text, DIGITS)] || value < least || value > most)
		return fail("'%s' is not a whole number from %u to %u", text, least, most);
	*ret = (uint32_t)value;
	return 0;
}

int parse_count(const char *text, void *field)
{
	return parse_number(text, 1, INT32_MAX, field);
}

static bool is_listed(const char *list, const char *word)
{
	for (size_t length; (length = strcspn(list, " ")); list += length + !!list[length])
		if (length == strlen(word) && !strncasecmp(list, word, length))
			return true;
	return false;
}

static bool parse_quantity(const char *text, const struct unit *units, uint64_t *ret)
{
	size_t length = strspn(text, DIGITS ".");
	AUTO_FREE char *number = xstrndup(text, length);
	char *end = NULL;
	long double value = strtold(number, &end);

	while (text[length] && units->suffixes && !is_listed(units->suffixes, text + length))
		units++;
	value = value * units->scale + 0.5L;
	if (end == number || *end || !units->suffixes || value >= INT64_MAX)
		return false;
	*ret = (uint64_t)value;
	return true;
}

int parse_time_span(const char *text, uint64_t *ret)
{
	static const struct unit units[] = {
		{ "s sec", NS_PER_SECOND },
		{ "ns", 1 },
		{ "us", 1000 },
		{ "ms", NS_PER_MS },
		{ "m min", 60 * NS_PER_SECOND },
		{ "h", 3600 * NS_PER_SECOND },
		{ "d", 86400 * NS_PER_SECOND },
		{ 0 },
	};

	if (!parse_quantity(text, units, ret))
		return fail("'%s' is not a duration such as 30, 2.5, 500ms, 30s, 5m or 1h", text);
	return 0;
}

int parse_duration(const char *text, void *field)
{
	if (parse_time_span(text, field))
		return -1;
	return *(uint64_t *)field ? 0 : fail("the duration must be more than zero");
}

int parse_size(const char *text, void *field)
{
	static const struct unit units[] = {
		{ "B", 1 },
		{ "K KB KiB", UINT64_C(1) << 10 },
		{ "M MB MiB", UINT64_C(1) << 20 },
		{ "G GB GiB", UINT64_C(1) << 30 },
		{ "T TB TiB", UINT64_C(1) << 40 },
		{ 0 },
	};

	if (!parse_quantity(text, units, field) || !*(uint64_t *)field)
		return fail("'%s' is not a size such as 4096, 64K, 256M or 1.5G", text);
	return 0;
}

int parse_pids(const char *text, void *field)
{
	/* pidof parts its answers with spaces, and pgrep with newlines. */
	static const char separators[] = ", \n";
	AUTO_FREE char *copy = xstrdup(text);
	pid_list *pids = field;
	char *state = NULL;
	char *word = strtok_r(copy, separators, &state);

	if (!word)
		return fail("the list of ids is empty");
	for (uint32_t pid = 0; word; word = strtok_r(NULL, separators, &state)) {
		if (parse_count(word, &pid))
			return fail("'%s' is not an id; give numbers, as in 1234,1240", word);
		vec_push(pids, pid);
	}
	return 0;
}

int parse_choice(const char *text, const char *const *choices)
{
	AUTO_BUFFER byte_vec known = { 0 };

	for (int i = 0; choices[i]; i++) {
		if (!strcasecmp(text, choices[i]))
			return i;
		put_format(&known, "%s%s", i ? ", " : "", choices[i]);
	}
	return fail("'%s' is not one of %s", text, buffer_string(&known));
}
