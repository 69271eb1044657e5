#include "symbolize/dwarf_name.h"

#include <dwarf.h>

#include "symbolize/demangle.h"
#include "symbolize/ghc.h"
#include "user/base/memory.h"

enum {
	MAX_REFERENCES = 16,
	MAX_NESTING = 32,
	MAX_LOCAL_DEPTH = 4,
};

bool dwarf_follow_origin(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;

	if (!dwarf_attr(die, DW_AT_abstract_origin, &attribute) &&
	    !dwarf_attr(die, DW_AT_specification, &attribute))
		return false;
	/* libdw 0.188 looks for DWARF 5's form of this reference in the wrong file. */
	if (attribute.form == DW_FORM_ref_sup4 || attribute.form == DW_FORM_ref_sup8)
		attribute.form = DW_FORM_GNU_ref_alt;
	if (!dwarf_formref_die(&attribute, &target))
		return false;
	*die = target;
	return true;
}

static const char *string_of(const Dwarf_Die *die, unsigned int name)
{
	Dwarf_Die at = *die;
	Dwarf_Attribute attribute;

	for (int i = 0; !dwarf_attr(&at, name, &attribute); i++)
		if (i == MAX_REFERENCES || !dwarf_follow_origin(&at))
			return NULL;

	const char *text = dwarf_formstring(&attribute);

	return text && text[0] ? text : NULL;
}

static const char *symbol_of(Dwarf_Die *function)
{
	return string_of(function, DW_AT_linkage_name)
		       ?: string_of(function, DW_AT_MIPS_linkage_name);
}

/* A definition may stand anywhere in the tree; its declaration stands in its scope. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	for (int i = 0; i < MAX_REFERENCES; i++)
		if (!dwarf_follow_origin(&die))
			break;
	return die;
}

/* Entries have no link to their parent, so it is found by descending from the unit. */
static size_t find_ancestors(Dwarf_Die *die, Dwarf_Die *ancestors)
{
	Dwarf_Die at;
	Dwarf_Die next;

	if (!dwarf_diecu(die, &at, NULL, NULL))
		return 0;
	for (size_t count = 0; count < MAX_NESTING && !dwarf_child(&at, &at); count++) {
		while (!dwarf_siblingof(&at, &next) && next.addr <= die->addr)
			at = next;
		if (at.addr == die->addr)
			return count;
		ancestors[count] = at;
	}
	return 0;
}

static const char *scope_name(Dwarf_Die *scope)
{
	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		return string_of(scope, DW_AT_name) ?: "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return string_of(scope, DW_AT_name) ?: "{unnamed type}";
	default:
		return NULL;
	}
}

static void prepend_scope(char **name, const char *scope)
{
	AUTO_FREE char *inner = *name;

	*name = xasprintf("%.*s::%s", MAX_NAME_LENGTH, scope, inner);
}

static char *name_at_depth(Dwarf_Die *function, bool has_scopes, int depth);

static char *qualify(Dwarf_Die *function, const char *bare_name, int depth)
{
	Dwarf_Die declaration = declaration_of(*function);
	Dwarf_Die ancestors[MAX_NESTING];
	size_t count = find_ancestors(&declaration, ancestors);
	char *name = xstrndup(bare_name, MAX_NAME_LENGTH);

	/* A public function in a namespace that has no mangled name is extern "C". */
	if (count && dwarf_tag(&ancestors[count - 1]) == DW_TAG_namespace &&
	    dwarf_hasattr(&declaration, DW_AT_external))
		return name;
	while (count--) {
		Dwarf_Die *scope = &ancestors[count];

		if (dwarf_tag(scope) == DW_TAG_subprogram) {
			AUTO_FREE char *outer =
				name_at_depth(scope, depth < MAX_LOCAL_DEPTH, depth + 1);

			if (outer)
				prepend_scope(&name, outer);
			break;
		}
		if (scope_name(scope))
			prepend_scope(&name, scope_name(scope));
	}
	return name;
}

static char *name_at_depth(Dwarf_Die *function, bool has_scopes, int depth)
{
	const char *name = string_of(function, DW_AT_name);
	const char *symbol = symbol_of(function);

	if (symbol && (!name || is_mangled(symbol)))
		return readable_name(symbol);
	if (!name)
		return NULL;
	return has_scopes ? qualify(function, name, depth) : readable_name(name);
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
static char *name_in_haskell(Dwarf_Die *function)
{
	const char *name = string_of(function, DW_AT_name);
	const char *symbol = symbol_of(function) ?: "";
	char *full_name = haskell_name(symbol, NULL);
	Dwarf_Die other;

	/* The source's "fib" is better than "$wfib", but code with no source has a serial number.
	 */
	if (full_name && name && strstr(strrchr(full_name, ':'), name)) {
		free(full_name);
		return haskell_name(symbol, name);
	}
	if (full_name || !name || !dwarf_diecu(function, &other, NULL, NULL))
		return full_name;
	for (int status = dwarf_child(&other, &other); !status && !full_name;
	     status = dwarf_siblingof(&other, &other))
		full_name = haskell_name(symbol_of(&other) ?: "", name);
	return full_name ?: xstrdup(name);
}

char *dwarf_function_name(Dwarf_Die *function, int language)
{
	if (language == DW_LANG_Haskell)
		return name_in_haskell(function);
	return name_at_depth(function, has_scoped_names(language), 0);
}
