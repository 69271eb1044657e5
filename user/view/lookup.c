#include "user/view/lookup.h"

#include "user/base/fit.h"
#include "user/profile/labels.h"

enum {
	CANDIDATES_LISTED = 6,
	CANDIDATE_WIDTH = 200,
};

enum likeness {
	UNLIKE,
	CONTAINS,
	SAME_WORD,
	SAME,
};

static enum likeness likeness(const char *name, const char *typed)
{
	const char *found = strstr(name, typed);

	if (!found || !strcmp(name, typed))
		return found ? SAME : UNLIKE;
	for (; found; found = strstr(found + 1, typed))
		if ((found == name || strchr(":. ", found[-1])) &&
		    strchr("(<", found[strlen(typed)]))
			return SAME_WORD;
	return CONTAINS;
}

int lookup_function(const struct profile *profile, const char *typed, string_id *ret)
{
	CLEANUP(labels_free) struct labels names = { profile->catalog, .grain = GRAIN_NAME };
	AUTO_BUFFER byte_vec list = { 0 };
	enum likeness best = CONTAINS;
	size_t count = 0;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		for (uint32_t i = 0; i < stack.depth; i++)
			label_of(&names, stack.frames[i]);
	}
	for (uint32_t label = 0; label < names.examples.count; label++) {
		enum likeness found = likeness(label_name(&names, label), typed);

		if (found < best)
			continue;
		if (found > best)
			count = list.count = 0;
		best = found;
		*ret = label_frame(&names, label)->name;
		if (count++ >= CANDIDATES_LISTED)
			continue;
		put_string(&list, count > 1 ? ", '" : "'");
		put_fitted(&list, label_name(&names, label), ROLE_FUNCTION, CANDIDATE_WIDTH);
		put_byte(&list, '\'');
	}
	if (!count)
		return fail("no sampled function is named '%s'; report --limit 0 lists them all",
			    typed);
	if (count > 1)
		return fail("'%s' could be any of %zu functions; name one of %s%s", typed, count,
			    buffer_string(&list), count > CANDIDATES_LISTED ? " and so on" : "");
	return 0;
}
