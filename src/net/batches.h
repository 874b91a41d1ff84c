/* A profile, laid out to be pushed. Its samples stand in an order that is the same each time, by
 * ten-second slice, then by labels and metric, then by time; so a count says how much of it has
 * been sent. A batch is any run of them within one slice. One thread at a time. */
#pragma once

#include "profile/flat.h"

/* Zeroed, it is empty. */
struct tk_batches {
	struct tk_flat flat; /* each sample's key is its series */
	TK_TABLE(struct tk_series_key {
		uint32_t slice; /* from 1 */
		uint32_t program_labels;
		uint32_t sample_labels;
		uint32_t metric;
	}) series;
	uint64_t start_unix_ns;
	uint64_t duration_ns;
};

/* The samples of a batch that have the same labels and metric. */
struct tk_series {
	size_t first;
	size_t end;
	uint32_t program_labels; /* which have a service */
	uint32_t sample_labels;  /* which have a state, unless all samples are on the CPU */
	uint32_t metric;
	uint64_t start_unix_ns;
	uint64_t duration_ns;
};

/* It changes the profile, which must outlive it. It takes every metric that the view keeps. Each
 * program gets the labels, as "KEY=VALUE" up to a NULL. A stack deeper than most_depth, unless that
 * is 0, is cut at its root and says so. */
bool tk_batches_build(struct tk_batches *batches, struct tk_profile *profile,
                      const struct tk_view *view, const char *const *labels, size_t most_depth,
                      struct tk_error *err);
void tk_batches_clear(struct tk_batches *batches);

/* The end of the longest batch from `first` that has at most this many samples. */
size_t tk_batches_end_of(const struct tk_batches *batches, size_t first, size_t most);

/* The series that starts at `first`, as far as `end` at most. */
struct tk_series tk_batches_series(const struct tk_batches *batches, size_t first, size_t end);

/* 16 bytes in the form of a UUID, which are the same if the series is sent again. */
void tk_series_id(const struct tk_batches *batches, const struct tk_series *series, uint8_t *id);
