/* A piece of text that need not end with a NUL. It owns nothing. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct tk_slice {
	const char *at;
	size_t len;
};

/* The arguments for "%.*s". */
#define TK_SLICE_ARGS(slice) (int)(slice).len, (slice).at

static inline struct tk_slice tk_slice_of(const char *text)
{
	return (struct tk_slice){ text, strlen(text) };
}

static inline struct tk_slice tk_slice_between(const char *start, const char *end)
{
	return (struct tk_slice){ start, (size_t)(end - start) };
}

static inline const char *tk_slice_end(struct tk_slice slice)
{
	return slice.at + slice.len;
}

static inline bool tk_slice_starts(struct tk_slice slice, const char *prefix)
{
	return slice.len >= strlen(prefix) && memcmp(slice.at, prefix, strlen(prefix)) == 0;
}

static inline bool tk_slice_ends(struct tk_slice slice, const char *suffix)
{
	return slice.len >= strlen(suffix) &&
	       memcmp(tk_slice_end(slice) - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static inline bool tk_slice_is(struct tk_slice slice, const char *text)
{
	return slice.len == strlen(text) && tk_slice_starts(slice, text);
}

/* NULL if it is not there. */
static inline const char *tk_slice_find(struct tk_slice slice, const char *text)
{
	return slice.len ? memmem(slice.at, slice.len, text, strlen(text)) : NULL;
}

/* These two take it off, if it is there. */
static inline bool tk_slice_drop_prefix(struct tk_slice *slice, const char *prefix)
{
	if (!tk_slice_starts(*slice, prefix))
		return false;
	*slice = tk_slice_between(slice->at + strlen(prefix), tk_slice_end(*slice));
	return true;
}

static inline bool tk_slice_drop_suffix(struct tk_slice *slice, const char *suffix)
{
	if (!tk_slice_ends(*slice, suffix))
		return false;
	slice->len -= strlen(suffix);
	return true;
}

static inline bool tk_is_space(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static inline bool tk_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool tk_is_hex_digit(char c)
{
	return tk_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f');
}

static inline struct tk_slice tk_slice_trim_end(struct tk_slice slice)
{
	while (slice.len && tk_is_space(slice.at[slice.len - 1]))
		slice.len--;
	return slice;
}

static inline struct tk_slice tk_slice_trim(struct tk_slice slice)
{
	for (; slice.len && tk_is_space(*slice.at); slice.len--)
		slice.at++;
	return tk_slice_trim_end(slice);
}

/* What comes before the separator, or all of it. Both leave *rest. */
static inline struct tk_slice tk_slice_take(struct tk_slice *rest, char separator)
{
	const char *found = rest->len ? memchr(rest->at, separator, rest->len) : NULL;
	struct tk_slice taken = found ? tk_slice_between(rest->at, found) : *rest;

	*rest = tk_slice_between(tk_slice_end(taken) + !!found, tk_slice_end(*rest));
	return taken;
}

/* What follows the last slash. */
static inline struct tk_slice tk_slice_basename(struct tk_slice path)
{
	const char *slash = path.len ? memrchr(path.at, '/', path.len) : NULL;

	return slash ? tk_slice_between(slash + 1, tk_slice_end(path)) : path;
}
