/* The commands that a client of eventlog-socket may send. They get no reply. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum control_command {
	CONTROL_NONE,
	CONTROL_START,
	CONTROL_STOP,
};

/* All zeroes is the start of a connection. */
struct control_parser {
	size_t matched;
};

/* Takes one byte. All but ghc-stack-profiler's two commands is passed over. */
enum control_command control_parse(struct control_parser *parser, uint8_t byte);
