#include "user/stream/control.h"

/* The magic, version 0, and the namespace after its length. Its first byte occurs only once. */
static const uint8_t prefix[] = "\xf0\x9e\x97\x8c\x00\x12ghc-stack-profiler";

enum control_command control_parse(struct control_parser *parser, uint8_t byte)
{
	size_t matched = parser->matched;

	if (matched < sizeof(prefix) - 1 && byte == prefix[matched]) {
		parser->matched++;
		return CONTROL_NONE;
	}
	parser->matched = byte == prefix[0];
	return matched == sizeof(prefix) - 1 && byte <= CONTROL_STOP ? byte : CONTROL_NONE;
}
