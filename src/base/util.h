/* Self-releasing locals and the few macros that every module uses. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TK_COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* These three evaluate an argument twice. */
/* These evaluate an argument twice, so it must not read a clock. `./dev lint` checks that. */
#define TK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TK_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TK_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define TK_KIB ((size_t)1024)
#define TK_MIB (1024 * TK_KIB)

static inline void tk_free_local(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *fd if it is open and sets it to -1. Leaves errno alone. */
static inline void tk_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline void tk_fclose_local(FILE **file)
{
	if (*file)
		fclose(*file);
}

#define tk_auto(release) __attribute__((cleanup(release)))
#define tk_auto_free tk_auto(tk_free_local)
#define tk_auto_close tk_auto(tk_close)
#define tk_auto_fclose tk_auto(tk_fclose_local)

/* Defines NAME_local, so that `tk_auto(NAME_local) struct x *p` calls NAME(p). */
#define TK_DEFINE_AUTO(name, type) \
	static inline void name##_local(type **pointer) /* NOLINT(bugprone-macro-parentheses) */ \
	{ \
		name(*pointer); \
	}

/* Yields a self-releasing pointer and leaves NULL in its place. */
#define tk_move(pointer) \
	({ \
		__auto_type moved_ = (pointer); \
		(pointer) = NULL; \
		moved_; \
	})

#define tk_swap(a, b) \
	({ \
		__auto_type swapped_ = (a); \
		(a) = (b); \
		(b) = swapped_; \
	})

static inline int tk_move_fd(int *fd)
{
	int moved = *fd;

	*fd = -1;
	return moved;
}

/* part / whole in percent, or 0 of nothing. */
static inline double tk_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
