#include "user/model/names.h"

static const char *const frame_kinds[] = {
	[FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel",	[FRAME_GO] = "go",
	[FRAME_JIT] = "jit",	   [FRAME_HASKELL] = "haskell", [FRAME_PYTHON] = "python",
	[FRAME_MARKER] = "marker",
};

static const char *const profile_kinds[] = {
	[PROFILE_CPU] = "cpu",
	[PROFILE_OFF_CPU] = "offcpu",
	[PROFILE_COST_CENTRE] = "costcentre",
};

const char *frame_kind_name(enum frame_kind kind)
{
	return frame_kinds[kind];
}

const char *profile_kind_name(enum profile_kind kind)
{
	return profile_kinds[kind];
}

static unsigned int index_of(const char *const *names, size_t count, const char *name)
{
	for (unsigned int i = 0; i < count; i++)
		if (!strcmp(names[i], name))
			return i;
	return 0;
}

enum frame_kind frame_kind_named(const char *name)
{
	return index_of(frame_kinds, ARRAY_SIZE(frame_kinds), name);
}

enum profile_kind profile_kind_named(const char *name)
{
	return index_of(profile_kinds, ARRAY_SIZE(profile_kinds), name);
}
