/* Where requests go and how: everything that options and OTEL_EXPORTER_OTLP_* decide. */
#pragma once

#include <stdbool.h>

#include "user/base/buffer.h"
#include "user/otlp/pairs.h"

enum otlp_protocol {
	OTLP_UNCHOSEN,
	OTLP_HTTP,
	OTLP_GRPC,
};

struct otlp_endpoint {
	enum otlp_protocol protocol;
	char *url;
	char *name;	   /* Scheme, host and port: all of the URL that may be shown. */
	pair_list headers; /* Their names are in lower case. */
	VEC(char *) secrets;
	bool is_uncompressed;
	uint64_t timeout_ns;
	char *certificate; /* These three are paths, or NULL. */
	char *client_certificate;
	char *client_key;
};

void otlp_endpoint_deinit(struct otlp_endpoint *endpoint);

/* No failure here quotes a URL or a header. */
int otlp_endpoint_add_header(struct otlp_endpoint *endpoint, const char *name, const char *value);

struct otlp_address {
	const char *text;
	bool is_whole;	  /* It has the path for profiles, and is no base to add that to. */
	bool is_insecure; /* Without a scheme, even another host is reached without TLS. */
};

/* Settles the protocol too, if none has been chosen. */
int otlp_endpoint_set_address(struct otlp_endpoint *endpoint, struct otlp_address address);

/* Servers quote what they were sent. This returns a copy of `text` with the secrets blotted out. */
char *otlp_endpoint_redact(const struct otlp_endpoint *endpoint, const char *text);
