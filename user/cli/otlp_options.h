/* The options and environment variables of each command that sends to a backend. */
#pragma once

#include "user/cli/options.h"
#include "user/otlp/exporter.h"

struct otlp_request {
	const char *url; /* NULL if there is no backend. */
	pair_list headers;
	uint64_t interval_ns;
	uint64_t patience_ns;
	struct otlp_endpoint endpoint;
	struct otlp_sender *sender;
};

/* As the value of --otlp, this leaves the URL to OTEL_EXPORTER_OTLP_ENDPOINT. */
#define URL_FROM_ENVIRONMENT "env"

extern const struct option_spec otlp_options[]; /* struct otlp_request */

void otlp_request_deinit(struct otlp_request *request);

/* Once the options are parsed: checks them, and fills the rest in from the environment. */
int otlp_request_complete(struct otlp_request *request);

/* Starts the sender's thread. Of `options`, the endpoint and the patience are filled in here. */
struct sink *otlp_request_start(struct otlp_request *request, struct catalog *catalog,
				struct otlp_sender_options options);
