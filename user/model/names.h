/* The words by which files and options name the model's kinds. They never change. */
#pragma once

#include "user/model/sink.h"

const char *frame_kind_name(enum frame_kind kind);
const char *profile_kind_name(enum profile_kind kind);

/* An unknown word gives the first kind: native, or CPU. */
enum frame_kind frame_kind_named(const char *name);
enum profile_kind profile_kind_named(const char *name);
