#include "user/otlp/reply.h"

#include <libdeflate.h>
#include <strings.h>
#include <sys/param.h>

#include "user/base/clock.h"
#include "user/base/protobuf.h"
#include "user/base/text.h"
#include "user/otlp/base64.h"
#include "user/otlp/schema.h"

enum {
	LONGEST_DELAY_SECONDS = 3600
};

enum grpc_code {
	GRPC_OK = 0,
	GRPC_CANCELLED = 1,
	GRPC_DEADLINE_EXCEEDED = 4,
	GRPC_PERMISSION_DENIED = 7,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_ABORTED = 10,
	GRPC_OUT_OF_RANGE = 11,
	GRPC_UNIMPLEMENTED = 12,
	GRPC_UNAVAILABLE = 14,
	GRPC_DATA_LOSS = 15,
	GRPC_UNAUTHENTICATED = 16,
};

#define CREDENTIALS_ADVICE " (check the credentials in OTEL_EXPORTER_OTLP_HEADERS)"
#define PIPELINE_ADVICE " (check the URL, and that the receiver has profiles turned on)"

static char *text_of(struct cursor bytes)
{
	return xstrndup(cursor_left(&bytes) ? (const char *)bytes.at : "", cursor_left(&bytes));
}

/* The last one of that name, or empty text. */
static char *header_of(const struct otlp_reply *reply, const char *name)
{
	AUTO_FREE char *all = text_of(cursor_over(reply->headers.items, reply->headers.count));
	size_t length = strlen(name);
	const char *value = "";

	for (char *rest = all, *line; (line = strsep(&rest, "\n"));)
		if (!strncasecmp(line, name, length) && line[length] == ':')
			value = line + length + 1;
	return trimmed_copy(value, strlen(value));
}

static uint64_t delay_of(uint64_t seconds, uint64_t nanoseconds)
{
	return MIN(seconds, LONGEST_DELAY_SECONDS) * NS_PER_SECOND +
	       MIN(nanoseconds, NS_PER_SECOND);
}

static struct otlp_verdict rejection(const char *message)
{
	return (struct otlp_verdict){ OTLP_REJECTED, .message = xstrdup(message) };
}

static struct otlp_verdict judge_response(struct cursor response)
{
	struct cursor partial = protobuf_find(response, RESPONSE_PARTIAL_SUCCESS).bytes;
	AUTO_FREE char *message = text_of(protobuf_find(partial, PARTIAL_MESSAGE).bytes);
	int64_t rejected = (int64_t)protobuf_find(partial, PARTIAL_REJECTED).value;

	for (struct protobuf_field field; protobuf_next(&response, &field);)
		continue;
	if (response.failed)
		return rejection("the reply is not OTLP" PIPELINE_ADVICE);
	return (struct otlp_verdict){
		.outcome = OTLP_ACCEPTED,
		.rejected_profiles = (uint64_t)MAX(rejected, 0),
		.message = *message || rejected > 0 ? take_pointer(message) : NULL,
	};
}

static const char *http_advice(long status)
{
	if (status == 401 || status == 403)
		return CREDENTIALS_ADVICE;
	if (status / 100 == 3)
		return " (redirects are not followed; give the final URL)";
	return status == 404 || status == 405 ? PIPELINE_ADVICE : "";
}

static struct otlp_verdict judge_http(const struct otlp_reply *reply)
{
	AUTO_FREE char *type = header_of(reply, "content-type");
	struct cursor body = cursor_over(reply->body.items, reply->body.count);
	long status = reply->http_status;
	bool is_page = strstr(type, "html");

	/* Some servers answer every path with their front page. */
	if (status / 100 == 2 && is_page)
		return rejection("the reply is a web page; if the receiver speaks only gRPC, use "
				 "grpc://HOST:PORT");
	if (status / 100 == 2)
		return judge_response(strstr(type, "json") && reply->body.count <= strlen("{}\n")
					      ? (struct cursor){ 0 }
					      : body);
	if (strstr(type, "protobuf"))
		body = protobuf_find(body, STATUS_MESSAGE).bytes;

	AUTO_FREE char *text = text_of(is_page ? (struct cursor){ 0 } : body);

	text[strcspn(text, "\r\n")] = 0;
	return (struct otlp_verdict){
		.outcome = status == 429 || (status >= 502 && status <= 504) ? OTLP_RETRY
									     : OTLP_REJECTED,
		.delay_ns = delay_of(reply->retry_after_seconds, 0),
		.message = xasprintf("HTTP %ld%s%s%s", status, http_advice(status),
				     *text ? ": " : "", text),
	};
}

static bool find_retry_info(const struct otlp_reply *reply, uint64_t *delay_ns)
{
	AUTO_FREE char *encoded = header_of(reply, "grpc-status-details-bin");
	AUTO_BUFFER byte_vec bytes = { 0 };

	put_base64_decoded(&bytes, encoded);

	struct cursor status = cursor_over(bytes.items, bytes.count);

	for (struct protobuf_field detail; protobuf_next(&status, &detail);) {
		AUTO_FREE char *type = text_of(protobuf_find(detail.bytes, DETAIL_TYPE).bytes);

		if (detail.number != STATUS_DETAILS || !ends_with(type, "google.rpc.RetryInfo"))
			continue;

		struct cursor info = protobuf_find(detail.bytes, DETAIL_VALUE).bytes;
		struct cursor delay = protobuf_find(info, RETRY_INFO_DELAY).bytes;

		*delay_ns = delay_of(protobuf_find(delay, DURATION_SECONDS).value,
				     protobuf_find(delay, DURATION_NANOSECONDS).value);
		return true;
	}
	return false;
}

/* Servers answer a compressed call in kind. */
static struct otlp_verdict judge_grpc_message(const struct otlp_reply *reply)
{
	struct cursor frame = cursor_over(reply->body.items, reply->body.count);
	bool is_compressed = cursor_u8(&frame);
	struct cursor message = cursor_split(&frame, cursor_be32(&frame));

	if (!is_compressed)
		return judge_response(message);

	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	AUTO_FREE void *plain = NULL;
	enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;
	size_t size = 0;

	for (size_t room = 4096; result == LIBDEFLATE_INSUFFICIENT_SPACE && room <= LARGEST_REPLY &&
				 decompressor && cursor_left(&message);
	     room *= 4) {
		plain = xreallocarray(plain, room, 1);
		result = libdeflate_gzip_decompress(decompressor, message.at, cursor_left(&message),
						    plain, room, &size);
	}
	libdeflate_free_decompressor(decompressor);
	return result ? rejection("the reply cannot be decompressed")
		      : judge_response(cursor_over(plain, size));
}

static bool is_passing(long code)
{
	return code == GRPC_CANCELLED || code == GRPC_DEADLINE_EXCEEDED || code == GRPC_ABORTED ||
	       code == GRPC_OUT_OF_RANGE || code == GRPC_UNAVAILABLE || code == GRPC_DATA_LOSS;
}

static const char *grpc_advice(long code)
{
	if (code == GRPC_UNAUTHENTICATED || code == GRPC_PERMISSION_DENIED)
		return CREDENTIALS_ADVICE;
	return code == GRPC_UNIMPLEMENTED ? PIPELINE_ADVICE : "";
}

static struct otlp_verdict judge_grpc(const struct otlp_reply *reply)
{
	AUTO_FREE char *status = header_of(reply, "grpc-status");
	AUTO_FREE char *encoded = header_of(reply, "grpc-message");
	AUTO_BUFFER byte_vec text = { 0 };
	char *end = NULL;
	long code = strtol(status, &end, 10);
	struct otlp_verdict verdict = { .outcome = OTLP_REJECTED };

	if (end == status && reply->http_status / 100 != 2)
		return judge_http(reply);
	if (end == status)
		return rejection("the reply is not gRPC; for HTTP, give --otlp-protocol http");
	if (code == GRPC_OK)
		return judge_grpc_message(reply);

	bool has_retry_info = find_retry_info(reply, &verdict.delay_ns);

	if (is_passing(code) || (code == GRPC_RESOURCE_EXHAUSTED && has_retry_info))
		verdict.outcome = OTLP_RETRY;
	put_percent_decoded(&text, cursor_over(encoded, strlen(encoded)));
	verdict.message = xasprintf("gRPC status %ld%s%s%s", code, grpc_advice(code),
				    *encoded ? ": " : "", buffer_string(&text));
	return verdict;
}

struct otlp_verdict otlp_reply_judge(const struct otlp_reply *reply, enum otlp_protocol protocol)
{
	return protocol == OTLP_GRPC ? judge_grpc(reply) : judge_http(reply);
}
