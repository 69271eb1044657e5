#include "symbolize/dwarf_name.h"

#include <dwarf.h>

#include "symbolize/demangle.h"
#include "symbolize/dwarf_cache.h"
#include "symbolize/ghc.h"

enum {
	MAX_REFERENCES = 16,
	MAX_LOCAL_DEPTH = 4,
};

/* A declaration, which is NULL if there is none, and the unit that it stands in. */
struct place {
	struct dwarf_unit *unit;
	const struct dwarf_declaration *declaration;
};

static struct place follow(struct dwarf_unit *from, dwarf_reference reference)
{
	struct dwarf_unit *unit = dwarf_unit_of(from, reference);

	if (!unit)
		return (struct place){ 0 };

	uint64_t offset = (reference & ~DWARF_IN_SUPPLEMENT) - unit->offset;

	return (struct place){ unit, dwarf_scopes_declaration(dwarf_unit_scopes(unit), offset) };
}

static struct place parent_of(struct place place)
{
	const struct dwarf_scopes *scopes = dwarf_unit_scopes(place.unit);
	uint32_t parent = place.declaration->parent;

	place.declaration = parent ? &scopes->declarations.items[parent - 1] : NULL;
	return place;
}

/* Its own, or else that of what it is an instance or the definition of. */
static char *string_of(struct place place, enum dwarf_field field)
{
	for (int i = 0; place.declaration && i <= MAX_REFERENCES; i++) {
		const struct dwarf_declaration *at = place.declaration;
		dwarf_string string = field == FIELD_NAME ? at->name : at->symbol;

		if (string)
			return dwarf_string_read(place.unit, string);
		place = follow(place.unit, at->origin);
	}
	return NULL;
}

/* A definition may stand anywhere in the tree; its first declaration stands in its scope. */
static struct place first_declaration_of(struct place place)
{
	for (int i = 0; i < MAX_REFERENCES; i++) {
		struct place next = follow(place.unit, place.declaration->origin);

		if (!next.declaration)
			break;
		place = next;
	}
	return place;
}

static void prepend_scope(char **name, const char *scope)
{
	AUTO_FREE char *inner = *name;

	*name = xasprintf("%.*s::%s", MAX_NAME_LENGTH, scope, inner);
}

static char *name_at_depth(struct place function, bool has_scopes, int depth);

static char *qualify(struct place function, char *name, int depth)
{
	struct place first = first_declaration_of(function);
	struct place scope = parent_of(first);

	/* A public function in a namespace that has no mangled name is extern "C". */
	if (scope.declaration && scope.declaration->role == ROLE_NAMESPACE &&
	    first.declaration->is_external)
		return name;
	for (; scope.declaration && strlen(name) < MAX_NAME_LENGTH; scope = parent_of(scope)) {
		enum dwarf_role role = scope.declaration->role;
		AUTO_FREE char *outer =
			role == ROLE_FUNCTION
				? name_at_depth(scope, depth < MAX_LOCAL_DEPTH, depth + 1)
				: string_of(scope, FIELD_NAME);

		if (outer)
			prepend_scope(&name, outer);
		if (role == ROLE_FUNCTION)
			break;
		if (!outer)
			prepend_scope(&name, role == ROLE_NAMESPACE ? "(anonymous namespace)"
								    : "{unnamed type}");
	}
	name[strnlen(name, MAX_NAME_LENGTH)] = 0;
	return name;
}

static char *name_at_depth(struct place function, bool has_scopes, int depth)
{
	AUTO_FREE char *symbol = string_of(function, FIELD_SYMBOL);
	AUTO_FREE char *name =
		symbol && is_mangled(symbol) ? NULL : string_of(function, FIELD_NAME);

	if (!name)
		return symbol ? readable_name(symbol) : NULL;
	return has_scopes ? qualify(function, take_pointer(name), depth) : readable_name(name);
}

static bool has_scoped_names(int language)
{
	switch (language) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_Mips_Assembler:
	case DW_LANG_Go:
		return false;
	default:
		return true;
	}
}

/* Only an exported function's symbol has the module's name, so the others borrow one. */
static char *borrow_module(struct dwarf_unit *unit, const char *name)
{
	const struct dwarf_scopes *scopes = dwarf_unit_scopes(unit);
	char *full_name = NULL;

	for (size_t i = 0; i < scopes->declarations.count && !full_name; i++) {
		AUTO_FREE char *symbol =
			dwarf_string_read(unit, scopes->declarations.items[i].symbol);

		full_name = symbol ? haskell_name(symbol, name) : NULL;
	}
	return full_name ?: xstrdup(name);
}

static char *name_in_haskell(struct place function)
{
	AUTO_FREE char *name = string_of(function, FIELD_NAME);
	AUTO_FREE char *symbol = string_of(function, FIELD_SYMBOL);
	AUTO_FREE char *full_name = symbol ? haskell_name(symbol, NULL) : NULL;

	if (name && !full_name)
		return borrow_module(function.unit, name);
	/* The source's "fib" is better than "$wfib", but code with no source has only a number. */
	if (name && strstr(strrchr(full_name, ':'), name))
		return haskell_name(symbol, name);
	return take_pointer(full_name);
}

char *dwarf_function_name(struct dwarf_unit *unit, dwarf_reference function)
{
	struct place place = follow(unit, function);

	if (unit->language == DW_LANG_Haskell)
		return name_in_haskell(place);
	return name_at_depth(place, has_scoped_names(unit->language), 0);
}
