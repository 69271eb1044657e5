/* From the recordings that the user names to those that are opened. */
#pragma once

#include "user/eventlog/playback.h"
#include "user/profile/filter.h"

typedef VEC(struct playback_input) path_list;

void path_list_free(path_list *paths);
/* A directory stands for those of its recordings that the filter's range of time can touch. */
void path_list_add(path_list *paths, const struct filter *filter, const char *location);
