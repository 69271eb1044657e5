#include "user/capture/side_band.h"

#include <sys/sysmacros.h>
#include <time.h>

void side_band_request(struct perf_event_attr *attributes)
{
	attributes->sample_type = PERF_SAMPLE_TIME;
	attributes->sample_id_all = 1;
	attributes->use_clockid = 1;
	attributes->clockid = CLOCK_MONOTONIC;
	attributes->mmap = 1;
	attributes->mmap2 = 1;
	attributes->comm = 1;
	attributes->comm_exec = 1;
	attributes->task = 1;
}

static void parse_mapping(struct cursor *body, struct mapping_report *mapping)
{
	mapping->start = cursor_le64(body);
	mapping->end = mapping->start + cursor_le64(body);
	mapping->offset = cursor_le64(body);

	uint32_t major = cursor_le32(body);

	mapping->device = makedev(major, cursor_le32(body));
	mapping->inode = cursor_le64(body);
	mapping->generation = cursor_le64(body);
	cursor_take(body, 8); /* Protection and flags. */
	mapping->path = cursor_string(body);
}

static bool parse_process_record(uint32_t type, uint16_t flags, struct cursor *body,
				 struct event *event)
{
	event->pid = cursor_le32(body);
	if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
		event->parent_pid = cursor_le32(body);
	event->tid = cursor_le32(body);
	if ((int32_t)event->pid <= 0) /* Outside our PID namespace. */
		return false;

	if (type == PERF_RECORD_MMAP2) {
		event->type = EVENT_MAP;
		parse_mapping(body, &event->mapping);
		return true;
	}
	if (type == PERF_RECORD_COMM) {
		event->type = flags & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
		event->name = cursor_string(body);
	} else {
		event->type = type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
	}
	return event->pid == event->tid;
}

bool side_band_parse(struct cursor record, struct event *event)
{
	uint32_t type = cursor_le32(&record);
	uint16_t flags = cursor_le16(&record);

	cursor_le16(&record);

	struct cursor body = cursor_split(&record, cursor_left(&record) - sizeof(uint64_t));

	*event = (struct event){ .time_ns = cursor_le64(&record) };
	switch (type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP2:
		return parse_process_record(type, flags, &body, event) && !body.failed;
	case PERF_RECORD_THROTTLE:
		event->type = EVENT_THROTTLE;
		return true;
	case PERF_RECORD_UNTHROTTLE:
		event->type = EVENT_UNTHROTTLE;
		return true;
	case PERF_RECORD_LOST:
		event->type = EVENT_BLIND;
		event->until_ns = event->time_ns;
		return true;
	default:
		return false;
	}
}
