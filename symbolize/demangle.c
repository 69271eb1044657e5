#include "symbolize/demangle.h"

#include <ctype.h>
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#undef ARRAY_SIZE
#include <setjmp.h>

#include "symbolize/text.h"
#include "user/base/memory.h"

struct output {
	char text[MAX_NAME_LENGTH + 1];
	size_t length;
	jmp_buf full;
};

static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	size_t room = MAX_NAME_LENGTH - output->length;
	size_t kept = length < room ? length : room;

	if (kept)
		memcpy(output->text + output->length, piece, kept);
	output->length += kept;
	if (length > room)
		longjmp(output->full, 1);
}

typedef int demangler(const char *symbol, int options, demangle_callbackref callback,
		      void *context);

static char *demangle_with(demangler *demangle, int options, const char *symbol)
{
	struct output output;

	output.length = 0;
	/* The callback interfaces are made for signal handlers: they can be left by a jump. */
	if (setjmp(output.full))
		return xstrndup(output.text, MAX_NAME_LENGTH);
	if (!demangle(symbol, options, append, &output) || !output.length)
		return NULL;
	return xstrndup(output.text, output.length);
}

static bool is_clone_kind(const char *word, size_t length)
{
	static const char *const kinds[] = { "cold",	 "isra",       "part",	      "constprop",
					     "lto_priv", "localalias", "specialized", "llvm",
					     "__uniq",	 "__part",     "hot",	      "eh" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strlen(kinds[i]) == length && starts_with(word, kinds[i]))
			return true;
	return false;
}

/* Kinds of clone, up to the end or to a number. */
static bool is_clone_suffix(const char *dot)
{
	do {
		size_t length = strcspn(dot + 1, ".");

		if (!is_clone_kind(dot + 1, length))
			return false;
		dot += 1 + length;
	} while (*dot && !isdigit((unsigned char)dot[1]));
	return true;
}

/* Rust, Go and OCaml put dots in names of their own, so only known suffixes go. */
static void cut_clone_suffix(char *name)
{
	for (char *dot = strchr(name + 1, '.'); dot; dot = strchr(dot + 1, '.')) {
		if (is_clone_suffix(dot)) {
			*dot = 0;
			return;
		}
	}
}

/* Puts `letter` for each 'G' that may bind thousands of lifetimes. True if there is any. */
static bool mask_large_binders(char *symbol, char letter)
{
	bool has_any = false;

	for (char *binder = symbol; (binder = strchr(binder + 1, 'G'));) {
		size_t digits = 0;

		while (isalnum((unsigned char)binder[1 + digits]))
			digits++;
		if ((binder[-1] == 'F' || binder[-1] == 'D') && digits > 2 &&
		    binder[1 + digits] == '_') {
			*binder = letter;
			has_any = true;
		}
	}
	return has_any;
}

/*
 * libiberty counts a type's lifetimes one by one, even where it prints none of them, so it must
 * never see a large binder. But a crate's hash or an identifier can look like one. So the symbol is
 * demangled with each of two letters that begin no type, and the results differ where 'G' belongs.
 */
static char *demangle_rust(const char *symbol)
{
	AUTO_FREE char *with_h = xstrdup(symbol);

	if (!starts_with(symbol, "_R") || !mask_large_binders(with_h, 'H'))
		return demangle_with(rust_demangle_callback, 0, symbol);

	AUTO_FREE char *with_j = xstrdup(symbol);

	mask_large_binders(with_j, 'J');

	AUTO_FREE char *name = demangle_with(rust_demangle_callback, 0, with_h);
	AUTO_FREE char *other = demangle_with(rust_demangle_callback, 0, with_j);

	if (!name || !other || strlen(name) != strlen(other))
		return NULL;
	for (size_t i = 0; name[i]; i++)
		if (name[i] == 'H' && other[i] == 'J')
			name[i] = 'G';
		else if (name[i] != other[i])
			return NULL;
	return take_pointer(name);
}

bool is_mangled(const char *symbol)
{
	return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

char *readable_name(const char *symbol)
{
	/* glibc's names for calls that stay inside the library. */
	if (starts_with(symbol, "__GI_") && symbol[strlen("__GI_")])
		symbol += strlen("__GI_");

	AUTO_FREE char *name = xstrndup(symbol, MAX_NAME_LENGTH);

	if (!name[0])
		return take_pointer(name);
	name[1 + strcspn(name + 1, "@")] = 0;
	cut_clone_suffix(name);
	if (!is_mangled(name))
		return take_pointer(name);

	/*
	 * Rust's older scheme is valid C++ mangling too, so Rust is tried first. The C++
	 * demangler's own limit is a mere 1,024 characters; the cut above bounds its stack instead.
	 */
	char *demangled =
		demangle_rust(name)
			?: demangle_with(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, name);

	return demangled ?: take_pointer(name);
}
