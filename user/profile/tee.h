#pragma once

#include "user/model/sink.h"

/* A sink that feeds both, which it takes over. It can forget if both can. */
struct sink *tee_create(struct sink *first, struct sink *second);
