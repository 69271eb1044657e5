#pragma once

#include "user/base/outfile.h"
#include "user/model/sink.h"

/* A sink that writes an eventlog to `file`, which it takes over. */
struct sink *eventlog_writer_create(struct catalog *catalog, struct outfile *file);
