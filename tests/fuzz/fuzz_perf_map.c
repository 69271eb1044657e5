/* A map that is written in pieces must give the same names as one that is read at once. */
#include <sys/param.h>

#include "symbolize/perf_map.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/scratch_root.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map *growing = perf_map_create(scratch_root(), 1, getuid(), 0);
	struct perf_map *whole = perf_map_create(scratch_root(), 1, getuid(), 0);

	scratch_write("tmp/perf-1.map", O_TRUNC, data, 0);
	for (size_t done = 0, piece; done < size; done += piece) {
		piece = MIN(size - done, size / 8 + 1 + data[done]);
		scratch_write("tmp/perf-1.map", O_APPEND, data + done, piece);
		perf_map_refresh(growing);
	}
	perf_map_refresh(whole);
	for (uint64_t address = 0; address < 256; address += 7)
		if (strcmp(perf_map_lookup(growing, address) ?: "",
			   perf_map_lookup(whole, address) ?: "") != 0)
			abort();
	perf_map_destroy(growing);
	perf_map_destroy(whole);
	return 0;
}
