/* How to look at a profile: which frames and samples count, and by how much. Any thread. */
#pragma once

#include "profile/metrics.h"

enum tk_split {
	TK_SPLIT_USUAL, /* by thread name, unless the view is by a label or compares */
	TK_SPLIT_THREAD_NAME,
	TK_SPLIT_PROCESS, /* name-PID */
	TK_SPLIT_TID,     /* name-PID/TID */
	TK_SPLIT_NONE,
};

enum tk_measure {
	TK_MEASURE_AUTO, /* ticks for time at one rate; otherwise weight */
	TK_MEASURE_TICKS,
	TK_MEASURE_WEIGHT,
};

enum tk_frames {
	TK_FRAMES_DEFAULT, /* all but a runtime's plumbing */
	TK_FRAMES_ALL,
	TK_FRAMES_NATIVE,
	TK_FRAMES_MANAGED,
};

/* What the user can tell frames apart by. The first three are the user's own code. */
enum tk_category {
	TK_CATEGORY_APP,
	TK_CATEGORY_PROGRAM,
	TK_CATEGORY_JIT,
	TK_CATEGORY_GEM,
	TK_CATEGORY_STANDARD_LIBRARY,
	TK_CATEGORY_EXTENSION,
	TK_CATEGORY_VM,
	TK_CATEGORY_LIBRARY,
	TK_CATEGORY_KERNEL,
	TK_CATEGORY_MARKER, /* no choice of categories hides this or the next */
	TK_CATEGORY_INCOMPLETE,
	TK_CATEGORY_COUNT
};

#define TK_MY_CATEGORIES ((2U << TK_CATEGORY_JIT) - 1)

/* By their numbers, up to a NULL. */
extern const char *const tk_category_names[];

/* Zeroed, it is the default view. */
struct tk_view {
	uint32_t metric; /* the one to look at, or 0 for the default. A lens has the one it chose. */
	bool hides_other_metrics; /* even from the formats that can hold several */
	enum tk_split split;
	enum tk_measure measure;
	enum tk_frames frames;
	uint32_t categories;  /* a bit for each to show, or 0 for all */
	const char *by_label; /* start stacks with the value of the label with this key; or NULL */
	bool by_container;    /* start stacks with their container */
	bool by_state;        /* end stacks off the CPU with [runnable] or [blocked] */
	bool by_wait;         /* end them with [wait: REASON] instead */
	bool by_waker;        /* go on with [woken by THREAD] and its frames, innermost first */
	bool annotate;        /* add _[k], _[j], _[i], _[0] and _[1] to names */
	bool lines;           /* add :LINE to names */
	/* Keep apart functions of one name, by their parameters, files and binaries. A comparison goes
	 * by the first two, since its binaries differ. */
	bool parts_namesakes;
	bool compares;
	size_t first_after_sample; /* of a comparison: the earlier ones are from before */
	size_t first_sample;
	size_t end_sample; /* 0 for no limit */
};

/* A view, with what it needs to know about one profile. */
struct tk_lens {
	const struct tk_profile *profile;
	struct tk_view view;
	bool has_managed_frames;
	bool shows_weight;
};

struct tk_lens tk_lens_of(const struct tk_profile *profile, const struct tk_view *view);
enum tk_category tk_lens_category(const struct tk_lens *lens, uint32_t function);

static inline bool tk_lens_is_mine(const struct tk_lens *lens, uint32_t function)
{
	return TK_MY_CATEGORIES >> tk_lens_category(lens, function) & 1;
}

/* What one sample counts for. Samples of other metrics than the view's count for 0. */
static inline uint64_t tk_lens_value(const struct tk_lens *lens, const struct tk_sample *sample)
{
	if (sample->metric != lens->view.metric)
		return 0;
	return lens->shows_weight ? sample->weight : sample->ticks;
}

static inline const struct tk_metric *tk_lens_metric(const struct tk_lens *lens)
{
	return &lens->profile->metrics.at[lens->view.metric];
}

/* The number of independent samples behind the view's metric, on both sides of a comparison. Tests
 * of significance and margins of error go by it. Samples of unequal value count for fewer than they
 * are. It is 0 if every event was counted, so that nothing is left to chance. */
uint64_t tk_lens_independent_samples(const struct tk_lens *lens);

/* "samples", or the metric's unit. Valid as long as the profile. */
const char *tk_lens_unit(const struct tk_lens *lens);

typedef TK_VEC(uint32_t) tk_ids;

/* For a format that can hold several metrics. The view's own must not be 0, as a lens's is not. */
static inline bool tk_view_keeps(const struct tk_view *view, uint32_t metric)
{
	return !view->hides_other_metrics || metric == view->metric;
}

/* Fills an empty list with the view's metric, and then the others that it keeps and that have
 * samples. False when memory runs out. */
bool tk_view_metrics(const struct tk_profile *profile, const struct tk_view *view, tk_ids *metrics);

/* Replaces the list with the shown ones of a frame and those that it is inlined into, innermost
 * first. What was inlined into hidden plumbing is hidden with it. False when memory runs out. */
bool tk_lens_frames(const struct tk_lens *lens, uint32_t frame, tk_ids *frames);
