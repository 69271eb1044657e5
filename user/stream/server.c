#include "user/stream/server.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "user/base/clock.h"
#include "user/stream/client.h"
#include "user/stream/listener.h"

/* How long the last bytes may take. */
#define FAREWELL_NS (2 * NS_PER_SECOND)

enum {
	MOST_CLIENTS = 32,
	RELEASE_SIZE = 32 << 10,
	POLL_RETRY_MS = 100,
};

struct server {
	struct sink sink;
	struct server_options options;
	const struct catalog *catalog;
	struct stream_info info;
	uint64_t latest_ns;
	struct listener listener;
	int wake_fd;
	pthread_t thread;
	bool is_running;
	/* These two are the server thread's. */
	bool is_paused;
	bool has_been_full;

	/* Guards the rest, and the clients. Only the server's thread adds and removes those. */
	pthread_mutex_t lock;
	VEC(struct client *) clients;
	uint64_t closing_ns; /* 0 until the stream ends. */
};

static struct server *server_of(struct sink *sink)
{
	return container_of(sink, struct server, sink);
}

static size_t client_limit(const struct server *server)
{
	return server->options.backlog_size / server->clients.count;
}

enum admission {
	ADMISSION_DONE,
	ADMISSION_FULL,
	ADMISSION_NO_DESCRIPTOR, /* Trying again at once would spin. */
};

static enum admission admit(struct server *server)
{
	errno = 0;

	AUTO_CLOSE int fd = listener_accept(&server->listener);

	if (fd < 0)
		return errno == EMFILE || errno == ENFILE ? ADMISSION_NO_DESCRIPTOR
							  : ADMISSION_DONE;
	if (server->clients.count == MOST_CLIENTS)
		return ADMISSION_FULL;
	if (!server->closing_ns)
		vec_push(&server->clients, client_create(take_fd(&fd), server->catalog));
	return ADMISSION_DONE;
}

static bool attend(struct server *server, struct client *client, short events,
		   enum control_command *command)
{
	/* A client may send its command and hang up at once. */
	if (events & POLLIN && !client_receive(client, command))
		return false;
	if (events & (POLLHUP | POLLERR) || !client_send(client))
		return false;
	return !server->closing_ns || (client->ready.count && monotonic_ns() < server->closing_ns);
}

static void obey(struct server *server, enum control_command command)
{
	if (!command || server->is_paused == (command == CONTROL_STOP))
		return;
	server->is_paused = command == CONTROL_STOP;
	server->options.set_paused(server->options.context, server->is_paused);
	tell_user("a client has %s sampling", server->is_paused ? "stopped" : "started");
}

/* Waits for news and acts on it. The lock is held before and after. */
static void serve(struct server *server)
{
	struct pollfd watched[2 + MOST_CLIENTS] = {
		{ .fd = server->wake_fd, .events = POLLIN },
		{ .fd = server->listener.fd, .events = POLLIN },
	};
	struct pollfd *slots = watched + 2;
	size_t count = server->clients.count;
	int timeout_ms = server->closing_ns ? POLL_RETRY_MS : -1;
	enum control_command command = CONTROL_NONE;

	for (size_t i = 0; i < count; i++) {
		const struct client *client = server->clients.items[i];

		slots[i].fd = client->fd;
		slots[i].events = (short)((client->has_finished_talking ? 0 : POLLIN) |
					  (client->ready.count ? POLLOUT : 0));
	}
	pthread_mutex_unlock(&server->lock);
	poll(watched, 2 + count, timeout_ms);
	if (watched[0].revents)
		eventfd_read(server->wake_fd, &(eventfd_t){ 0 });
	pthread_mutex_lock(&server->lock);

	server->clients.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct client *client = server->clients.items[i];

		if (attend(server, client, slots[i].revents, &command))
			server->clients.items[server->clients.count++] = client;
		else
			client_destroy(client);
	}

	enum admission admission = watched[1].revents ? admit(server) : ADMISSION_DONE;

	pthread_mutex_unlock(&server->lock);
	obey(server, command);
	if (admission == ADMISSION_FULL && !server->has_been_full)
		tell_user(
			"a client was turned away, since %d are the limit; close one to make room",
			MOST_CLIENTS);
	server->has_been_full |= admission == ADMISSION_FULL;
	if (admission == ADMISSION_NO_DESCRIPTOR)
		poll(NULL, 0, POLL_RETRY_MS);
	pthread_mutex_lock(&server->lock);
}

static void *run(void *argument)
{
	struct server *server = argument;

	pthread_mutex_lock(&server->lock);
	while (!server->closing_ns || server->clients.count)
		serve(server);
	pthread_mutex_unlock(&server->lock);
	return NULL;
}

static void release(struct server *server, struct client *client)
{
	if (!client->encoded.count)
		return;
	client_release(client);
	eventfd_write(server->wake_fd, 1);
}

static int server_begin(struct sink *sink, const struct stream_info *info)
{
	struct server *server = server_of(sink);

	server->info = *info;
	server->info.host = xstrdup(info->host);
	errno = pthread_create(&server->thread, NULL, run, server);
	server->is_running = !errno;
	if (!server->is_running)
		return fail_errno("cannot start a thread");
	tell_user("listening on %s", server->listener.address);
	return 0;
}

/* Passes on a sample, or a loss, or with neither everything that is waiting. */
static int broadcast(struct server *server, const struct sample *sample, const struct loss *loss)
{
	pthread_mutex_lock(&server->lock);
	vec_for_each(slot, &server->clients) {
		struct client *client = *slot;
		size_t limit = client_limit(server);

		client_greet(client, &server->info, limit);
		if (sample)
			client_add_sample(client, sample, limit);
		else if (loss)
			client_add_loss(client, loss, limit);
		else
			client_tell_losses(client, server->latest_ns, limit);
		if (client->encoded.count >= RELEASE_SIZE || (!sample && !loss))
			release(server, client);
	}
	pthread_mutex_unlock(&server->lock);
	return 0;
}

static int server_sample(struct sink *sink, const struct sample *sample)
{
	server_of(sink)->latest_ns = sample->time_ns;
	return broadcast(server_of(sink), sample, NULL);
}

static int server_loss(struct sink *sink, const struct loss *loss)
{
	return broadcast(server_of(sink), NULL, loss);
}

static int server_flush(struct sink *sink)
{
	return broadcast(server_of(sink), NULL, NULL);
}

static int server_forget(struct sink *sink)
{
	struct server *server = server_of(sink);

	pthread_mutex_lock(&server->lock);
	vec_for_each(client, &server->clients)
		eventlog_encoder_forget(&(*client)->encoder);
	pthread_mutex_unlock(&server->lock);
	return 0;
}

static int server_end(struct sink *sink)
{
	struct server *server = server_of(sink);

	pthread_mutex_lock(&server->lock);
	vec_for_each(client, &server->clients) {
		client_greet(*client, &server->info, 0);
		client_tell_losses(*client, server->latest_ns, SIZE_MAX);
		eventlog_encode_end(&(*client)->encoder);
		client_release(*client);
	}
	server->closing_ns = monotonic_ns() + FAREWELL_NS;
	pthread_mutex_unlock(&server->lock);
	eventfd_write(server->wake_fd, 1);
	pthread_join(server->thread, NULL);
	server->is_running = false;
	return 0;
}

static void server_destroy(struct sink *sink)
{
	struct server *server = server_of(sink);

	if (server->is_running)
		server_end(sink);
	vec_free(&server->clients);
	listener_close(&server->listener);
	close_at(&server->wake_fd);
	free((char *)server->info.host);
	free(server);
}

struct sink *server_create(const struct catalog *catalog, const struct server_options *options)
{
	struct server *server = xcalloc(1, sizeof(*server));

	*server = (struct server){
		.sink = { server_begin, server_sample, server_loss, server_flush, server_forget,
			  server_end, server_destroy },
		.options = *options,
		.catalog = catalog,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (!listener_open(&server->listener, options->address) &&
	    (server->wake_fd >= 0 || !fail_errno("cannot listen on %s", options->address)))
		return &server->sink;
	server_destroy(&server->sink);
	return NULL;
}
