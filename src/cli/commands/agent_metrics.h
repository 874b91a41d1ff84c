/* The agent's counters in Prometheus's text form, over HTTP and in a file. Main thread only. */
#pragma once

#include "cli/options/options.h"
#include "net/pusher.h"
#include "net/server.h"
#include "store/roller.h"

/* Zeroed, it shows nothing. */
struct tk_metrics {
	struct tk_roller *roller; /* these two are borrowed, and for the owner to set */
	struct tk_pusher *pusher; /* may be NULL */

	const char *file;
	char address[64]; /* empty if there is to be no server */
	uint16_t port;
	struct tk_server *server;
	uint64_t next_write_ns;
};

void tk_metrics_clear(struct tk_metrics *metrics);
struct tk_option_group tk_metrics_options(struct tk_metrics *metrics);

/* Listens, and makes sure that the file can be written. */
bool tk_metrics_open(struct tk_metrics *metrics, struct tk_error *err);

/* Answers the requests that have come, and writes the file if that is due or this is the last time.
 * It does not wait. */
void tk_metrics_work(struct tk_metrics *metrics, bool last);
