#include "profile/waits.h"

#include <string.h>

#include "profile/labels.h"

static const char *const names[TK_REASON_COUNT] = {
	[TK_REASON_NONE] = "running",
	[TK_REASON_LOCK] = "lock",
	[TK_REASON_IDLE] = "idle",
	[TK_REASON_SLEEP] = "sleep",
	[TK_REASON_NETWORK] = "network",
	[TK_REASON_DISK] = "disk",
	[TK_REASON_PIPE] = "pipe",
	[TK_REASON_CHILD] = "child",
	[TK_REASON_PAGE_FAULT] = "page-fault",
	[TK_REASON_INTERPRETER_LOCK] = "interpreter-lock",
	[TK_REASON_GC] = "gc",
	[TK_REASON_STOPPED] = "stopped",
	[TK_REASON_OTHER] = "other",
	[TK_REASON_CPU] = "cpu",
	[TK_REASON_QUOTA] = "quota",
};

const char *tk_reason_name(enum tk_reason reason)
{
	return names[reason];
}

/* None if the label is missing, or is no reason. */
static enum tk_reason reason_in(const struct tk_profile *profile, uint32_t labels)
{
	const char *name =
		tk_profile_text(profile, tk_profile_find_label(profile, labels, TK_LABEL_WAIT));

	for (enum tk_reason reason = TK_REASON_LOCK; reason < TK_REASON_COUNT; reason++) {
		if (*name == *names[reason] && strcmp(name, names[reason]) == 0)
			return reason;
	}
	return TK_REASON_NONE;
}

enum tk_reason tk_sample_reason(const struct tk_profile *profile, const struct tk_sample *sample)
{
	if (sample->state == TK_STATE_RUNNING)
		return TK_REASON_NONE;
	return reason_in(profile, sample->labels)
	           ?: sample->state == TK_STATE_RUNNABLE ? TK_REASON_CPU
	                                                 : TK_REASON_OTHER;
}

uint32_t tk_profile_label_wait(struct tk_profile *profile, uint32_t labels, enum tk_reason reason,
                               const char *on, const char *lock)
{
	const char *const pairs[][2] = {
		{ TK_LABEL_WAIT, reason ? names[reason] : "" },
		{ TK_LABEL_WAIT_ON, on },
		{ TK_LABEL_LOCK, lock },
	};
	bool has_own =
		tk_profile_find_label(profile, labels, TK_LABEL_WAIT) && !reason_in(profile, labels);

	for (size_t i = has_own; i < TK_COUNT(pairs); i++) {
		if (strcmp(pairs[i][1], tk_profile_text(profile, tk_profile_find_label(profile, labels,
		                                                                       pairs[i][0]))) == 0)
			continue;
		uint32_t key = tk_profile_string(profile, pairs[i][0]);

		labels = tk_profile_relabel(profile, labels, key, tk_profile_string(profile, pairs[i][1]));
	}
	return labels;
}

uint32_t tk_profile_waker_root(struct tk_profile *profile, const char *name, uint32_t tid)
{
	char text[160];

	snprintf(text, sizeof(text), "[woken by %.128s]", name);
	uint32_t function = tk_profile_intern(
		profile, functions, .name = tk_profile_string(profile, text), .kind = TK_KIND_WAKER);
	uint32_t frame = tk_profile_intern(profile, frames, .function = function, .line = tid);

	return tk_profile_intern(profile, locations, .frame = frame);
}
