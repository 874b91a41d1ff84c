/* Sends profiles to one backend, batch by batch, and judges its answers. One thread at a time,
 * unless said otherwise. */
#pragma once

#include "net/http.h"
#include "net/protocol.h"

/* Given as it is, or in a file that is read for each request, so that it can be renewed. */
struct tk_secret {
	const char *text;
	const char *file;
};

/* All is borrowed. */
struct tk_push_options {
	const struct tk_protocol *protocol;
	struct tk_http_options http; /* but for its deadline */
	const char *tenant;
	struct tk_secret basic;
	struct tk_secret bearer;
	const char *const *labels; /* "KEY=VALUE" for every program, up to a NULL; or NULL */
	uint64_t max_age_ns;       /* of a store's recordings that are worth sending; or 0 */
};

/* Samples are in ticks. */
struct tk_push_counts {
	uint64_t sent_batches;
	uint64_t failed_batches; /* tries, after which the batch is kept */
	uint64_t refused_batches;
	uint64_t sent_samples;
	uint64_t refused_samples;
	uint64_t sent_bytes;
	uint64_t last_success_unix_ns;
	/* A store's. */
	uint64_t expired_recordings;
	uint64_t unreadable_recordings;
	uint64_t waiting_recordings;
};

enum tk_push_result {
	TK_PUSH_DONE,    /* the backend has taken it, or has refused it for what it is */
	TK_PUSH_LATER,   /* the failure should pass */
	TK_PUSH_CHOKED,  /* likewise, but this very batch may be its cause */
	TK_PUSH_BLOCKED, /* nothing will go until someone mends the address or the credentials */
};

struct tk_pusher;

/* The options must outlive it. */
struct tk_pusher *tk_pusher_new(const struct tk_push_options *options, struct tk_error *err);
void tk_pusher_free(struct tk_pusher *pusher);

const struct tk_push_options *tk_pusher_options(const struct tk_pusher *pusher);

/* Tries the batch that starts at *done. Only with TK_PUSH_DONE does it move that on, and even then
 * not if the batch has been split, to be sent series by series. */
enum tk_push_result tk_pusher_send(struct tk_pusher *pusher, const struct tk_batches *batches,
                                   size_t *done);

/* How long to wait after a failure: from half a second up to a minute, or as the backend asked. */
uint64_t tk_pusher_pause_ns(const struct tk_pusher *pusher);
/* Why the last try failed. */
const char *tk_pusher_failure(const struct tk_pusher *pusher);

/* For a spool to add to the counts, with the number of waiting recordings replaced; and to add a
 * notice, of which it is only the first with that key. */
void tk_pusher_count(struct tk_pusher *pusher, uint64_t expired, uint64_t unreadable,
                     uint64_t waiting);
void tk_pusher_notify(struct tk_pusher *pusher, const char *key, const struct tk_error *notice);

/* The rest are for any thread. */

/* From that time on, every try fails. */
void tk_pusher_set_deadline(struct tk_pusher *pusher, uint64_t deadline_ns);
struct tk_push_counts tk_pusher_counts(struct tk_pusher *pusher);
/* Fills err with something to tell the user. Each kind of failure is told once, and again only if
 * it has ended in between. False if there is nothing. */
bool tk_pusher_take_notice(struct tk_pusher *pusher, struct tk_error *err);
