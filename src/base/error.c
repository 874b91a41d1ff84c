#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct tk_error *err, const char *text)
{
	size_t used = strlen(err->message);
	size_t len = strnlen(text, sizeof(err->message) - used - 1);

	memcpy(err->message + used, text, len);
	err->message[used + len] = '\0';
}

void tk_error_set(struct tk_error *err, int code, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	err->code = code;
	if (code) {
		append(err, ": ");
		append(err, strerror(code));
	}
}

void tk_error_advise(struct tk_error *err, const char *format, ...)
{
	char advice[sizeof(err->message)];
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	vsnprintf(advice, sizeof(advice), format, args);
	va_end(args);
	append(err, "\n");
	append(err, advice);
}

void tk_error_wrap(struct tk_error *err, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	struct tk_error inner = *err;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	append(err, ": ");
	append(err, inner.message);
}
