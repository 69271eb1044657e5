#include "symbolize/ghc.h"

#include <ctype.h>
#include <elf.h>
#include <sys/param.h>

#include "symbolize/text.h"
#include "user/base/buffer.h"

enum {
	MAX_SEARCHED_BYTES = 256 << 20,
	MAX_TUPLE_SIZE = 64,
	MAX_LIBRARY_NAMES = 1 << 12,
};

static const char *search(struct cursor bytes, const char *text, size_t length)
{
	size_t size = MIN(cursor_left(&bytes), MAX_SEARCHED_BYTES);

	return size ? memmem(bytes.at, size, text, length) : NULL;
}

static bool links_haskell_libraries(const struct image *image, struct cursor strings)
{
	struct cursor entries = image_segment(image, PT_DYNAMIC).bytes;

	for (size_t i = 0; i < MAX_LIBRARY_NAMES && cursor_left(&entries); i++) {
		uint64_t tag = cursor_le64(&entries);
		struct cursor rest = cursor_from(strings, cursor_le64(&entries));
		struct cursor name = cursor_split(&rest, strlen("libHS"));

		if ((tag == DT_NEEDED || tag == DT_SONAME) &&
		    search(name, "libHS", strlen("libHS")))
			return true;
	}
	return false;
}

/* Every release of the runtime calls these. */
static bool imports_what_the_runtime_needs(struct cursor strings)
{
	static const char *const needed[] = { "getrusage", "setlocale", "madvise", "sigaction" };

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (!search(strings, needed[i], strlen(needed[i]) + 1))
			return false;
	return true;
}

/* The first line of "+RTS --info", sought in two pieces so that this program does not hold it. */
static bool holds_runtime_banner(const struct image *image)
{
	static const char key[] = "\"GHC RTS\", ";
	static const char value[] = "\"YES\"";
	struct cursor data = image_section(image, ".rodata").bytes;
	const char *found = search(data, key, strlen(key));

	if (!found)
		return false;
	cursor_take(&data, (size_t)(found - (const char *)data.at) + strlen(key));
	return search(cursor_split(&data, strlen(value)), value, strlen(value)) != NULL;
}

bool image_is_from_ghc(const struct image *image)
{
	struct cursor rest = image_span_at(image, image_dynamic_value(image, DT_STRTAB)).bytes;
	struct cursor strings = cursor_split(&rest, image_dynamic_value(image, DT_STRSZ));
	struct section_header section;

	if (!image_is_64_bit(image) || image_find_section(image, ".go.buildinfo", &section))
		return false;
	if (links_haskell_libraries(image, strings))
		return true;
	if (image_dynamic_value(image, DT_NEEDED) && !imports_what_the_runtime_needs(strings))
		return false;
	return holds_runtime_banner(image);
}

static char decode_letter(char escape, char letter)
{
	const char *letters = escape == 'z' ? "abcdeghilmnpqrstuvz" : "CLMNRZ";
	const char *meanings = escape == 'z' ? "&|^$=>#.<-!+'\\/*_%z" : ":([])Z";
	const char *found = letter ? strchr(letters, letter) : NULL;

	return (char)(found ? meanings[found - letters] : 0);
}

/* "z3bbU" is a character by its code, "Z3T" a triple and "Z3H" an unboxed one. */
static const char *decode_number(const char *text, byte_vec *out)
{
	char *end;
	unsigned long number = strtoul(text + 1, &end, text[0] == 'z' ? 16 : 10);

	if (text[0] == 'z' && *end == 'U' && number && number <= 0x10ffff) {
		put_utf8(out, number);
	} else if (text[0] == 'Z' && (*end == 'T' || *end == 'H') && number <= MAX_TUPLE_SIZE) {
		put_string(out, *end == 'H' ? "(#" : "(");
		for (unsigned long i = 1; i < number; i++)
			vec_push(out, ',');
		put_string(out, *end == 'H' ? "#)" : ")");
	} else {
		return NULL;
	}
	return end + 1;
}

/* Undoes GHC's Z-encoding of `length` characters. */
static char *z_decode(const char *text, size_t length)
{
	AUTO_FREE char *encoded = xstrndup(text, length);
	byte_vec out = { 0 };

	for (const char *c = encoded; *c;) {
		bool is_escape = *c == 'z' || *c == 'Z';
		const char *next =
			is_escape && isdigit((uint8_t)c[1]) ? decode_number(c, &out) : NULL;

		if (next) {
			c = next;
		} else if (is_escape && decode_letter(c[0], c[1])) {
			vec_push(&out, (uint8_t)decode_letter(c[0], c[1]));
			c += 2;
		} else {
			vec_push(&out, (uint8_t)*c++);
		}
	}
	vec_push(&out, 0);
	return (char *)out.items;
}

/* A unit's name may begin with a capital too, but then it has a version after a hyphen. */
static bool is_module(const char *decoded)
{
	return (isupper((uint8_t)decoded[0]) || decoded[0] == ':') && !strchr(decoded, '-');
}

char *haskell_name(const char *symbol, const char *source_name)
{
	/* The LLVM back end adds "$def". */
	if (starts_with(symbol, "stg_") ||
	    (!ends_with(symbol, "_info") && !ends_with(symbol, "_info$def") &&
	     !ends_with(symbol, "_slow")))
		return NULL;
	for (int part = 0; part < 2; part++) {
		size_t length = strcspn(symbol, "_");
		const char *name = symbol + length + 1;
		size_t name_length = strcspn(name, "_");
		AUTO_FREE char *module = z_decode(symbol, length);

		if (!name[name_length])
			break;
		if (is_module(module)) {
			AUTO_FREE char *decoded = z_decode(name, name_length);

			return xasprintf("%s:%s", module, source_name ?: decoded);
		}
		symbol = name;
	}
	return NULL;
}
