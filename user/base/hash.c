#include "user/base/hash.h"

#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
	KERNEL_RANDOM_SIZE = 16
};

uint64_t hash_key[24];

/* The kernel gives every program some random bytes, so this cannot fail or block. */
__attribute__((constructor)) static void choose_key(void)
{
	const void *random = (const void *)getauxval(AT_RANDOM);

	for (size_t i = 0; i < sizeof(hash_key) / sizeof(*hash_key); i++)
		hash_key[i] = XXH3_64bits_withSeed(random, KERNEL_RANDOM_SIZE, i);
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

uint64_t keyed_hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits_withSecret(bytes, size, hash_key, sizeof(hash_key));
}
