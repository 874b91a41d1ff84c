/* SHA-256, of FIPS 180-4. It is here because the core builds with libc alone. Any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TK_SHA256_SIZE 32

void tk_sha256(const void *bytes, size_t len, uint8_t digest[TK_SHA256_SIZE]);
