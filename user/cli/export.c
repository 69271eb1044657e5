#include <inttypes.h>

#include "user/base/address.h"
#include "user/cli/otlp_options.h"
#include "user/cli/reading.h"
#include "user/profile/tee.h"
#include "user/profile/totals.h"

enum {
	QUEUE_SIZE = 16 << 20
};

static bool has_socket(struct operands inputs)
{
	for (size_t i = 0; i < inputs.count; i++)
		if (is_socket_address(inputs.words[i]))
			return true;
	return false;
}

/* Ctrl-C is how a pipe or a socket ends, and what it has given is still to be sent. */
static bool never(void)
{
	return false;
}

static int send_inputs(struct reading *reading, struct otlp_request *otlp, struct operands inputs)
{
	bool is_piped = !strcmp(inputs.words[0], "-");
	struct otlp_sender_options options = {
		.queue_size = QUEUE_SIZE,
		.is_live = has_socket(inputs),
		.should_stop = is_piped ? never : reading_is_stopped,
	};
	struct sink *exporter = otlp_request_start(otlp, &reading->catalog, options);
	CLEANUP(counter_deinit) struct counter counter;
	struct otlp_totals totals;

	counter_init(&counter, &reading->catalog);
	if (!exporter)
		return -1;
	reading->playback.is_live = options.is_live;
	reading->playback.options.tells_forgetting = true;

	int result = reading_run(reading, inputs.words, inputs.count,
				 tee_create(&counter.sink, exporter));
	AUTO_FREE char *failure = result ? xstrdup(error_message()) : NULL;

	if (otlp_sender_finish(otlp->sender, &totals))
		return failure ? fail("%s; %s", error_message(), failure) : -1;
	if (totals.accepted)
		tell_user("%s: %" PRIu64 " samples accepted", otlp->endpoint.name, totals.accepted);
	if (totals.accepted && !counter.totals.start_ns)
		tell_user("the log has no wall clock, so its samples are dated 1970");
	if (counter.totals.lost)
		tell_user("%" PRIu64 " more had been lost in recording", counter.totals.lost);
	return failure ? fail("%s", failure) : 0;
}

static int export(int argc, char **argv)
{
	AUTO_READING struct reading reading;
	CLEANUP(otlp_request_deinit) struct otlp_request otlp = { .url = URL_FROM_ENVIRONMENT };

	reading_init(&reading);

	const struct option_group groups[] = {
		{ "Backend", otlp_options, &otlp },
		READING_OPTION_GROUPS(&reading),
		{ 0 },
	};
	struct operands inputs = options_parse(&export_command, groups, argc, argv);

	if (!inputs.count)
		return usage_error(&export_command, "name a recording to send");
	for (size_t i = 0; i < inputs.count; i++)
		if (strstr(inputs.words[i], "://"))
			return usage_error(&export_command, "put --otlp before the URL");
	if (otlp_request_complete(&otlp))
		return usage_error(&export_command, "%s", error_message());
	return send_inputs(&reading, &otlp, inputs);
}

const struct command export_command = {
	.name = "export",
	.summary = "send a recording or a live stream to an OpenTelemetry backend",
	.usage = "FILE... --otlp URL [OPTION...]",
	.details =
		"Sends samples as OTLP profiles, and fails unless all are accepted. The standard\n"
		"OTEL_* variables set headers, TLS and attributes.\n" FILE_HELP,
	.examples = "  stackprof-bpf export x.eventlog --otlp http://localhost:4318\n"
		    "  stackprof-bpf export unix:/run/app.sock --otlp grpc://localhost:4317\n",
	.run = export,
};
