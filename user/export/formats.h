/* One function for each format. Those that take a profile leave the commit to their caller. */
#pragma once

#include "user/base/outfile.h"
#include "user/profile/profile.h"

/* Takes `file` over. */
struct sink *jsonl_writer_create(struct catalog *catalog, struct outfile *file);

int folded_write(const struct profile *profile, struct outfile *file);
int pprof_write(const struct profile *profile, struct outfile *file);
int speedscope_write(const struct profile *profile, struct outfile *file);

/* A flame graph of `profile`. With a `baseline`, its colours show the change from that. */
int html_draw(const struct profile *profile, const struct profile *baseline, struct outfile *file);
int svg_draw(const struct profile *profile, const struct profile *baseline, struct outfile *file);
