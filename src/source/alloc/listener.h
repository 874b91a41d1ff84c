/* The socket that takes in the rings of processes, as event/alloc_ring.h describes. One thread at a
 * time. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/util.h"
#include "base/vec.h"
#include "event/alloc_ring.h"

struct tk_listener {
	int fd;
	struct tk_hook_config config; /* for the hooks */
	/* Those that have connected, and not yet sent anything. */
	TK_VEC(struct tk_caller {
		int fd;
		uint64_t since_ns;
	}) callers;
};

#define TK_LISTENER_CLOSED \
	{ \
		.fd = -1 \
	}

/* Without a path it gets an abstract name, and with one the caller must set config.address. */
bool tk_listener_open(struct tk_listener *listener, uint64_t interval, const char *path,
                      struct tk_error *err);
void tk_listener_close(struct tk_listener *listener);

/* The next ring that has come, mapped, and its process; or NULL. It never waits. */
struct tk_alloc_ring *tk_listener_take(struct tk_listener *listener, pid_t *pid);
/* Tells its process to stop, and gives its memory back. */
void tk_ring_release(struct tk_alloc_ring *ring);

/* As TK_HOOK_VARIABLE has it. */
void tk_hook_config_add(const struct tk_hook_config *config, struct tk_buffer *text);
