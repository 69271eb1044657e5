/* What a backend's reply means, by the rules of the OTLP specification. */
#pragma once

#include "user/otlp/endpoint.h"

enum {
	LARGEST_REPLY = 4 << 20
};

struct otlp_reply {
	long http_status;
	uint64_t retry_after_seconds;
	byte_vec headers; /* Lines as they came, trailers included. */
	byte_vec body;
};

enum otlp_outcome {
	OTLP_ACCEPTED, /* Unless some profiles were rejected. */
	OTLP_RETRY,
	OTLP_MISCONFIGURED, /* Not sent, and it will not be until someone mends something. */
	OTLP_REJECTED,
};

struct otlp_verdict {
	enum otlp_outcome outcome;
	uint64_t delay_ns; /* What the server asked for, or 0. */
	uint64_t rejected_profiles;
	char *message; /* To be freed. NULL on plain success. It may hold secrets. */
};

struct otlp_verdict otlp_reply_judge(const struct otlp_reply *reply, enum otlp_protocol protocol);
