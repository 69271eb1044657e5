#include "user/otlp/transport.h"

#include <sys/param.h>

#include "user/base/clock.h"
#include "user/base/compress.h"
#include "user/otlp/libcurl.h"

enum {
	GRPC_PREFIX_SIZE = 5
};

struct otlp_transport {
	const struct otlp_endpoint *endpoint;
	const atomic_bool *is_cancelled;
	const struct libcurl *curl;
	CURL *handle;
	struct curl_slist *headers;
	struct otlp_reply reply;
	char error[CURL_ERROR_SIZE];
};

#define SET(transport, option, value) \
	(transport)->curl->easy_setopt((transport)->handle, CURLOPT_##option, value)

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
	byte_vec *buffer = context;

	if (buffer->count + count > LARGEST_REPLY)
		return 0;
	put_bytes(buffer, bytes, count);
	return count;
}

static int on_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		       curl_off_t sent)
{
	return *((struct otlp_transport *)context)->is_cancelled;
}

static void add_header(struct otlp_transport *transport, const char *line)
{
	transport->headers = transport->curl->slist_append(transport->headers, line);
}

static void set_headers(struct otlp_transport *transport)
{
	const struct otlp_endpoint *endpoint = transport->endpoint;
	bool is_grpc = endpoint->protocol == OTLP_GRPC;

	add_header(transport, is_grpc ? "content-type: application/grpc"
				      : "content-type: application/x-protobuf");
	add_header(transport, is_grpc ? "te: trailers" : "expect:");
	if (!endpoint->is_uncompressed)
		add_header(transport, is_grpc ? "grpc-encoding: gzip" : "content-encoding: gzip");
	vec_for_each(header, &endpoint->headers) {
		/* To libcurl, "name:" removes a header and "name;" is an empty one. */
		AUTO_FREE char *line = xasprintf("%s%s%s", header->name,
						 *header->value ? ": " : ";", header->value);

		add_header(transport, line);
	}
	SET(transport, HTTPHEADER, transport->headers);
	SET(transport, USERAGENT, "stackprof-bpf/" VERSION);
}

static int set_protocol(struct otlp_transport *transport)
{
	const struct otlp_endpoint *endpoint = transport->endpoint;
	bool uses_tls = !strncmp(endpoint->url, "https:", 6);

	if (endpoint->certificate) {
		SET(transport, CAINFO, endpoint->certificate);
		SET(transport, CAPATH, NULL);
	}
	SET(transport, SSLCERT, endpoint->client_certificate);
	SET(transport, SSLKEY, endpoint->client_key);
	/* Given no password, OpenSSL would ask for one on the terminal. */
	SET(transport, KEYPASSWD, "");
	if (endpoint->protocol != OTLP_GRPC)
		return 0;
	SET(transport, HTTPPROXYTUNNEL, 1L);
	/* libcurl 7.88 cannot use a cleartext HTTP/2 connection twice (its issue 10634). */
	SET(transport, FORBID_REUSE, (long)!uses_tls);
	if (SET(transport, HTTP_VERSION,
		(long)(uses_tls ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE)))
		return fail("gRPC needs a libcurl with HTTP/2; install one, or use OTLP over HTTP");
	return 0;
}

struct otlp_transport *otlp_transport_create(const struct otlp_endpoint *endpoint,
					     const atomic_bool *is_cancelled)
{
	const struct libcurl *curl = libcurl_load();
	CURL *handle = curl ? curl->easy_init() : NULL;

	if (!handle) {
		if (curl)
			fail("libcurl does not start");
		return NULL;
	}

	struct otlp_transport *transport = xcalloc(1, sizeof(*transport));

	*transport = (struct otlp_transport){ endpoint, is_cancelled, curl, .handle = handle };
	SET(transport, URL, endpoint->url);
	SET(transport, NOSIGNAL, 1L);
	SET(transport, TIMEOUT_MS, (long)howmany(endpoint->timeout_ns, NS_PER_MS));
	SET(transport, ERRORBUFFER, transport->error);
	SET(transport, WRITEFUNCTION, receive);
	SET(transport, WRITEDATA, &transport->reply.body);
	SET(transport, HEADERFUNCTION, receive);
	SET(transport, HEADERDATA, &transport->reply.headers);
	SET(transport, NOPROGRESS, 0L);
	SET(transport, XFERINFOFUNCTION, on_progress);
	SET(transport, XFERINFODATA, transport);
	set_headers(transport);
	if (!set_protocol(transport))
		return transport;
	otlp_transport_destroy(transport);
	return NULL;
}

void otlp_transport_destroy(struct otlp_transport *transport)
{
	if (!transport)
		return;
	transport->curl->easy_cleanup(transport->handle);
	transport->curl->slist_free_all(transport->headers);
	free(transport);
}

static void put_gzipped(byte_vec *out, const byte_vec *message)
{
	struct compressor *compressor = compressor_create(COMPRESSION_GZIP);

	compressor_run(compressor, message, true, out);
	compressor_destroy(compressor);
}

byte_vec otlp_make_body(const struct otlp_endpoint *endpoint, const byte_vec *message)
{
	size_t prefix_size = endpoint->protocol == OTLP_GRPC ? GRPC_PREFIX_SIZE : 0;
	byte_vec body = { 0 };

	vec_extend(&body, prefix_size);
	if (endpoint->is_uncompressed)
		put_bytes(&body, message->items, message->count);
	else
		put_gzipped(&body, message);
	if (prefix_size) {
		body.items[0] = !endpoint->is_uncompressed;
		store_be32(body.items + 1, (uint32_t)(body.count - prefix_size));
	}
	body.items = xreallocarray(body.items, body.count, 1);
	body.capacity = body.count;
	return body;
}

static struct otlp_verdict judge_failure(const struct otlp_transport *transport, CURLcode code)
{
	const char *cause =
		*transport->error ? transport->error : transport->curl->easy_strerror(code);
	enum otlp_outcome outcome = OTLP_MISCONFIGURED;
	const char *advice = "";

	switch (code) {
	case CURLE_WRITE_ERROR:
		return (struct otlp_verdict){
			OTLP_REJECTED,
			.message = xstrdup(
				"the reply is over 4 MiB; check that the URL is an OTLP receiver's")
		};
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		advice = "; name the authority's PEM file in OTEL_EXPORTER_OTLP_CERTIFICATE";
		break;
	case CURLE_SSL_CERTPROBLEM:
		advice = "; check OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY";
		break;
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_WEIRD_SERVER_REPLY:
		advice = "; if the receiver speaks gRPC, use grpc://HOST:PORT";
		break;
	case CURLE_SSL_CONNECT_ERROR:
		advice = "; if the receiver has no TLS, use http:// or grpc://";
		outcome = OTLP_RETRY;
		break;
	case CURLE_HTTP2:
	case CURLE_SEND_ERROR:
	case CURLE_RECV_ERROR:
		advice = "; if it stays so, check whether the port is for gRPC, and wants TLS";
		outcome = OTLP_RETRY;
		break;
	default:
		outcome = OTLP_RETRY;
	}
	return (struct otlp_verdict){ outcome, .message = xasprintf("%s%s", cause, advice) };
}

struct otlp_verdict otlp_transport_call(struct otlp_transport *transport, const byte_vec *body)
{
	const struct libcurl *curl = transport->curl;
	struct otlp_reply *reply = &transport->reply;
	curl_off_t retry_after = 0;

	SET(transport, POSTFIELDS, body->items);
	SET(transport, POSTFIELDSIZE_LARGE, (curl_off_t)body->count);

	CURLcode code = curl->easy_perform(transport->handle);

	curl->easy_getinfo(transport->handle, CURLINFO_RESPONSE_CODE, &reply->http_status);
	curl->easy_getinfo(transport->handle, CURLINFO_RETRY_AFTER, &retry_after);
	reply->retry_after_seconds = (uint64_t)MAX(retry_after, 0);

	struct otlp_verdict verdict = code ? judge_failure(transport, code)
					   : otlp_reply_judge(reply, transport->endpoint->protocol);

	vec_free(&reply->headers);
	vec_free(&reply->body);
	return verdict;
}
