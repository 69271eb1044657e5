/*
 * Plays a recording into one of the sinks that otherwise only a live recording feeds.
 *
 *   replay FILE DIRECTORY   rotates every 10 MB, and keeps ten files
 *   replay FILE unix:PATH   listens, and plays once standard input has ended
 */
#include "user/base/address.h"
#include "user/cli/reading.h"
#include "user/export/output.h"
#include "user/profile/tee.h"
#include "user/stream/server.h"

static int await_start(struct sink *sink, const struct stream_info *info)
{
	while (getchar() != EOF)
		continue;
	return 0;
}

static int pass_over(struct sink *sink, const struct sample *sample)
{
	return 0;
}

static void keep_playing(void *context, bool is_paused)
{
}

static struct sink *open_server(const char *address, const struct catalog *catalog)
{
	static struct sink gate = { await_start, pass_over, .destroy = sink_leave };
	/* A file comes faster than any client reads, so the backlog has no limit. */
	struct server_options options = { address, SIZE_MAX, .set_paused = keep_playing };
	struct sink *server = server_create(catalog, &options);

	return server ? tee_create(server, &gate) : NULL;
}

static struct sink *open_rotation(const char *directory, const struct catalog *catalog)
{
	static struct rotation_totals totals;
	struct rotation rotation = { .size = 10 << 20, .retention.files = 10 };
	CLEANUP(series_deinit) struct series series = { 0 };

	if (output_choose_series(&(struct output_request){ .path = directory }, &series))
		return NULL;
	return rotation_create(catalog, &series, &rotation, &totals);
}

int main(int argc, char **argv)
{
	AUTO_READING struct reading reading;

	reading_init(&reading);
	if (argc != 3) {
		tell_user("usage: replay FILE DIRECTORY|unix:PATH");
		return EXIT_USAGE;
	}

	struct sink *sink = is_socket_address(argv[2]) ? open_server(argv[2], &reading.catalog)
						       : open_rotation(argv[2], &reading.catalog);

	if (sink && !reading_run(&reading, argv + 1, 1, sink))
		return EXIT_SUCCESS;
	tell_user("%s", error_message());
	return EXIT_FAILURE;
}
