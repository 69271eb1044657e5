/* libcurl brings some thirty libraries with it, so it is loaded only when there is a backend. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define LIBCURL_FUNCTIONS(X) \
	X(global_init)       \
	X(easy_init)         \
	X(easy_cleanup)      \
	X(easy_setopt)       \
	X(easy_getinfo)      \
	X(easy_perform)      \
	X(easy_strerror)     \
	X(slist_append)      \
	X(slist_free_all)    \
	X(url)               \
	X(url_cleanup)       \
	X(url_get)           \
	X(url_set)           \
	X(free)

struct libcurl {
#define DECLARE_FUNCTION(name) __typeof__(curl_##name) *(name);
	LIBCURL_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
};

/* Call it on the main thread. The library stays loaded. */
const struct libcurl *libcurl_load(void);
