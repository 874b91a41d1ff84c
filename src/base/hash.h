/* Hashes for tables in memory, and the CRC-32 that files carry. Any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t tk_hash_u64(uint64_t value)
{
	__uint128_t product = (__uint128_t)(value ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* A number that looks random, even for seeds that count up, as a single hash does not. */
static inline uint64_t tk_random_from(uint64_t seed)
{
	return tk_hash_u64(tk_hash_u64(tk_hash_u64(seed)));
}

uint64_t tk_hash_bytes(const void *bytes, size_t len);

/* The CRC-32 of zlib and .gnu_debuglink. Start with 0, and pass the result on to continue. */
uint32_t tk_crc32(uint32_t crc, const void *bytes, size_t len);
