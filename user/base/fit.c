#include "user/base/fit.h"

#include <locale.h>
#include <pthread.h>
#include <sys/param.h>
#include <wchar.h>

#include "user/base/text.h"

#define ELLIPSIS "…"

enum {
	DEEPEST_LIST_KEPT = 3
};

static locale_t utf8_locale;

static void load_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Our output is UTF-8 whatever the user's locale, so widths must not depend on that. */
static int character_width(uint32_t code_point)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (code_point < 0x80)
		return 1;
	pthread_once(&once, load_locale);

	locale_t previous = uselocale(utf8_locale);
	int width = wcwidth((wchar_t)code_point);

	uselocale(previous);
	return width < 0 ? 1 : width;
}

/* Steps over valid text while it fits in `limit` columns, and returns the columns passed. */
static int advance(const byte_vec *text, size_t *at, int limit)
{
	int width = 0;

	while (*at < text->count) {
		uint32_t code_point = 0;
		size_t length = utf8_decode(text->items + *at, text->count - *at, &code_point);
		int next = character_width(code_point);

		if (next > limit - width)
			break;
		width += next;
		*at += length;
	}
	return width;
}

static int width_of(const byte_vec *text)
{
	return advance(text, &(size_t){ 0 }, INT_MAX);
}

int text_width(const char *text)
{
	AUTO_BUFFER byte_vec safe = { 0 };

	put_escaped(&safe, TEXT_PLAIN, text);
	return width_of(&safe);
}

/* The length of the "operator<<" or "->" at `text`, whose brackets open and close nothing. */
static size_t operator_length(const char *text)
{
	static const char word[] = "operator";

	if (!strncmp(text, word, strlen(word)))
		return strlen(word) + strspn(text + strlen(word), "<=>-");
	return strncmp(text, "->", 2) ? 0 : 2;
}

/*
 * Replaces what is nested in more than `kept` pairs of brackets by an ellipsis. A pair that
 * begins the name, as in "<Vec<T> as Drop>::drop", is the subject and does not count.
 */
static void elide_lists(const char *name, int kept, byte_vec *out)
{
	int depth = *name == '<' || *name == '(' ? -1 : 0;
	size_t opened_at = 0;

	out->count = 0;
	for (size_t at = 0, length = 0; name[at]; at += length) {
		size_t inert = operator_length(name + at);

		length = MAX(inert, 1);
		if (!inert && strchr(">)", name[at]) && depth > 0 && depth-- == kept + 1 &&
		    at > opened_at + 1)
			put_string(out, ELLIPSIS);
		if (depth <= kept)
			put_bytes(out, name + at, length);
		if (!inert && strchr("<(", name[at]) && ++depth == kept + 1)
			opened_at = at;
	}
	if (depth > kept)
		put_string(out, ELLIPSIS);
}

int put_fitted(byte_vec *out, const char *text, enum text_role role, int width)
{
	AUTO_BUFFER byte_vec safe = { 0 };

	if (width < 1)
		return 0;
	put_escaped(&safe, TEXT_PLAIN, text);
	if (role == ROLE_FUNCTION && width_of(&safe) > width) {
		AUTO_FREE char *whole = xstrdup(buffer_string(&safe));

		for (int kept = DEEPEST_LIST_KEPT; kept >= 0 && width_of(&safe) > width; kept--)
			elide_lists(whole, kept, &safe);
	}

	int needed = width_of(&safe);

	if (needed <= width) {
		put_bytes(out, safe.items, safe.count);
		return needed;
	}

	int head_room = role == ROLE_PROSE ? width - 1 : role == ROLE_PATH ? 0 : (width - 1) / 3;
	size_t at = 0;
	int head = advance(&safe, &at, head_room);

	put_bytes(out, safe.items, at);
	put_string(out, ELLIPSIS);
	if (role == ROLE_PROSE)
		return head + 1;

	int tail = needed - head;

	tail -= advance(&safe, &at, head + 1 + tail - width);
	if (head + 1 + tail > width)
		tail -= advance(&safe, &at, 2);
	put_bytes(out, safe.items + at, safe.count - at);
	return head + 1 + tail;
}
