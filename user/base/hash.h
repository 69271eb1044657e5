/*
 * Hashes. None may stand in for equality. Tables use the keyed ones, whose key is new in each run,
 * so no input can be made to crowd a table.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The same in every run and release: the names of rotated files depend on it. */
uint64_t hash_bytes(const void *bytes, size_t size);
uint64_t keyed_hash_bytes(const void *bytes, size_t size);

extern uint64_t hash_key[24];

static inline uint64_t folded_product(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* One round would leave evenly spaced numbers in clumps under some keys. */
static inline uint64_t keyed_hash_number(uint64_t number)
{
	return folded_product(folded_product(number ^ hash_key[0], hash_key[1]),
			      0x9e3779b97f4a7c15);
}
