/* Posting to one URL, through libcurl. That brings thirty libraries along, so it is loaded only
 * when a client is made. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/util.h"

#define TK_HTTP_LONGEST_ANSWER TK_MIB

/* All is borrowed, and all but the URL may be NULL. */
struct tk_http_options {
	const char *url;
	const char *ca_file;
	const char *certificate_file; /* the client's */
	const char *key_file;
	uint64_t timeout_ns;
	const _Atomic uint64_t *deadline_ns; /* a request ends within a second of it */
};

struct tk_http_request {
	const char *const *headers; /* up to a NULL */
	const char *tenant;         /* these three may be NULL */
	const char *basic;          /* USER:PASSWORD */
	const char *bearer;
	const struct tk_buffer *body;
};

/* Zeroed, it is ready. The caller clears the body. */
struct tk_http_answer {
	unsigned status;    /* 0 if none came */
	bool is_distrusted; /* none came because TLS could not be agreed on */
	bool is_html;
	uint64_t retry_after_ns;
	struct tk_buffer body; /* cut at TK_HTTP_LONGEST_ANSWER */
};

struct tk_http;

/* Call it while no other thread may be using libcurl. It makes no connection yet. */
struct tk_http *tk_http_new(const struct tk_http_options *options, struct tk_error *err);
void tk_http_free(struct tk_http *http);

/* False, with the cause in err, if no answer came. It follows no redirection. */
bool tk_http_post(struct tk_http *http, const struct tk_http_request *request,
                  struct tk_http_answer *answer, struct tk_error *err);
