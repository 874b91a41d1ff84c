/* A small web server for profiles. All of it lies under a random path, since any page in a
 * browser can send requests to loopback. It answers on the thread that calls tk_server_work(). */
#pragma once

#include "base/buffer.h"
#include "base/util.h"

#define TK_TYPE_HTML "text/html; charset=utf-8"
#define TK_TYPE_JSON "application/json"

struct tk_request {
	const char *path; /* what follows the random part and its slash */
	/* From the query, or NULL. The Firefox Profiler's way of asking for a source file comes as
	 * this, with the path "source". */
	const char *file;
	void *connection;
};

/* From the query, or NULL. */
const char *tk_request_value(const struct tk_request *request, const char *key);

struct tk_reply {
	const char *type; /* NULL for "not found" */
	struct tk_buffer body;
};

struct tk_server_options {
	const char *address; /* numeric */
	uint16_t port;       /* 0 for any that is free */
	bool (*answer)(void *context, const struct tk_request *request, struct tk_reply *reply,
	               struct tk_error *err);
	void *context;
	bool is_public; /* so it has no random path */
};

struct tk_server;

struct tk_server *tk_server_new(const struct tk_server_options *options, struct tk_error *err);
void tk_server_free(struct tk_server *server);
TK_DEFINE_AUTO(tk_server_free, struct tk_server)

/* Without a slash at its end. */
const char *tk_server_url(const struct tk_server *server);

/* Waits for at most that long, and answers what has come. */
void tk_server_work(struct tk_server *server, int timeout_ms);
