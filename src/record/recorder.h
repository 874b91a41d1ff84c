/* One recording, from choosing a sampler to the finished profile. It works on threads of its own,
 * which inherit the caller's signal mask; SIGCHLD must be in it. With the ptrace sampler, the
 * orphans of a launched command become our children, for the caller to reap. The functions here are
 * for one thread at a time. */
#pragma once

#include "record/live_profile.h"
#include "record/options.h"

struct tk_progress {
	bool sampling; /* the delay is over */
	uint64_t elapsed_ns;
	uint64_t samples;
	uint64_t lost_samples;
};

struct tk_recorder;

/* Attaches, but takes no samples yet. The options must outlive the recorder. */
struct tk_recorder *tk_recorder_new(const struct tk_record_options *options, struct tk_error *err);
/* Finishes first, if that has not been done. */
void tk_recorder_free(struct tk_recorder *recorder);
TK_DEFINE_AUTO(tk_recorder_free, struct tk_recorder)

/* Whether samples will have kernel frames. For before tk_recorder_start(). */
bool tk_recorder_sees_kernel(const struct tk_recorder *recorder);

/* Whether a runtime's frames will be copied from that process. Likewise. */
bool tk_recorder_has_recipe(const struct tk_recorder *recorder, pid_t pid);

const char *tk_recorder_sampler_name(const struct tk_recorder *recorder);

/* Begins the delay, or the sampling. The recording is appended to fd, which is borrowed, or -1. */
bool tk_recorder_start(struct tk_recorder *recorder, int fd, struct tk_error *err);

/* What writes the chain of live profiles of a rolling recorder. It is the first member of a struct
 * of its own. */
struct tk_rolling_writer {
	uint64_t interval_ns;
	/* `last` says that the other stages have ended. Returns the number of the oldest profile left.
	 */
	uint64_t (*flush)(struct tk_rolling_writer *writer, bool last);
	/* True, with the cause in err, while something cannot be written. */
	bool (*has_trouble)(struct tk_rolling_writer *writer, struct tk_error *err);
	void (*free)(struct tk_rolling_writer *writer);
};

/* The first of that chain, for before the start. */
struct tk_live_profile *tk_recorder_first_profile(const struct tk_recorder *recorder);

/* Starts it, so that at each interval it closes its profile and goes on in a new one, with no gap.
 * It takes the writer, which must have taken that first profile. It downloads no debug files, and
 * has no progress, look or profile to give. */
bool tk_recorder_start_rolling(struct tk_recorder *recorder, struct tk_rolling_writer *writer,
                               struct tk_error *err);

/* Becomes readable when the duration is over or a stop was asked for, and all is named. */
int tk_recorder_done_fd(const struct tk_recorder *recorder);

struct tk_progress tk_recorder_progress(struct tk_recorder *recorder);

/* Shows `look` the profile so far, in which the samples before that index have their names, and
 * returns the index. The recording waits meanwhile. */
size_t tk_recorder_look(struct tk_recorder *recorder,
                        void (*look)(void *context, const struct tk_profile *profile,
                                     size_t named_samples),
                        void *context);

/* These two return at once. The second ends the wait for debug files that are being downloaded. */
void tk_recorder_stop(struct tk_recorder *recorder);
void tk_recorder_hurry(struct tk_recorder *recorder);

/* Stops, lets go of the target, and waits for the last write. If that fails, the profile is whole
 * all the same, and err says only what went wrong, not with which file. */
bool tk_recorder_finish(struct tk_recorder *recorder, struct tk_error *err);

/* For after tk_recorder_finish(). Valid until tk_recorder_free(). */
struct tk_profile *tk_recorder_profile(struct tk_recorder *recorder);
/* The same, for the caller to free. */
struct tk_profile *tk_recorder_take_profile(struct tk_recorder *recorder);
