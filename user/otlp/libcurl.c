#include "user/otlp/libcurl.h"

#include <dlfcn.h>
#include <stdbool.h>

#include "user/base/error.h"

static bool find_functions(void *library, struct libcurl *curl)
{
	bool has_all = true;

#define FIND_FUNCTION(name) has_all &= !!(curl->name = dlsym(library, "curl_" #name));
	LIBCURL_FUNCTIONS(FIND_FUNCTION)
#undef FIND_FUNCTION
	return has_all;
}

const struct libcurl *libcurl_load(void)
{
	static struct libcurl curl;
	static bool is_loaded;

	if (is_loaded)
		return &curl;

	void *library = dlopen("libcurl.so.4", RTLD_LAZY);

	if (!library || !find_functions(library, &curl))
		fail("OTLP needs libcurl, so install it (libcurl4 on Debian): %s", dlerror());
	else if (curl.global_init(CURL_GLOBAL_DEFAULT))
		fail("libcurl does not start");
	else
		is_loaded = true;
	return is_loaded ? &curl : NULL;
}
