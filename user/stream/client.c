#include "user/stream/client.h"

#include <sys/socket.h>

enum {
	KEPT_CAPACITY = 256 << 10
};

struct client *client_create(int fd, const struct catalog *catalog)
{
	struct client *client = xcalloc(1, sizeof(*client));

	client->fd = fd;
	eventlog_encoder_init(&client->encoder, catalog, &client->encoded);
	return client;
}

void client_destroy(struct client *client)
{
	close_at(&client->fd);
	eventlog_encoder_forget(&client->encoder);
	vec_free(&client->encoded);
	vec_free(&client->ready);
	free(client);
}

size_t client_backlog(const struct client *client)
{
	return client->encoded.count + client->ready.count;
}

void client_greet(struct client *client, const struct stream_info *info, size_t limit)
{
	if (client->is_greeted)
		return;
	client->is_greeted = true;
	eventlog_encode_begin(&client->encoder, info);
	/* Definitions that would fill the backlog come one by one, each before its first use. */
	if (catalog_memory(client->encoder.catalog) < limit / 4)
		eventlog_encode_definitions(&client->encoder);
}

void client_tell_losses(struct client *client, uint64_t time_ns, size_t limit)
{
	struct loss loss = { time_ns, client->untold_losses, .why = "client-slow" };

	if (!loss.count || client_backlog(client) >= limit)
		return;
	eventlog_encode_loss(&client->encoder, &loss);
	client->untold_losses = 0;
}

void client_add_sample(struct client *client, const struct sample *sample, size_t limit)
{
	client_tell_losses(client, sample->time_ns, limit);
	if (client_backlog(client) < limit)
		eventlog_encode_sample(&client->encoder, sample);
	else
		client->untold_losses++;
}

void client_add_loss(struct client *client, const struct loss *loss, size_t limit)
{
	if (client_backlog(client) < limit)
		eventlog_encode_loss(&client->encoder, loss);
	else
		client->untold_losses += loss->count;
}

static void empty(byte_vec *buffer)
{
	if (buffer->capacity > KEPT_CAPACITY)
		vec_free(buffer);
	buffer->count = 0;
}

void client_release(struct client *client)
{
	eventlog_encode_pause(&client->encoder);
	put_bytes(&client->ready, client->encoded.items, client->encoded.count);
	empty(&client->encoded);
}

bool client_send(struct client *client)
{
	byte_vec *ready = &client->ready;

	if (!ready->count)
		return true;

	ssize_t size = send(client->fd, ready->items + client->sent, ready->count - client->sent,
			    MSG_NOSIGNAL);

	if (size < 0)
		return errno == EAGAIN || errno == EINTR;
	client->sent += (size_t)size;
	/* Moving the rest only once it is the smaller part keeps the cost of each byte constant. */
	if (client->sent >= ready->count / 2) {
		ready->count -= client->sent;
		memmove(ready->items, ready->items + client->sent, ready->count);
		client->sent = 0;
	}
	if (!ready->count)
		empty(ready);
	return true;
}

bool client_receive(struct client *client, enum control_command *command)
{
	uint8_t bytes[4096];
	ssize_t size = recv(client->fd, bytes, sizeof(bytes), 0);

	if (size < 0)
		return errno == EAGAIN || errno == EINTR;
	/* A client that has shut only its own side, as nc does, still listens. */
	client->has_finished_talking = !size;
	for (ssize_t i = 0; i < size; i++) {
		enum control_command found = control_parse(&client->control, bytes[i]);

		if (found)
			*command = found;
	}
	return true;
}
