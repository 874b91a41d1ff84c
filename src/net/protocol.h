/* The ways to push profiles, behind one table. Any thread. */
#pragma once

#include "base/buffer.h"
#include "net/batches.h"

struct tk_protocol {
	const char *name;
	const char *path;           /* that follows the backend's address */
	const char *const *headers; /* up to a NULL */
	size_t most_depth;          /* or 0 */
	uint64_t max_age_ns;        /* of what the backend takes by default, or 0 */
	/* The backend can take a part of a request, and its answer does not say which. */
	bool hides_what_it_took;
	/* Adds the body of a request for a batch. Returns its size before compression. */
	size_t (*encode)(const struct tk_batches *batches, size_t first, size_t end,
	                 struct tk_buffer *body);
	/* True, with the reason in err, if an answer of success says that a part was refused. May be
	 * NULL. */
	bool (*is_partial)(struct tk_reader answer, struct tk_error *err);
};

extern const struct tk_protocol tk_protocol_pyroscope;
extern const struct tk_protocol tk_protocol_otlp;
