#include "user/otlp/sender.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "user/base/clock.h"
#include "user/otlp/transport.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (30 * NS_PER_SECOND)
#define WARNING_INTERVAL_NS (60 * NS_PER_SECOND)
#define STOP_CHECK_NS (100 * NS_PER_MS)

enum {
	LONGEST_CAUSE = 400
};

struct request {
	STAILQ_ENTRY(request) link;
	byte_vec body;
	struct otlp_contents contents;
};

struct otlp_sender {
	struct otlp_sender_options options;
	struct otlp_transport *transport;
	pthread_t thread;
	bool is_running;
	atomic_bool is_stopped; /* Set under the lock. */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	STAILQ_HEAD(, request) queue;
	size_t held_size; /* The request in flight included. */
	struct otlp_totals totals;
	char *cause;
	uint64_t progress_ns; /* When a request was last settled, or the queue last empty. */
	uint64_t backoff_ns;  /* 0 while all is well. */
	uint64_t retry_ns;
	uint64_t earliest_retry_ns; /* As the server asked. */
	uint64_t next_warning_ns;
	uint64_t told_drops;
	bool has_warned_of_outage;
};

static size_t request_size(const struct request *request)
{
	return sizeof(*request) + request->body.count;
}

static struct request *take_oldest(struct otlp_sender *sender)
{
	struct request *request = STAILQ_FIRST(&sender->queue);

	STAILQ_REMOVE_HEAD(&sender->queue, link);
	return request;
}

static void settle(struct otlp_sender *sender, struct request *request, uint64_t *total)
{
	*total += request->contents.samples;
	sender->held_size -= request_size(request);
	vec_free(&request->body);
	free(request);
}

static void wait_until(struct otlp_sender *sender, uint64_t deadline_ns)
{
	struct timespec deadline = { (time_t)(deadline_ns / NS_PER_SECOND),
				     (long)(deadline_ns % NS_PER_SECOND) };

	pthread_cond_timedwait(&sender->changed, &sender->lock, &deadline);
}

static void keep_cause(struct otlp_sender *sender, const char *message)
{
	/* It is cut only now, or half a secret could get through. */
	AUTO_FREE char *safe = otlp_endpoint_redact(sender->options.endpoint, message);

	free(sender->cause);
	sender->cause = xstrndup(safe, LONGEST_CAUSE);
}

static void schedule_retry(struct otlp_sender *sender, uint64_t asked_ns, uint64_t now_ns)
{
	sender->backoff_ns = MIN(MAX(2 * sender->backoff_ns, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);

	/* The clock's low digits are jitter enough to keep a fleet from retrying in step. */
	uint64_t jitter_ns = sender->backoff_ns / 2 / 1000 * (now_ns % 1000);

	sender->earliest_retry_ns = now_ns + asked_ns;
	sender->retry_ns = now_ns + MAX(asked_ns, sender->backoff_ns / 2 + jitter_ns);
}

/* Returns what has become of the request, in words. */
static const char *apply(struct otlp_sender *sender, struct request *request,
			 const struct otlp_verdict *verdict, uint64_t now_ns)
{
	struct otlp_totals *totals = &sender->totals;

	if (verdict->outcome == OTLP_RETRY || verdict->outcome == OTLP_MISCONFIGURED) {
		STAILQ_INSERT_HEAD(&sender->queue, request, link);
		schedule_retry(sender, verdict->delay_ns, now_ns);
		if (verdict->outcome == OTLP_MISCONFIGURED && !sender->options.is_live)
			sender->is_stopped = true;
		return "will retry";
	}
	sender->backoff_ns = 0;
	sender->progress_ns = now_ns;
	if (verdict->outcome == OTLP_REJECTED ||
	    verdict->rejected_profiles >= request->contents.profiles) {
		settle(sender, request, &totals->rejected);
		return "rejected";
	}
	totals->rejected_profiles += verdict->rejected_profiles;
	settle(sender, request,
	       verdict->rejected_profiles ? &totals->partly_rejected : &totals->accepted);
	return verdict->rejected_profiles ? "rejected in part" : "accepted with a warning";
}

/* Returns a line for the user, or NULL: one when trouble starts or ends, else one a minute. */
static char *conclude(struct otlp_sender *sender, struct request *request,
		      const struct otlp_verdict *verdict)
{
	uint64_t now_ns = monotonic_ns();
	bool was_cancelled = sender->is_stopped;
	const char *fate = apply(sender, request, verdict, now_ns);
	AUTO_BUFFER byte_vec line = { 0 };

	if (verdict->message && !was_cancelled)
		keep_cause(sender, verdict->message);
	if (sender->is_stopped)
		return NULL;
	if (verdict->message && now_ns >= sender->next_warning_ns) {
		put_format(&line, "%s: %s", fate, sender->cause);
		sender->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
		sender->has_warned_of_outage = sender->backoff_ns;
	} else if (!verdict->message && sender->has_warned_of_outage) {
		put_string(&line, "sending again");
		sender->has_warned_of_outage = false;
	} else if (sender->totals.dropped > sender->told_drops &&
		   now_ns >= sender->next_warning_ns) {
		put_string(&line, "it is too slow");
		sender->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
	} else {
		return NULL;
	}
	sender->told_drops = sender->totals.dropped;
	if (sender->totals.dropped)
		put_format(&line, "; %" PRIu64 " samples dropped so far", sender->totals.dropped);
	return xstrdup(buffer_string(&line));
}

/* Neither the network nor a blocked stderr may hold the lock, which the source needs. */
static void deliver_oldest(struct otlp_sender *sender)
{
	struct request *request = take_oldest(sender);

	pthread_mutex_unlock(&sender->lock);

	struct otlp_verdict verdict = otlp_transport_call(sender->transport, &request->body);

	pthread_mutex_lock(&sender->lock);

	AUTO_FREE char *line = conclude(sender, request, &verdict);

	pthread_cond_broadcast(&sender->changed);
	pthread_mutex_unlock(&sender->lock);
	if (line)
		tell_user("%s: %s", sender->options.endpoint->name, line);
	free(verdict.message);
	pthread_mutex_lock(&sender->lock);
}

static void *run(void *argument)
{
	struct otlp_sender *sender = argument;

	pthread_mutex_lock(&sender->lock);
	while (!sender->is_stopped) {
		if (STAILQ_EMPTY(&sender->queue))
			pthread_cond_wait(&sender->changed, &sender->lock);
		else if (monotonic_ns() < sender->retry_ns)
			wait_until(sender, sender->retry_ns);
		else
			deliver_oldest(sender);
	}
	pthread_mutex_unlock(&sender->lock);
	return NULL;
}

struct otlp_sender *otlp_sender_create(const struct otlp_sender_options *options)
{
	struct otlp_sender *sender = xcalloc(1, sizeof(*sender));
	pthread_condattr_t attributes;

	sender->options = *options;
	STAILQ_INIT(&sender->queue);
	pthread_mutex_init(&sender->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&sender->changed, &attributes);
	sender->transport = otlp_transport_create(options->endpoint, &sender->is_stopped);
	if (sender->transport && (errno = pthread_create(&sender->thread, NULL, run, sender)))
		fail_errno("cannot start a thread");
	else
		sender->is_running = sender->transport;
	if (!sender->is_running)
		otlp_sender_destroy(take_pointer(sender));
	return sender;
}

static void stop(struct otlp_sender *sender)
{
	pthread_mutex_lock(&sender->lock);
	sender->is_stopped = true;
	pthread_cond_broadcast(&sender->changed);
	pthread_mutex_unlock(&sender->lock);
	if (sender->is_running)
		pthread_join(sender->thread, NULL);
	sender->is_running = false;
	sender->totals.was_cut_short = sender->held_size;
	while (!STAILQ_EMPTY(&sender->queue))
		settle(sender, take_oldest(sender), &sender->totals.dropped);
}

void otlp_sender_destroy(struct otlp_sender *sender)
{
	if (!sender)
		return;
	stop(sender);
	otlp_transport_destroy(sender->transport);
	free(sender->cause);
	free(sender);
}

/* Waits, under the lock, until no more than `size` is held. It stops the sender if it gives up. */
static void wait_for_size(struct otlp_sender *sender, size_t size)
{
	const struct otlp_sender_options *options = &sender->options;
	uint64_t began_ns = monotonic_ns();

	while (sender->held_size > size && !sender->is_stopped) {
		uint64_t now_ns = monotonic_ns();
		uint64_t deadline_ns =
			(options->is_live ? began_ns : sender->progress_ns) + options->patience_ns;

		if (now_ns >= deadline_ns || (!options->is_live && options->should_stop()))
			sender->is_stopped = true;
		else
			wait_until(sender, MIN(deadline_ns, now_ns + STOP_CHECK_NS));
	}
}

int otlp_sender_add(struct otlp_sender *sender, const byte_vec *message,
		    struct otlp_contents contents)
{
	struct request *request = xcalloc(1, sizeof(*request));
	size_t limit = sender->options.queue_size;

	request->body = otlp_make_body(sender->options.endpoint, message);
	request->contents = contents;
	pthread_mutex_lock(&sender->lock);
	if (!sender->held_size)
		sender->progress_ns = monotonic_ns();
	sender->held_size += request_size(request);
	while (sender->options.is_live && sender->held_size > limit &&
	       !STAILQ_EMPTY(&sender->queue))
		settle(sender, take_oldest(sender), &sender->totals.dropped);
	STAILQ_INSERT_TAIL(&sender->queue, request, link);
	pthread_cond_broadcast(&sender->changed);
	if (!sender->options.is_live)
		wait_for_size(sender, limit);
	pthread_mutex_unlock(&sender->lock);
	return sender->is_stopped ? fail("the rest of the input was not read") : 0;
}

static int explain(const struct otlp_sender *sender)
{
	const struct otlp_totals *totals = &sender->totals;
	AUTO_BUFFER byte_vec text = { 0 };

	if (totals->rejected)
		put_format(&text, ", %" PRIu64 " rejected", totals->rejected);
	if (totals->partly_rejected)
		put_format(&text,
			   ", %" PRIu64 " in requests of which %" PRIu64 " profiles were rejected",
			   totals->partly_rejected, totals->rejected_profiles);
	if (totals->dropped)
		put_format(&text, ", %" PRIu64 " dropped unsent", totals->dropped);
	if (!text.count)
		return 0;
	return fail("%s: %" PRIu64 " samples accepted%s: %s", sender->options.endpoint->name,
		    totals->accepted, buffer_string(&text),
		    sender->cause ? sender->cause : "it did not answer in time");
}

int otlp_sender_finish(struct otlp_sender *sender, struct otlp_totals *ret)
{
	pthread_mutex_lock(&sender->lock);
	/* A long back-off must not use up the last chance. */
	if (sender->options.is_live) {
		sender->retry_ns = sender->earliest_retry_ns;
		sender->backoff_ns = 0;
		pthread_cond_broadcast(&sender->changed);
	}
	wait_for_size(sender, 0);
	pthread_mutex_unlock(&sender->lock);
	stop(sender);
	*ret = sender->totals;
	return explain(sender);
}
