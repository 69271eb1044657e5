/* --binary: names for a GHC log's frames from the program that wrote it. */
#pragma once

#include "user/eventlog/dictionary.h"

struct ipe_source *binary_names_open(const char *path);
void binary_names_close(struct ipe_source *source);
