#include "user/capture/mailbag.h"

#include "user/capture/side_band.h"

enum {
	KEPT_BUFFER_SIZE = 256 << 10
};

void mailbag_free(struct mailbag *bag)
{
	vec_free(&bag->letters);
	vec_free(&bag->bytes);
	bag->next = 0;
}

void mailbag_post(struct mailbag *bag, struct letter letter, const void *bytes)
{
	letter.offset = bag->bytes.count;
	put_bytes(&bag->bytes, bytes, letter.size);
	vec_push(&bag->letters, letter);
}

static void empty(struct mailbag *bag)
{
	bag->letters.count = bag->bytes.count = bag->next = 0;
	if (bag->bytes.capacity > KEPT_BUFFER_SIZE)
		mailbag_free(bag);
}

/* The few letters that are left over join the many that are new, and not the other way round. */
void mailbag_take_all(struct mailbag *bag, struct mailbag *from)
{
	struct mailbag left_over = *bag;

	*bag = *from;
	for (size_t i = left_over.next; i < left_over.letters.count; i++)
		mailbag_post(bag, left_over.letters.items[i],
			     left_over.bytes.items + left_over.letters.items[i].offset);
	empty(&left_over);
	*from = left_over;
}

static struct event open_letter(const struct mailbag *bag, const struct letter *letter)
{
	const void *bytes = bag->bytes.items + letter->offset;
	struct event event = { .time_ns = letter->time_ns, .pid = letter->pid };
	const struct reuse_record *reuse = bytes;

	switch (letter->source) {
	case FROM_SAMPLER:
		event.type = EVENT_SAMPLE;
		event.records = cursor_over(bytes, letter->size);
		break;
	case FROM_REUSE:
		event.type = EVENT_UNMAP;
		event.mapping = (struct mapping_report){ .start = reuse->start, .end = reuse->end };
		break;
	case FROM_SIDE_BAND:
		side_band_parse(cursor_over(bytes, letter->size), &event);
		break;
	case FROM_BLINDNESS:
		event.type = EVENT_BLIND;
		event.until_ns = *(const uint64_t *)bytes;
		break;
	}
	event.cpu = letter->cpu;
	return event;
}

static int compare_letters(const void *left, const void *right)
{
	const struct letter *a = left;
	const struct letter *b = right;

	return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
					: COMPARE(a->number, b->number);
}

void mailbag_deliver(struct mailbag *bag, uint64_t until_ns, event_handler *handle, void *context)
{
	vec_sort(&bag->letters, compare_letters);
	while (bag->next < bag->letters.count &&
	       bag->letters.items[bag->next].time_ns <= until_ns) {
		struct event event = open_letter(bag, &bag->letters.items[bag->next++]);

		handle(context, &event);
	}
	if (bag->next == bag->letters.count)
		empty(bag);
}

void mailbag_peek(const struct mailbag *bag, uint32_t pid, event_handler *handle, void *context)
{
	for (size_t i = bag->next; i < bag->letters.count; i++) {
		const struct letter *letter = &bag->letters.items[i];

		if (letter->pid != pid || letter->source != FROM_SIDE_BAND)
			continue;

		struct event event = open_letter(bag, letter);

		handle(context, &event);
	}
}
