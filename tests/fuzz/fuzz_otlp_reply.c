/* A backend's reply: a byte that picks the protocol and the status, headers, a NUL, the body. */
#include "tests/fuzz/fuzz.h"
#include "user/base/clock.h"
#include "user/base/cursor.h"
#include "user/otlp/reply.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const long statuses[] = { 200, 302, 400, 503 };
	struct cursor input = cursor_over(data, size);
	uint8_t choice = cursor_u8(&input);
	struct otlp_reply reply = { .http_status = statuses[choice / 2 % ARRAY_SIZE(statuses)] };

	put_string(&reply.headers, cursor_string(&input));
	put_bytes(&reply.body, input.at, cursor_left(&input));

	struct otlp_verdict verdict = otlp_reply_judge(&reply, choice % 2 ? OTLP_GRPC : OTLP_HTTP);

	if ((verdict.outcome != OTLP_ACCEPTED && !verdict.message) ||
	    verdict.delay_ns > 3601 * NS_PER_SECOND)
		abort();
	free(verdict.message);
	vec_free(&reply.headers);
	vec_free(&reply.body);
	return 0;
}
