/* Errors that carry a message. A call that can fail returns bool or NULL and fills the
 * struct tk_error that it takes last. An error belongs to one thread at a time. */
#pragma once

#include <stdbool.h>

#define TK_PRINTF(format_arg) __attribute__((format(printf, format_arg, (format_arg) + 1)))

struct tk_error {
	int code; /* an errno value, or 0 */
	char message[2048];
};

/* Replaces the message. A nonzero code adds its description. err may be NULL. */
void tk_error_set(struct tk_error *err, int code, const char *format, ...) TK_PRINTF(3);

/* Adds a line that says what the user can do. */
void tk_error_advise(struct tk_error *err, const char *format, ...) TK_PRINTF(2);

/* Puts "CONTEXT: " in front of the message. */
void tk_error_wrap(struct tk_error *err, const char *format, ...) TK_PRINTF(2);

static inline bool tk_false(void)
{
	return false;
}

/* Sets the error and yields false, for `return tk_fail(...)`. */
#define tk_fail(...) (tk_error_set(__VA_ARGS__), tk_false())
#define tk_fail_memory(err) tk_fail(err, 0, "out of memory")
