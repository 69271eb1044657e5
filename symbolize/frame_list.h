/* The answer to one look-up, with the strings that were made for it. */
#pragma once

#include "symbolize/symbolize.h"

struct frame_list {
	VEC(struct source_frame) frames;
	VEC(char *) strings;
};

/* Takes over `text`, which may be NULL, until the list is cleared. */
static inline const char *frame_list_keep(struct frame_list *list, char *text)
{
	vec_push(&list->strings, text);
	return text;
}

static inline void frame_list_clear(struct frame_list *list)
{
	while (list->strings.count)
		free(list->strings.items[--list->strings.count]);
	list->frames.count = 0;
}

static inline void frame_list_free(struct frame_list *list)
{
	frame_list_clear(list);
	vec_free(&list->frames);
	vec_free(&list->strings);
}
