/* Why a thread waits, as the labels of its samples say it. docs/wall-time.md explains each reason.
 * Any thread. */
#pragma once

#include "profile/profile.h"

#define TK_LABEL_WAIT "wait"       /* the reason */
#define TK_LABEL_WAIT_ON "wait_on" /* a path, a kind of socket, a lock's kind or class */
#define TK_LABEL_LOCK "wait_lock"  /* its address, which tells a program's locks apart */

/* What a thread waits on in a futex, until its frames say more. */
#define TK_WAIT_ON_FUTEX "futex"
#define TK_WAIT_ON_MUTEX "pthread mutex"
#define TK_WAIT_ON_RWLOCK "pthread rwlock"

/* The metric whose samples are the stacks of locks' holders, weighed by the waits behind them. */
#define TK_METRIC_HOLDERS "lock-holders"

enum tk_reason {
	TK_REASON_NONE, /* it is running */
	TK_REASON_LOCK,
	TK_REASON_IDLE,
	TK_REASON_SLEEP,
	TK_REASON_NETWORK,
	TK_REASON_DISK,
	TK_REASON_PIPE,
	TK_REASON_CHILD,
	TK_REASON_PAGE_FAULT,
	TK_REASON_INTERPRETER_LOCK,
	TK_REASON_GC,
	TK_REASON_STOPPED,
	TK_REASON_OTHER,
	TK_REASON_CPU,
	TK_REASON_QUOTA,
	TK_REASON_COUNT
};

/* "running" for none. */
const char *tk_reason_name(enum tk_reason reason);

/* By its label. A wait without one, or with one from a later release, is "other" or "cpu". */
enum tk_reason tk_sample_reason(const struct tk_profile *profile, const struct tk_sample *sample);

static inline bool tk_reason_is_lock(enum tk_reason reason)
{
	return reason == TK_REASON_LOCK || reason == TK_REASON_INTERPRETER_LOCK;
}

/* The set with its three labels about waiting replaced. An empty text leaves one out. A `wait`
 * that is no reason is the program's own label, and stays. */
uint32_t tk_profile_label_wait(struct tk_profile *profile, uint32_t labels, enum tk_reason reason,
                               const char *on, const char *lock);

/* The location at the root of a waker's stack: "[woken by NAME]", whose line is that thread's id,
 * or 0. */
uint32_t tk_profile_waker_root(struct tk_profile *profile, const char *name, uint32_t tid);
