#include "symbolize/demangle.h"
#include "symbolize/ghc.h"
#include "tests/fuzz/fuzz.h"
#include "user/base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *symbol = xstrndup((const char *)data, size);
	AUTO_FREE char *as_native = readable_name(symbol);
	AUTO_FREE char *as_haskell = haskell_name(symbol, NULL);

	if (strlen(as_native) > MAX_NAME_LENGTH)
		abort();
	touch_string(as_haskell);
	return 0;
}
