/* The values of the OTEL_* variables, each ended by a NUL. Nothing is sent. */
#include "tests/fuzz/fuzz.h"
#include "user/base/cursor.h"
#include "user/cli/otlp_options.h"
#include "user/otlp/resource.h"

static const char *const variables[] = {
	"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_HEADERS",  "OTEL_RESOURCE_ATTRIBUTES",
	"OTEL_EXPORTER_OTLP_TIMEOUT",  "OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_EXPORTER_OTLP_INSECURE",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(otlp_request_deinit) struct otlp_request request = { .url = URL_FROM_ENVIRONMENT };
	CLEANUP(pairs_free) pair_list attributes = { 0 };
	struct cursor input = cursor_over(data, size);

	/* setenv() would keep a copy of every value that it has ever been given. */
	char *entries[ARRAY_SIZE(variables) + 1] = { 0 };
	char **usual = environ;

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		entries[i] = xasprintf("%s=%s", variables[i], cursor_string(&input));
	environ = entries;
	otlp_read_user_attributes(&attributes);
	if (!otlp_request_complete(&request)) {
		vec_for_each(header, &request.endpoint.headers)
			if (strpbrk(header->name, ": \r\n") || strpbrk(header->value, "\r\n"))
				abort();
		free(otlp_endpoint_redact(&request.endpoint, request.endpoint.url));
	}
	environ = usual;
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		free(entries[i]);
	return 0;
}
