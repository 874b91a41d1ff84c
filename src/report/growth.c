/* A site's *floor* at a moment is the least that it holds from then on. Garbage does not raise
 * that, and a leak does again and again. Moments are spaced by the bytes that were allocated
 * between them, so that idle time counts for nothing; and for a second look by time, so that
 * neither does a burst of other work. */
#include "report/growth.h"

#include <math.h>

#include "base/clock.h"
#include "profile/heap.h"

#define PARTS 8
#define MOMENTS_A_PART 8
#define MOMENTS (PARTS * MOMENTS_A_PART)
/* To be growing, a floor must rise in this many parts, and in one of the last few. */
#define FEWEST_RISES 3
#define LAST_PARTS 3
/* The first parts are left out of its gain, since a program then fills its caches. */
#define WARM_UP (2 * MOMENTS_A_PART - 1)
#define LEAST_GAIN_PERCENT 20
#define NOISE_DEVIATIONS 3
/* A site only churns if it still holds less than this of what it has allocated, and either less
 * than this of all that is live, or only a few samples. */
#define CHURN_PERCENT 5
#define FEW_SAMPLES 8

struct history {
	uint64_t allocated, live, pages, unknown;
	uint64_t turnover;          /* held at some moment, and then freed */
	uint64_t held[MOMENTS + 1]; /* at first as changes, then as amounts, and last as floors */
};

typedef TK_VEC(struct history) histories;

void tk_growth_clear(struct tk_growth *growth)
{
	tk_places_clear(&growth->places);
	tk_vec_clear(&growth->sites);
	tk_table_clear(&growth->blocks_as_samples.samples);
}

static bool find_moments(const struct tk_profile *profile, tk_heap_levels *moments)
{
	tk_auto(tk_vec_clear) tk_heap_levels allocations = { 0 };
	double whole = 0;
	double so_far = 0;

	for (size_t i = 1; i < profile->blocks.len; i++) {
		const struct tk_block *block = &profile->blocks.at[i];

		if (block->flags & (TK_BLOCK_IS_MAPPING | TK_BLOCK_IS_ONLY_HELD))
			continue;
		if (!tk_vec_push(&allocations, (struct tk_heap_level){ block->time_ns, block->bytes }))
			return false;
		whole += (double)block->bytes;
	}
	/* One huge block must not take up most of the moments. */
	uint64_t most = (uint64_t)fmin(whole / MOMENTS, 0x1p63) + 1;
	whole = 0;
	for (size_t i = 0; i < allocations.len; i++)
		whole += (double)(allocations.at[i].bytes = TK_MIN(allocations.at[i].bytes, most));
	if (!tk_vec_sort_by_key(&allocations) || !tk_vec_resize(moments, MOMENTS))
		return false;
	for (size_t i = 0, moment = 0; i < allocations.len; i++) {
		so_far += (double)allocations.at[i].bytes;
		while (moment < MOMENTS &&
		       (so_far * MOMENTS >= whole * (double)(moment + 1) || i + 1 == allocations.len))
			moments->at[moment++].time_ns = allocations.at[i].time_ns;
	}
	return true;
}

static bool space_evenly(const tk_heap_levels *moments, tk_heap_levels *even)
{
	uint64_t first_ns = moments->at[0].time_ns;
	uint64_t last_ns = moments->at[MOMENTS - 1].time_ns;

	if (!tk_vec_resize(even, MOMENTS))
		return false;
	for (uint64_t i = 0; i < MOMENTS; i++)
		even->at[i].time_ns = last_ns - (last_ns - first_ns) / (MOMENTS - 1) * (MOMENTS - 1 - i);
	return true;
}

/* The first that is not before that time. */
static size_t moment_at(const tk_heap_levels *moments, uint64_t time_ns)
{
	return time_ns ? tk_raw_vec_rank(&moments->raw, sizeof(*moments->at), time_ns - 1) : 0;
}

static void add_block(struct history *history, const struct tk_block *block,
                      const tk_heap_levels *moments)
{
	size_t first = moment_at(moments, block->time_ns);
	size_t end = moment_at(moments, TK_MAX(tk_block_end_ns(block), block->time_ns));

	history->allocated += block->flags & TK_BLOCK_IS_ONLY_HELD ? 0 : block->bytes;
	history->live += block->fate == TK_FATE_KEPT ? block->bytes : 0;
	history->pages += block->flags & TK_BLOCK_IS_PAGES ? block->bytes : 0;
	history->unknown += block->fate == TK_FATE_UNKNOWN ? block->bytes : 0;
	history->turnover += first < end && block->fate == TK_FATE_FREED ? block->bytes : 0;
	history->held[first] += block->bytes;
	history->held[end] -= block->bytes;
}

/* Returns its gain, or 0 if that is no steady rise. */
static uint64_t measure_gain(struct history *history, double bytes_a_sample)
{
	uint64_t *floor = history->held;
	int rises = 0;
	int last_rise = 0;

	for (int i = 1; i < MOMENTS; i++)
		floor[i] += floor[i - 1];
	floor[MOMENTS] = history->live;
	for (int i = MOMENTS; i--;)
		floor[i] = TK_MIN(floor[i], floor[i + 1]);
	for (int part = 0; part < PARTS; part++) {
		if (floor[(part + 1) * MOMENTS_A_PART - 1] > floor[part ? part * MOMENTS_A_PART - 1 : 0]) {
			rises++;
			last_rise = part;
		}
	}
	uint64_t gain = floor[MOMENTS - 1] - floor[WARM_UP];
	double noise = sqrt(bytes_a_sample * (double)TK_MIN(history->turnover, history->live));

	return rises >= FEWEST_RISES && last_rise >= PARTS - LAST_PARTS &&
	               (double)gain > NOISE_DEVIATIONS * noise &&
	               (!history->turnover || tk_percent(gain, history->live) >= LEAST_GAIN_PERCENT)
	           ? gain
	           : 0;
}

static enum tk_trend trend_of(const struct history *history, bool is_growing, double much_bytes)
{
	if (is_growing)
		return TK_TREND_GROWING;
	if (history->pages > history->allocated / 2)
		return TK_TREND_PAGES;
	if (history->live &&
	    (double)history->live >= fmin((double)history->allocated * CHURN_PERCENT / 100, much_bytes))
		return TK_TREND_HELD;
	return history->unknown > history->allocated / 2 ? TK_TREND_UNKNOWN : TK_TREND_CHURN;
}

static int by_trend_and_size(const void *left, const void *right)
{
	const struct tk_memory_site *a = left;
	const struct tk_memory_site *b = right;
	bool by_live = a->trend == TK_TREND_GROWING || a->trend == TK_TREND_HELD;

	return TK_COMPARE(a->trend, b->trend)
	           ?: by_live * TK_COMPARE(b->live, a->live)
	           ?: TK_COMPARE(b->allocated, a->allocated) ?: TK_COMPARE(a->place, b->place);
}

/* A sample's ticks are the id of its block. */
static bool place_blocks(struct tk_growth *growth, const struct tk_profile *profile,
                         struct tk_error *err)
{
	struct tk_profile *copy = &growth->blocks_as_samples;
	uint32_t metric = tk_profile_find_metric(profile, TK_METRIC_ALLOC);

	*copy = *profile;
	copy->samples = (__typeof__(copy->samples)){ 0 };
	for (size_t i = 0; i < profile->blocks.len; i++) {
		const struct tk_block *block = &profile->blocks.at[i];

		if (!(block->flags & TK_BLOCK_IS_MAPPING) || !i)
			tk_profile_append(copy, samples, 0, block->bytes, i, block->thread, block->stack,
			                  .metric = metric);
	}
	return copy->failed ? tk_fail_memory(err) : tk_places_build(&growth->places, copy, metric, err);
}

static bool trace_histories(struct tk_growth *growth, const struct tk_profile *profile,
                            const tk_heap_levels *moments, histories *by_place)
{
	const struct tk_flat *flat = &growth->places.flat;

	for (size_t i = 0; i < flat->samples.len; i++) {
		uint32_t place = tk_place_of(&growth->places, flat->samples.at[i].step);

		if (place >= by_place->len && !tk_vec_resize(by_place, place + 1))
			return false;
		add_block(&by_place->at[place], &profile->blocks.at[flat->samples.at[i].sample->ticks],
		          moments);
	}
	return true;
}

/* 0 for no steady rise. */
static uint64_t bytes_a_second(struct history *history, const tk_heap_levels *moments,
                               double bytes_a_sample)
{
	uint64_t gain = measure_gain(history, bytes_a_sample);
	double seconds = tk_seconds(moments->at[MOMENTS - 1].time_ns - moments->at[WARM_UP].time_ns);

	return gain ? (uint64_t)fmin(ceil((double)gain / seconds), 0x1p62) : 0;
}

bool tk_growth_build(struct tk_growth *growth, const struct tk_profile *profile,
                     struct tk_error *err)
{
	tk_auto(tk_vec_clear) tk_heap_levels by_bytes = { 0 };
	tk_auto(tk_vec_clear) tk_heap_levels by_time = { 0 };
	tk_auto(tk_vec_clear) histories by_place = { 0 };
	tk_auto(tk_vec_clear) histories in_time = { 0 };

	if (!place_blocks(growth, profile, err))
		return false;
	bool ok = find_moments(profile, &by_bytes) && space_evenly(&by_bytes, &by_time) &&
	          trace_histories(growth, profile, &by_bytes, &by_place) &&
	          trace_histories(growth, profile, &by_time, &in_time);
	double bytes_a_sample =
		tk_heap_bytes_a_sample(profile, tk_profile_find_metric(profile, TK_METRIC_LIVE));
	double live = 0;
	for (size_t place = 0; place < by_place.len; place++)
		live += (double)by_place.at[place].live;
	double much_bytes = fmax(live * CHURN_PERCENT / 100, FEW_SAMPLES * bytes_a_sample);
	for (uint32_t place = 0; ok && place < by_place.len; place++) {
		struct history *history = &by_place.at[place];
		uint64_t rate = bytes_a_second(history, &by_bytes, bytes_a_sample)
		                    ?: bytes_a_second(&in_time.at[place], &by_time, bytes_a_sample);

		if (history->allocated || history->live)
			ok = tk_vec_push(&growth->sites,
			                 (struct tk_memory_site){ place, trend_of(history, rate, much_bytes),
			                                          history->allocated, history->live, rate });
	}
	tk_vec_sort(&growth->sites, by_trend_and_size);
	return (ok && !growth->places.failed) || tk_fail_memory(err);
}
