#include "user/capture/outbox.h"

enum {
	WAKING_SIZE = 256 << 10
};

void origin_destroy(struct origin *origin)
{
	root_unref(origin->root);
	free(origin->executable);
	free(origin->cgroup);
	free(origin->container);
	free(origin);
}

void outbox_init(struct outbox *outbox, size_t limit)
{
	*outbox = (struct outbox){
		.limit = limit,
		.waking_size = WAKING_SIZE,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
}

void outbox_deinit(struct outbox *outbox)
{
	vec_free(&outbox->written);
	vec_free(&outbox->delivered);
}

bool outbox_write(struct outbox *outbox, const struct message *message,
		  const struct raw_frame *frames)
{
	size_t size = message_size(message);

	if (message->type == MESSAGE_SAMPLE &&
	    outbox->backlog + outbox->written.count + size > outbox->limit)
		return false;
	put_bytes(&outbox->written, message, sizeof(*message));
	put_bytes(&outbox->written, frames, size - sizeof(*message));
	return true;
}

/* Empties a buffer, and gives back the memory of one that a burst has swollen. */
static void recycle(byte_vec *buffer)
{
	if (buffer->capacity > 4 * WAKING_SIZE)
		vec_free(buffer);
	buffer->count = 0;
}

static void swap(byte_vec *a, byte_vec *b)
{
	byte_vec kept = *a;

	*a = *b;
	*b = kept;
}

static bool is_ready(const struct outbox *outbox)
{
	return outbox->wants_flush || outbox->is_closed ||
	       outbox->delivered.count >= outbox->waking_size;
}

void outbox_deliver(struct outbox *outbox, bool flush)
{
	pthread_mutex_lock(&outbox->lock);
	if (outbox->delivered.count)
		put_bytes(&outbox->delivered, outbox->written.items, outbox->written.count);
	else
		swap(&outbox->delivered, &outbox->written);
	outbox->wants_flush |= flush;
	outbox->backlog = outbox->delivered.count + outbox->taken_size;

	bool wake = is_ready(outbox);

	pthread_mutex_unlock(&outbox->lock);
	if (wake)
		pthread_cond_signal(&outbox->changed);
	recycle(&outbox->written);
}

void outbox_close(struct outbox *outbox)
{
	outbox_deliver(outbox, false);
	pthread_mutex_lock(&outbox->lock);
	outbox->is_closed = true;
	pthread_mutex_unlock(&outbox->lock);
	pthread_cond_signal(&outbox->changed);
}

bool outbox_take(struct outbox *outbox, byte_vec *batch, bool *flush)
{
	recycle(batch);
	pthread_mutex_lock(&outbox->lock);
	outbox->taken_size = 0;
	while (!is_ready(outbox))
		pthread_cond_wait(&outbox->changed, &outbox->lock);
	swap(batch, &outbox->delivered);
	outbox->taken_size = batch->count;
	*flush = outbox->wants_flush;
	outbox->wants_flush = false;

	bool more = batch->count || !outbox->is_closed;

	pthread_mutex_unlock(&outbox->lock);
	return more;
}
