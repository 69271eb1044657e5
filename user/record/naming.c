#include "user/record/naming.h"

static int lowest_first(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

address_list naming_new_addresses(const struct naming *naming, enum raw_frame_kind kind,
				  const void *owner, const struct intmap *known)
{
	address_list addresses = { 0 };
	size_t kept = 0;

	for (size_t at = 0; at < naming->messages->count;) {
		const struct message *message = (const void *)(naming->messages->items + at);
		const struct raw_frame *frames = message_frames(message);

		at += message_size(message);
		if (message->type != MESSAGE_SAMPLE ||
		    (kind == RAW_GENERATED && message->sample.origin != owner))
			continue;
		for (size_t i = 0; i < message->sample.depth; i++)
			if (frames[i].kind == kind &&
			    (kind == RAW_GENERATED || frames[i].binary == owner) &&
			    !intmap_get(known, frames[i].address))
				vec_push(&addresses, frames[i].address);
	}
	vec_sort(&addresses, lowest_first);
	vec_for_each(address, &addresses)
		if (!kept || *address != addresses.items[kept - 1])
			addresses.items[kept++] = *address;
	addresses.count = kept;
	return addresses;
}
