/* What a client sends. The parser must find just the commands that a plain search finds. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "user/stream/control.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char prefix[] = "\xf0\x9e\x97\x8c\x00\x12ghc-stack-profiler";
	const size_t length = sizeof(prefix) - 1;
	struct control_parser parser = { 0 };

	for (size_t i = 0; i < size; i++) {
		int follows_prefix = i >= length && !memcmp(data + i - length, prefix, length);
		unsigned int expected = follows_prefix && data[i] <= CONTROL_STOP ? data[i] : 0;

		if (control_parse(&parser, data[i]) != expected)
			__builtin_trap();
	}
	return 0;
}
