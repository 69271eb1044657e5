#include "user/otlp/pairs.h"

#include <ctype.h>

#include "user/base/text.h"

void pairs_free(pair_list *pairs)
{
	vec_for_each(pair, pairs) {
		free(pair->name);
		free(pair->value);
	}
	vec_free(pairs);
}

static struct pair *find(const pair_list *pairs, const char *name)
{
	vec_for_each(pair, pairs)
		if (!strcmp(pair->name, name))
			return pair;
	return NULL;
}

void pairs_set(pair_list *pairs, const char *name, const char *value)
{
	struct pair *pair = find(pairs, name);

	if (pair) {
		free(pair->value);
		pair->value = xstrdup(value);
	} else {
		vec_push(pairs, (struct pair){ xstrdup(name), xstrdup(value) });
	}
}

const char *pairs_get(const pair_list *pairs, const char *name)
{
	const struct pair *pair = find(pairs, name);

	return pair ? pair->value : NULL;
}

char *trimmed_copy(const char *text, size_t length)
{
	for (; length && isspace((unsigned char)*text); length--)
		text++;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;

	/* An env file for Docker, unlike a shell, passes quotes on. */
	size_t quotes = length >= 2 && (*text == '"' || *text == '\'') &&
			memchr(text + 1, *text, length - 1) == text + length - 1;

	return xstrndup(text + quotes, length - 2 * quotes);
}

char *environment_value(const char *name)
{
	const char *text = getenv(name);
	AUTO_FREE char *value = text ? trimmed_copy(text, strlen(text)) : NULL;

	return value && *value ? take_pointer(value) : NULL;
}

static int parse_pair(pair_list *pairs, const char *item, size_t position)
{
	const char *equals = strchr(item, '=');

	if (!equals || equals == item)
		return fail("item %zu is not NAME=VALUE; items are parted by commas, so write a "
			    "comma within a value as %%2C",
			    position);

	AUTO_FREE char *name = trimmed_copy(item, (size_t)(equals - item));
	AUTO_FREE char *raw = trimmed_copy(equals + 1, strlen(equals + 1));
	AUTO_BUFFER byte_vec value = { 0 };

	put_percent_decoded(&value, cursor_over(raw, strlen(raw)));
	if (!*name || strlen(buffer_string(&value)) != value.count)
		return fail("item %zu has an empty name, or %%00 in its value", position);
	pairs_set(pairs, name, buffer_string(&value));
	return 0;
}

int pairs_parse(pair_list *pairs, const char *text)
{
	for (size_t position = 1; *text; position++) {
		size_t length = strcspn(text, ",");
		AUTO_FREE char *item = trimmed_copy(text, length);

		if (*item && parse_pair(pairs, item, position))
			return -1;
		text += length + !!text[length];
	}
	return 0;
}
