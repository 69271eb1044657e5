/* Any bytes are read safely, and alike whether they arrive at once or in pieces. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum dialect dialect = size % 3;
	struct transcript whole = transcribe_log(data, size, size, dialect);
	struct transcript pieces = transcribe_log(data, size, size % 61 + 1, dialect);

	if (whole.has_failed != pieces.has_failed || whole.text.count != pieces.text.count ||
	    !starts_with_bytes(&whole.text, &pieces.text))
		abort();
	vec_free(&whole.text);
	vec_free(&pieces.text);
	return 0;
}
