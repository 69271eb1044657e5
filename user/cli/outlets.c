#include "user/cli/outlets.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "user/base/address.h"
#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/cli/values.h"
#include "user/profile/tee.h"
#include "user/stream/server.h"

#define LONGEST_SLACK_NS (5 * NS_PER_SECOND)

enum {
	SMALLEST_FILE = 4 << 10,
	QUEUE_SHARE = 16, /* A backend's queue gets this part of --max-memory, and so do clients. */
};

/* "5m" is minutes and "5M" is megabytes. */
static int parse_time_or_size(const char *text, uint64_t *time_ns, uint64_t *size)
{
	bool is_size = *text && strchr("kKMgGtTbB", text[strlen(text) - 1]);

	if (is_size ? parse_size(text, size) : parse_duration(text, time_ns))
		return fail("'%s' is neither a duration such as 10m, 1h or 7d, nor a size such as "
			    "100M or 2G",
			    text);
	return 0;
}

static int parse_rotate(const char *text, void *field)
{
	struct rotation *rotation = field;

	if (parse_time_or_size(text, &rotation->interval_ns, &rotation->size))
		return -1;
	return rotation->size && rotation->size < SMALLEST_FILE
		       ? fail("'%s' is too little; give 4K or more", text)
		       : 0;
}

static int parse_keep(const char *text, void *field)
{
	struct retention *retention = field;

	if (*text && isdigit((unsigned char)text[strlen(text) - 1]))
		return parse_count(text, &retention->files);
	return parse_time_or_size(text, &retention->age_ns, &retention->bytes);
}

static int parse_address(const char *text, void *field)
{
	*(const char **)field = text;
	return is_socket_address(text)
		       ? 0
		       : fail("'%s' is not unix:PATH, tcp:PORT or tcp:HOST:PORT", text);
}

#define OUTLET(field) offsetof(struct outlets, field)

const struct option_spec always_on_options[] = {
	{ "rotate", 0, "EVERY", parse_rotate, OUTLET(rotation),
	  "start a new file every 10m, 1h or 100M; -o then names a directory" },
	{ "keep", 0, "LIMIT", parse_keep, OUTLET(rotation.retention),
	  "delete the oldest rotated files beyond 24 files, 2G or 7d; may be repeated" },
	{ "listen", 0, "ADDRESS", parse_address, OUTLET(listen),
	  "serve the eventlog on unix:PATH, tcp:PORT (loopback) or tcp:HOST:PORT" },
	{ 0 },
};

void outlets_deinit(struct outlets *outlets)
{
	otlp_request_deinit(&outlets->otlp);
	free(outlets->path);
}

static bool rotates(const struct outlets *outlets)
{
	return outlets->rotation.interval_ns || outlets->rotation.size;
}

int outlets_complete(struct outlets *outlets)
{
	const struct retention *retention = &outlets->rotation.retention;

	if (!rotates(outlets) && (retention->files || retention->bytes || retention->age_ns))
		return fail("--keep needs --rotate, as in --rotate 1h --keep 24");
	return otlp_request_complete(&outlets->otlp);
}

static struct sink *open_files(struct outlets *outlets, struct catalog *catalog)
{
	if (!rotates(outlets))
		return output_open(&outlets->output, catalog, &outlets->path);

	CLEANUP(series_deinit) struct series series = { 0 };

	if (output_choose_series(&outlets->output, &series))
		return NULL;
	outlets->path = xstrdup(series.directory);
	return rotation_create(catalog, &series, &outlets->rotation, &outlets->rotated);
}

static void set_paused(void *recording, bool is_paused)
{
	recording_set_paused(recording, is_paused);
}

/* False, with the chain destroyed, if there is no sink to add. */
static bool prepend(struct sink **chain, struct sink *sink)
{
	if (sink)
		*chain = tee_create(sink, *chain);
	else
		sink_destroy(take_pointer(*chain));
	return sink;
}

struct sink *outlets_open(struct outlets *outlets, struct recording *recording,
			  struct catalog *catalog, struct sink *last)
{
	size_t queue_size = recording->options.max_memory / QUEUE_SHARE;
	struct server_options server = { outlets->listen, queue_size, set_paused, recording };
	struct otlp_sender_options sender = { .queue_size = queue_size, .is_live = true };
	bool wants_files = outlets->output.path || outlets->output.format || rotates(outlets) ||
			   (!outlets->otlp.url && !outlets->listen);
	struct sink *chain = last;

	/* A backend gets nothing before its interval is over anyway. */
	if (!wants_files && !outlets->listen)
		recording->options.slack_ns = MIN(outlets->otlp.interval_ns / 2, LONGEST_SLACK_NS);
	if ((outlets->listen && !prepend(&chain, server_create(catalog, &server))) ||
	    (outlets->otlp.url &&
	     !prepend(&chain, otlp_request_start(&outlets->otlp, catalog, sender))) ||
	    (wants_files && !prepend(&chain, open_files(outlets, catalog))))
		return NULL;
	return chain;
}

/* As one word of a shell command. */
static void put_quoted(byte_vec *out, const char *text)
{
	const char *quote = strpbrk(text, " !\"#$&'()*;<>?[\\]`{|~") ? "'" : "";

	put_string(out, quote);
	for (; *text; text++)
		if (*text == '\'')
			put_string(out, "'\\''");
		else
			put_byte(out, *text);
	put_string(out, quote);
}

static void print_next_step(const struct outlets *outlets)
{
	AUTO_BUFFER byte_vec name = { 0 };
	AUTO_BUFFER byte_vec word = { 0 };

	put_escaped(&name, TEXT_PLAIN, outlets->path);

	const char *text = buffer_string(&name);
	uint64_t files = outlets->rotated.files;

	if (rotates(outlets))
		fprintf(stderr, "wrote %" PRIu64 " file%s in %s\n", files, files == 1 ? "" : "s",
			text);
	else
		fprintf(stderr, "wrote %s\n", text);
	if (!rotates(outlets) && !output_is_eventlog(&outlets->output))
		return;
	put_quoted(&word, text);
	text = buffer_string(&word);
	fprintf(stderr,
		"next:  stackprof-bpf report %s\n"
		"       stackprof-bpf convert %s -o flame.html\n",
		text, text);
}

/* An outage that is long over is worth a line, and no failure. */
static int finish_sending(struct otlp_request *otlp)
{
	struct otlp_totals totals;

	if (!otlp_sender_finish(otlp->sender, &totals))
		fprintf(stderr, "sent %" PRIu64 " samples to %s\n", totals.accepted,
			otlp->endpoint.name);
	else if (totals.accepted && !totals.was_cut_short)
		tell_user("%s", error_message());
	else
		return -1;
	return 0;
}

int outlets_finish(struct outlets *outlets)
{
	if (outlets->rotated.unwritten_samples)
		fprintf(stderr, "%" PRIu64 " of the samples could not be written\n",
			outlets->rotated.unwritten_samples);
	if (outlets->path && strcmp(outlets->path, "-") != 0)
		print_next_step(outlets);
	if (outlets->otlp.sender && finish_sending(&outlets->otlp))
		return -1;
	if (rotates(outlets) && !outlets->rotated.files)
		return fail("nothing could be written in %s; free some space there", outlets->path);
	return 0;
}
