/*
 * A sink that serves the eventlog to several clients, as eventlog-socket does to one. The sink's
 * caller only encodes; a thread of the server's own does all that touches a socket.
 */
#pragma once

#include "user/model/sink.h"

struct server_options {
	const char *address; /* "unix:PATH" or "tcp:[HOST:]PORT". */
	size_t backlog_size; /* Shared out among the clients. */
	/* Called on the server's thread, between the sink's beginning and its end. */
	void (*set_paused)(void *context, bool is_paused);
	void *context;
};

struct sink *server_create(const struct catalog *catalog, const struct server_options *options);
