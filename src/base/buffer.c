#include "base/buffer.h"

#include <fcntl.h>
#include <stdarg.h>

#include "base/util.h"

void tk_buffer_clear(struct tk_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct tk_buffer){ 0 };
}

uint8_t *tk_buffer_extend(struct tk_buffer *buffer, size_t len)
{
	if (len >= SIZE_MAX / 2 - buffer->len)
		buffer->failed = true;
	if (buffer->failed)
		return NULL;
	/* One byte stays spare for tk_buffer_string(). */
	if (buffer->len + len >= buffer->cap) {
		size_t cap = TK_MAX(buffer->len + len + 1, buffer->cap * 2 + 64);
		uint8_t *grown = realloc(buffer->data, cap);

		if (!grown) {
			buffer->failed = true;
			return NULL;
		}
		buffer->data = grown;
		buffer->cap = cap;
	}
	buffer->len += len;
	return buffer->data + buffer->len - len;
}

void tk_buffer_add(struct tk_buffer *buffer, const void *bytes, size_t len)
{
	uint8_t *room = tk_buffer_extend(buffer, len);

	if (room && len)
		memcpy(room, bytes, len);
}

void tk_buffer_add_string(struct tk_buffer *buffer, const char *text)
{
	tk_buffer_add(buffer, text, strlen(text));
}

void tk_buffer_add_uint(struct tk_buffer *buffer, uint64_t value, size_t size)
{
	tk_buffer_add(buffer, &value, size);
}

void tk_buffer_add_uleb(struct tk_buffer *buffer, uint64_t value)
{
	uint8_t *room = tk_buffer_extend(buffer, 10);

	if (!room)
		return;
	for (; value >= 0x80; value >>= 7)
		*room++ = (uint8_t)(value | 0x80);
	*room++ = (uint8_t)value;
	buffer->len = (size_t)(room - buffer->data);
}

void tk_buffer_printf(struct tk_buffer *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int len = vsnprintf(NULL, 0, format, args);
	va_end(args);
	char *room = len < 0 ? NULL : (char *)tk_buffer_extend(buffer, (size_t)len);
	if (!room)
		return;
	va_start(args, format);
	vsnprintf(room, (size_t)len + 1, format, args);
	va_end(args);
}

bool tk_buffer_add_fd(struct tk_buffer *buffer, int fd)
{
	const size_t step = 64 * TK_KIB;

	for (;;) {
		uint8_t *room = tk_buffer_extend(buffer, step);

		if (!room) {
			errno = ENOMEM;
			return false;
		}
		ssize_t got = read(fd, room, step);
		buffer->len -= step - (size_t)TK_MAX(got, 0);
		if (got == 0)
			return true;
		if (got < 0 && errno != EINTR)
			return false;
	}
}

bool tk_buffer_add_file(struct tk_buffer *buffer, const char *path)
{
	tk_auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && tk_buffer_add_fd(buffer, fd);
}

const char *tk_buffer_string(struct tk_buffer *buffer)
{
	if (buffer->failed || !buffer->data)
		return "";
	buffer->data[buffer->len] = '\0';
	return (const char *)buffer->data;
}

static ssize_t add_from_stream(void *cookie, const char *bytes, size_t len)
{
	struct tk_buffer *buffer = cookie;

	tk_buffer_add(buffer, bytes, len);
	return buffer->failed ? 0 : (ssize_t)len;
}

FILE *tk_buffer_open(struct tk_buffer *buffer)
{
	return fopencookie(buffer, "w", (cookie_io_functions_t){ .write = add_from_stream });
}

bool tk_buffer_close(FILE *stream)
{
	bool has_failed = !stream || ferror(stream);

	return stream && fclose(stream) == 0 && !has_failed;
}
