#include "user/capture/generated.h"

#include "user/base/text.h"

static const struct jit_runtime runtimes[] = {
	{ "libjvm",
	  "start java with -XX:+PreserveFramePointer, and run 'jcmd PID Compiler.perfmap' "
	  "once it is warm" },
	{ "node", "start node with --perf-basic-prof" },
	{ "libnode", "start node with --perf-basic-prof" },
	{ "deno", "start deno with --v8-flags=--perf-basic-prof" },
	{ "libcoreclr", "set DOTNET_PerfMapEnabled=1" },
	{ "beam", "start erl with +JPperf true" },
	{ "libruby", "start ruby with --yjit-perf" },
};

const struct jit_runtime *jit_runtime_of(const mapping_list *mappings)
{
	vec_for_each(mapping, mappings) {
		if (mapping->file->state == FILE_GENERATED)
			continue;

		const char *name = path_base(mapping->file->path);

		for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
			if (!strncmp(name, runtimes[i].file, strlen(runtimes[i].file)))
				return &runtimes[i];
	}
	return NULL;
}
