#include "user/cli/otlp_options.h"

#include "user/base/clock.h"
#include "user/cli/values.h"

#define VARIABLE_PREFIX "OTEL_EXPORTER_OTLP_"
#define DEFAULT_TIMEOUT_NS (10 * NS_PER_SECOND)
#define DEFAULT_INTERVAL_NS (10 * NS_PER_SECOND)
#define DEFAULT_LIVE_PATIENCE_NS (10 * NS_PER_SECOND)
#define DEFAULT_PATIENCE_NS (30 * NS_PER_SECOND)

static int parse_protocol(const char *text, void *field)
{
	int choice = parse_choice(text, (const char *[]){ "grpc", "http/protobuf", "http", NULL });

	*(enum otlp_protocol *)field = choice ? OTLP_HTTP : OTLP_GRPC;
	return choice < 0 ? -1 : 0;
}

static int parse_header(const char *text, void *field)
{
	size_t length = strcspn(text, "=:");

	if (!text[length])
		return fail("write a header as NAME=VALUE or 'NAME: VALUE'");

	AUTO_FREE char *name = trimmed_copy(text, length);
	AUTO_FREE char *value = trimmed_copy(text + length + 1, strlen(text + length + 1));

	pairs_set(field, name, value);
	return 0;
}

#define REQUEST(field) offsetof(struct otlp_request, field)

const struct option_spec otlp_options[] = {
	{ "otlp", 0, "URL", parse_text, REQUEST(url),
	  "send profiles to http[s]://HOST:PORT or grpc[s]://HOST:PORT; 'env' takes the URL from "
	  "OTEL_EXPORTER_OTLP_ENDPOINT" },
	{ "otlp-protocol", 0, "NAME", parse_protocol, REQUEST(endpoint.protocol),
	  "http or grpc (default: grpc for port 4317, else http)" },
	{ "otlp-header", 0, "K=V", parse_header, REQUEST(headers),
	  "may be repeated; keep secrets in OTEL_EXPORTER_OTLP_HEADERS, which ps does not show" },
	{ "otlp-interval", 0, "TIME", parse_duration, REQUEST(interval_ns),
	  "the time that one request covers (default: 10s)" },
	{ "otlp-wait", 0, "TIME", parse_duration, REQUEST(patience_ns),
	  "how long to keep trying at the end (default: 10s) or, for a file, without progress "
	  "(30s)" },
	{ 0 },
};

void otlp_request_deinit(struct otlp_request *request)
{
	otlp_sender_destroy(request->sender);
	otlp_endpoint_deinit(&request->endpoint);
	pairs_free(&request->headers);
}

static int add_headers(struct otlp_endpoint *endpoint, const pair_list *headers)
{
	vec_for_each(header, headers)
		if (otlp_endpoint_add_header(endpoint, header->name, header->value))
			return -1;
	return 0;
}

static int parse_header_list(const char *text, void *field)
{
	CLEANUP(pairs_free) pair_list headers = { 0 };

	return pairs_parse(&headers, text) ? -1 : add_headers(field, &headers);
}

static int parse_uncompressed(const char *text, void *field)
{
	int choice = parse_choice(text, (const char *[]){ "gzip", "none", NULL });

	*(bool *)field = choice == 1;
	return choice < 0 ? -1 : 0;
}

static int parse_truth(const char *text, void *field)
{
	int choice = parse_choice(text, (const char *[]){ "false", "true", "0", "1", NULL });

	*(bool *)field = choice % 2 == 1;
	return choice < 0 ? -1 : 0;
}

/* A bare number is in milliseconds, and zero is no limit. */
static int parse_timeout(const char *text, void *field)
{
	AUTO_FREE char *span =
		xasprintf("%s%s", text, text[strspn(text, "0123456789.")] ? "" : "ms");

	return parse_time_span(span, field);
}

static int parse_readable_file(const char *text, void *field)
{
	/* People paste the key itself here, so the value is not quoted. */
	if (eaccess(text, R_OK))
		return fail_errno("it must name a PEM file, and that cannot be read");
	*(char **)field = xstrdup(text);
	return 0;
}

/* The variable for profiles alone overrules the one for all signals. */
static int read_variable(const char *suffix, int (*parse)(const char *text, void *field),
			 void *field)
{
	static const char *const signals[] = { "PROFILES_", "" };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		AUTO_FREE char *name = xasprintf(VARIABLE_PREFIX "%s%s", signals[i], suffix);
		AUTO_FREE char *value = environment_value(name);

		if (value)
			return parse(value, field) ? fail("%s: %s", name, error_message()) : 0;
	}
	return 0;
}

static int set_address(struct otlp_request *request)
{
	static const char whole_name[] = VARIABLE_PREFIX "PROFILES_ENDPOINT";
	struct otlp_address address = { 0 };
	const char *source = "--otlp";
	AUTO_FREE char *text = trimmed_copy(request->url, strlen(request->url));

	if (!strcmp(text, URL_FROM_ENVIRONMENT)) {
		free(text);
		text = environment_value(whole_name);
		address.is_whole = text;
		source = text ? whole_name : VARIABLE_PREFIX "ENDPOINT";
		if (!text)
			text = environment_value(source);
	}
	if (!text)
		return fail("say where to send, with --otlp URL or %s; sudo passes variables on "
			    "only with -E",
			    source);
	address.text = text;
	if (read_variable("INSECURE", parse_truth, &address.is_insecure))
		return -1;
	return otlp_endpoint_set_address(&request->endpoint, address)
		       ? fail("%s: %s", source, error_message())
		       : 0;
}

int otlp_request_complete(struct otlp_request *request)
{
	struct otlp_endpoint *endpoint = &request->endpoint;

	if (!request->url)
		return request->headers.count || request->interval_ns || request->patience_ns ||
				       endpoint->protocol
			       ? fail("the --otlp-... options need --otlp URL")
			       : 0;
	if (!request->interval_ns)
		request->interval_ns = DEFAULT_INTERVAL_NS;
	endpoint->timeout_ns = DEFAULT_TIMEOUT_NS;
	if ((!endpoint->protocol &&
	     read_variable("PROTOCOL", parse_protocol, &endpoint->protocol)) ||
	    read_variable("HEADERS", parse_header_list, endpoint) ||
	    read_variable("COMPRESSION", parse_uncompressed, &endpoint->is_uncompressed) ||
	    read_variable("TIMEOUT", parse_timeout, &endpoint->timeout_ns) ||
	    read_variable("CERTIFICATE", parse_readable_file, &endpoint->certificate) ||
	    read_variable("CLIENT_CERTIFICATE", parse_readable_file,
			  &endpoint->client_certificate) ||
	    read_variable("CLIENT_KEY", parse_readable_file, &endpoint->client_key))
		return -1;
	if (endpoint->client_key && !endpoint->client_certificate)
		return fail(VARIABLE_PREFIX "CLIENT_KEY needs " VARIABLE_PREFIX
					    "CLIENT_CERTIFICATE");
	if (add_headers(endpoint, &request->headers))
		return fail("--otlp-header: %s", error_message());
	return set_address(request);
}

struct sink *otlp_request_start(struct otlp_request *request, struct catalog *catalog,
				struct otlp_sender_options options)
{
	uint64_t usual_ns = options.is_live ? DEFAULT_LIVE_PATIENCE_NS : DEFAULT_PATIENCE_NS;
	/* A file has no pace but ours, so it gets more memory to save time with. */
	size_t kept_size = options.is_live ? options.queue_size / 4 : 4 * options.queue_size;

	options.endpoint = &request->endpoint;
	options.patience_ns = request->patience_ns ? request->patience_ns : usual_ns;
	request->sender = otlp_sender_create(&options);
	if (!request->sender)
		return NULL;
	return otlp_exporter_create(catalog, request->sender, request->interval_ns, kept_size);
}
