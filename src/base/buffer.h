/* Growable bytes. A failed allocation latches `failed` and later writes do nothing, so callers
 * check once at the end. A zeroed buffer is empty. One thread at a time. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/reader.h"

struct tk_buffer {
	uint8_t *data;
	size_t len;
	size_t cap;
	bool failed;
};

void tk_buffer_clear(struct tk_buffer *buffer);

/* Adds len bytes of unset content and returns them, or NULL. */
uint8_t *tk_buffer_extend(struct tk_buffer *buffer, size_t len);

void tk_buffer_add(struct tk_buffer *buffer, const void *bytes, size_t len);
void tk_buffer_add_string(struct tk_buffer *buffer, const char *text);
/* The low `size` bytes of value, little-endian. */
void tk_buffer_add_uint(struct tk_buffer *buffer, uint64_t value, size_t size);
void tk_buffer_add_uleb(struct tk_buffer *buffer, uint64_t value);
void tk_buffer_printf(struct tk_buffer *buffer, const char *format, ...) TK_PRINTF(2);

/* Adds all that fd has left to give. False, with errno set, on failure. */
bool tk_buffer_add_fd(struct tk_buffer *buffer, int fd);
bool tk_buffer_add_file(struct tk_buffer *buffer, const char *path);

/* A stream that adds to the buffer, or NULL. The second accepts that, and is false unless all was
 * added. */
FILE *tk_buffer_open(struct tk_buffer *buffer);
bool tk_buffer_close(FILE *stream);

/* The content as a C string, or "" after a failure. Valid until the next write. */
const char *tk_buffer_string(struct tk_buffer *buffer);

static inline struct tk_reader tk_buffer_reader(const struct tk_buffer *buffer)
{
	return tk_reader_of(buffer->data, buffer->len);
}
