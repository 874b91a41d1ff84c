/* A process whose memory is the input, over and over. */
#pragma once

#include "fuzz.h"

#include "base/reader.h"
#include "base/util.h"
#include "process/remote.h"

#define START 0x10000
#define MOST_READS 2000

struct image {
	struct tk_reader bytes;
	unsigned reads;
};

/* The readers copy their tk_remote, so nothing can follow it. */
static struct image image;

static size_t read_image(__attribute__((unused)) const struct tk_remote *remote, uint64_t mem_addr,
                         uint8_t *bytes, size_t len)
{
	if (image.reads++ > MOST_READS || len > 64 * TK_KIB)
		return 0;
	for (size_t i = 0; i < len; i++)
		bytes[i] = image.bytes.data[(mem_addr - START + i) % image.bytes.len];
	return len;
}
