#include "profile/view.h"

#include <math.h>
#include <string.h>

#include "profile/heap.h"

const char *const tk_category_names[] = {
	"app", "program", "jit",    "gem",    "stdlib",     "extension",
	"vm",  "library", "kernel", "marker", "incomplete", NULL,
};

struct tk_lens tk_lens_of(const struct tk_profile *profile, const struct tk_view *view)
{
	struct tk_lens lens = { profile, *view, tk_profile_has_managed_frames(profile) };

	lens.view.metric = view->metric ?: tk_profile_default_metric(profile);
	bool ticks_are_alike = tk_metric_is_time(profile, tk_lens_metric(&lens)) &&
	                       !tk_lens_metric(&lens)->has_mixed_rates;

	lens.shows_weight =
		view->measure == TK_MEASURE_AUTO ? !ticks_are_alike : view->measure == TK_MEASURE_WEIGHT;
	if (!view->frames && !lens.has_managed_frames)
		lens.view.frames = TK_FRAMES_ALL;
	lens.view.end_sample = TK_MIN(view->end_sample ?: SIZE_MAX, profile->samples.len);
	return lens;
}

enum tk_category tk_lens_category(const struct tk_lens *lens, uint32_t function)
{
	static const enum tk_category by_origin[TK_ORIGIN_COUNT] = {
		[TK_ORIGIN_APP] = TK_CATEGORY_APP,
		[TK_ORIGIN_GEM] = TK_CATEGORY_GEM,
		[TK_ORIGIN_STANDARD_LIBRARY] = TK_CATEGORY_STANDARD_LIBRARY,
		[TK_ORIGIN_VM] = TK_CATEGORY_VM,
		[TK_ORIGIN_EXTENSION] = TK_CATEGORY_EXTENSION,
		[TK_ORIGIN_KERNEL] = TK_CATEGORY_KERNEL,
	};
	const struct tk_profile *profile = lens->profile;
	const struct tk_function *row = &profile->functions.at[function];
	enum tk_origin origin = tk_profile_origin(profile, function);

	if (row->kind == TK_KIND_INCOMPLETE)
		return TK_CATEGORY_INCOMPLETE;
	if (row->kind == TK_KIND_RUNTIME_STATE || row->kind == TK_KIND_NO_USER_STACK ||
	    row->kind == TK_KIND_WAKER)
		return TK_CATEGORY_MARKER;
	if (origin == TK_ORIGIN_APP && row->kind == TK_KIND_NATIVE)
		return TK_CATEGORY_PROGRAM;
	if (origin)
		return by_origin[origin];
	if (tk_kind_is_managed(row->kind))
		return TK_CATEGORY_APP;
	if (row->kind == TK_KIND_JIT)
		return lens->has_managed_frames && !row->binary ? TK_CATEGORY_VM : TK_CATEGORY_JIT;
	return TK_CATEGORY_LIBRARY;
}

static bool is_among_frames(const struct tk_lens *lens, uint32_t function)
{
	uint32_t kind = lens->profile->functions.at[function].kind;

	switch (lens->view.frames) {
	case TK_FRAMES_DEFAULT:
		return !tk_profile_is_plumbing(lens->profile, function);
	case TK_FRAMES_NATIVE:
		return !tk_profile_is_managed(lens->profile, function) && kind != TK_KIND_RUNTIME_STATE;
	case TK_FRAMES_MANAGED:
		return tk_profile_is_managed(lens->profile, function) || kind == TK_KIND_RUNTIME_STATE ||
		       kind == TK_KIND_INCOMPLETE || kind == TK_KIND_WAKER;
	default:
		return true;
	}
}

static bool shows(const struct tk_lens *lens, uint32_t function)
{
	uint32_t wanted = lens->view.categories | ~0U << TK_CATEGORY_MARKER;

	return is_among_frames(lens, function) &&
	       (!lens->view.categories || wanted >> tk_lens_category(lens, function) & 1);
}

const char *tk_lens_unit(const struct tk_lens *lens)
{
	const struct tk_metric *metric = tk_lens_metric(lens);
	const char *unit = tk_profile_text(lens->profile, metric->unit);

	if (!lens->shows_weight)
		return "samples";
	return strcmp(unit, TK_UNIT_EVENTS) == 0 ? tk_profile_text(lens->profile, metric->name) : unit;
}

/* Kish's effective sample size: the squared sum of the ticks' values, over the sum of their
 * squares. */
uint64_t tk_lens_independent_samples(const struct tk_lens *lens)
{
	const struct tk_profile *profile = lens->profile;
	double sum = 0;
	double squares = 0;

	if (tk_lens_metric(lens)->is_exact)
		return 0;
	for (size_t i = lens->view.first_sample; i < lens->view.end_sample; i++) {
		double value = (double)tk_lens_value(lens, &profile->samples.at[i]);

		sum += value;
		squares += value * (value / (double)(profile->samples.at[i].ticks ?: 1));
	}
	/* A block that is larger than the period is nearly sure to be seen, and says more than a tick.
	 */
	if (lens->shows_weight && tk_lens_metric(lens)->kind != TK_METRIC_COUNT &&
	    tk_metric_is_of_heap(profile, lens->view.metric))
		return (uint64_t)ceil(
			TK_MIN(sum / tk_heap_bytes_a_sample(profile, lens->view.metric), 0x1p63));
	return sum > 0 ? (uint64_t)TK_MIN(round(sum * (sum / squares)), 0x1p63) : 0;
}

bool tk_view_metrics(const struct tk_profile *profile, const struct tk_view *view, tk_ids *metrics)
{
	uint32_t own = view->metric ?: tk_profile_default_metric(profile);
	tk_auto_free bool *is_sampled = calloc(profile->metrics.len, sizeof(*is_sampled));
	bool ok = is_sampled && tk_vec_push(metrics, own);

	if (!ok || view->hides_other_metrics || profile->metrics.len <= 2)
		return ok;
	for (size_t i = 1; i < profile->samples.len; i++)
		is_sampled[profile->samples.at[i].metric] = true;
	for (uint32_t id = 1; ok && id < profile->metrics.len; id++)
		ok = id == own || !is_sampled[id] || tk_vec_push(metrics, id);
	return ok;
}

bool tk_lens_frames(const struct tk_lens *lens, uint32_t frame, tk_ids *frames)
{
	const struct tk_frame *rows = lens->profile->frames.at;

	for (frames->len = 0;; frame = rows[frame].inlined_into) {
		if (shows(lens, rows[frame].function) && !tk_vec_push(frames, frame))
			return false;
		if (!rows[frame].inlined_into)
			break;
	}
	if (!is_among_frames(lens, rows[frame].function))
		frames->len = 0;
	return true;
}
