/* What is known of the batches beyond those that are done. They go in order, and a count says how
 * far they have gone, with two exceptions. Pyroscope can take some series of a batch and not
 * others, and a batch that keeps failing is overtaken by the next. It is kept in memory alone. One
 * thread at a time. */
#pragma once

#include "base/map.h"
#include "base/reader.h"
#include "net/batches.h"

/* Zeroed, it is empty. It serves any number of profiles. */
struct tk_push_progress {
	struct tk_map parts;
	struct tk_map chokes;
};

void tk_push_progress_clear(struct tk_push_progress *progress);

/* A run of samples that is to be sent as one batch, or that the backend has already. */
struct tk_push_part {
	size_t end; /* 0 if nothing is known */
	bool is_taken;
};

struct tk_push_part tk_push_part_at(const struct tk_push_progress *progress,
                                    const struct tk_batches *batches, size_t first);
void tk_push_note_part(struct tk_push_progress *progress, const struct tk_batches *batches,
                       size_t first, struct tk_push_part part);
/* For when the count has passed it. */
void tk_push_forget_part(struct tk_push_progress *progress, const struct tk_batches *batches,
                         size_t first);

/* If the whole text of a failure names the series that failed, as Pyroscope's does, this makes each
 * series of the batch a part, and notes the others as taken. False if it names none. */
bool tk_push_note_failed_series(struct tk_push_progress *progress, const struct tk_batches *batches,
                                size_t first, size_t end, const char *answer);

enum tk_choke {
	TK_CHOKE_UNCLEAR,
	TK_CHOKE_TRY_ANOTHER, /* to learn whether the backend or the batch is at fault */
	TK_CHOKE_HOPELESS,    /* it has failed again and again since the backend took another */
};

/* Notes that the backend has failed on the batch. `successes` counts all that it ever took. */
enum tk_choke tk_push_note_choke(struct tk_push_progress *progress,
                                 const struct tk_batches *batches, size_t first,
                                 uint64_t successes);
