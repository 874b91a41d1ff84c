/* The first stage: opens the sources, and runs them for as long as was asked. Calls go one way:
 * from here to attach.h, from both to dispatch.h, and from there to the sources. All calls but the
 * last must come from one thread, since ptrace belongs to a thread. */
#pragma once

#include "record/capture/attach.h"
#include "record/capture/priority.h"
#include "record/live_profile.h"
#include "record/options.h"

/* Zeroed but for the first members and the dispatch's modules and queue, it is ready. */
struct tk_capture {
	const struct tk_record_options *options;
	struct tk_live_profile *live; /* the newest */

	struct tk_dispatch dispatch;
	struct tk_attach attach;
	uint64_t highest_hz; /* of its events; UINT64_MAX if one is sampled by a count */
	struct tk_container_names containers;
	uint64_t start_ns; /* after the delay */
	bool is_sampling;
	uint64_t roll_interval_ns; /* 0 for one recording; to be set before the start */
	uint64_t next_roll_ns;
	_Atomic uint64_t oldest_number; /* of the live profiles that remain; for any thread to set */
	/* As they stood when the live profile began. */
	uint64_t cpu_time_before_ns;
	struct tk_losses losses_before;
	uint64_t next_review_ns;
	size_t function_count; /* in the profile, at the last report */
	bool meets_new_code;
	uint64_t weighed_losses; /* the lost samples, when its priority was last considered */
	size_t crowd_size;
	bool is_real_time; /* or has asked to be */
};

/* Chooses a sampler, opens the sources, follows the scope, and notes all that in the profile. */
bool tk_capture_open(struct tk_capture *capture, struct tk_error *err);

/* Sets start_ns, and begins to sample unless there is a delay. */
void tk_capture_start(struct tk_capture *capture);

/* Returns when the duration is over or stop_fd is readable, with all events passed on. */
void tk_capture_run(struct tk_capture *capture, int stop_fd);

/* Lets go of the target. It can wait on the kernel. */
void tk_capture_close(struct tk_capture *capture);

/* For after the later stages have ended. */
void tk_capture_clear(struct tk_capture *capture);
