/* A small web server for one profile. All of it lies under a random path, since any page in a
 * browser can send requests to loopback. It answers on the thread that calls tk_server_work(). */
#pragma once

#include "base/buffer.h"
#include "base/util.h"

struct tk_reply {
	const char *type; /* NULL for "not found" */
	struct tk_buffer body;
};

struct tk_server_options {
	const char *address; /* numeric */
	uint16_t port;       /* 0 for any that is free */
	/* `path` is what follows the random part and its slash. For the Firefox Profiler's way of
	 * asking for a source file, it is "source" and the file's path is in `file`, which is otherwise
	 * NULL. */
	bool (*answer)(void *context, const char *path, const char *file, struct tk_reply *reply,
	               struct tk_error *err);
	void *context;
};

struct tk_server;

struct tk_server *tk_server_new(const struct tk_server_options *options, struct tk_error *err);
void tk_server_free(struct tk_server *server);
TK_DEFINE_AUTO(tk_server_free, struct tk_server)

/* Without a slash at its end. */
const char *tk_server_url(const struct tk_server *server);

/* Waits for at most a tenth of a second, and answers what has come. */
void tk_server_work(struct tk_server *server);
