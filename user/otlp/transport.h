/* One call to a backend, over HTTP or gRPC. */
#pragma once

#include <stdatomic.h>

#include "user/otlp/reply.h"

/* A call ends within a second of `is_cancelled` being set. Both arguments must outlive it. */
struct otlp_transport *otlp_transport_create(const struct otlp_endpoint *endpoint,
					     const atomic_bool *is_cancelled);
void otlp_transport_destroy(struct otlp_transport *transport);

/* Compresses and frames a request. The body has no room to spare. */
byte_vec otlp_make_body(const struct otlp_endpoint *endpoint, const byte_vec *message);

struct otlp_verdict otlp_transport_call(struct otlp_transport *transport, const byte_vec *body);
