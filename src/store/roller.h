/* The last stage of a rolling recorder. It appends each live profile to a recording of its own in a
 * folder, so that a crash loses little, and writes it once more when it is complete, in far fewer
 * bytes. While the disk is full, the newest ten recordings wait in memory. A folder that is removed
 * is made again. */
#pragma once

#include "record/recorder.h"
#include "store/store.h"

#define TK_ROLLING_DEFAULT_INTERVAL_NS (UINT64_C(1000000000) * 60)

struct tk_rolling {
	const struct tk_store *folder; /* open for writing, and with its limits set */
	uint64_t interval_ns;
	/* "KEY=VALUE" for every program, up to a NULL; or NULL. Unless they are among these, `host` is
	 * the machine's name, and `service` is the program's container, its systemd unit or its name.
	 */
	const char *const *labels;
};

/* Since the start. Samples are in ticks. */
struct tk_rolling_counts {
	uint64_t samples;
	uint64_t incomplete_samples;
	uint64_t lost_samples; /* before they were unwound */
	uint64_t lost_side_events;
	uint64_t unstored_samples; /* for want of room on the disk */
	uint64_t write_failures;
	uint64_t recordings; /* that are finished */
	uint64_t folder_bytes;
};

struct tk_roller;

/* Starts a recorder that was made to roll. What `rolling` points at must outlive that, and the
 * result lasts as long as it does. NULL on failure. */
struct tk_roller *tk_roller_start(const struct tk_rolling *rolling, struct tk_recorder *recorder,
                                  struct tk_error *err);

/* The rest are for any thread, and never wait for the disk. They lag by half a second. */

struct tk_rolling_counts tk_roller_counts(struct tk_roller *roller);
/* True, with the cause in err, while something cannot be written. */
bool tk_roller_trouble(struct tk_roller *roller, struct tk_error *err);
/* Fills err with a recording's warning that has not been taken before. False if there is none. */
bool tk_roller_take_warning(struct tk_roller *roller, struct tk_error *err);
