/* One connection's own eventlog, and the part of it that is yet to be sent. */
#pragma once

#include "user/eventlog/encoder.h"
#include "user/stream/control.h"

struct client {
	int fd;
	bool is_greeted;
	bool has_finished_talking;
	struct control_parser control;

	struct eventlog_encoder encoder;
	byte_vec encoded; /* It may end in an open block. */
	byte_vec ready;
	size_t sent; /* Of `ready`. */
	uint64_t untold_losses;
};

/* Takes `fd` over. */
struct client *client_create(int fd, const struct catalog *catalog);
void client_destroy(struct client *client);

size_t client_backlog(const struct client *client);

/* These use the catalog. Beyond a backlog of `limit` they only count what the client misses. */
void client_greet(struct client *client, const struct stream_info *info, size_t limit);
void client_add_sample(struct client *client, const struct sample *sample, size_t limit);
void client_add_loss(struct client *client, const struct loss *loss, size_t limit);
void client_tell_losses(struct client *client, uint64_t time_ns, size_t limit);

/* Lets what has been encoded be sent. */
void client_release(struct client *client);

/* Neither blocks. Both return false once the connection is broken. */
bool client_send(struct client *client);
/* `command` gets the last one that has come, if any has. */
bool client_receive(struct client *client, enum control_command *command);
