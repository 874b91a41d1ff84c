#include "profile/heap.h"

#include <string.h>

#include "profile/metrics.h"

enum choice {
	ALLOCATED,
	NEVER_FREED,
	HELD_AT_PEAK,
};

static const struct derived {
	const char *name;
	enum choice choice;
	bool counts_objects;
	bool is_of_mappings;
} derived[] = {
	{ TK_METRIC_ALLOC, ALLOCATED },
	{ TK_METRIC_LIVE, NEVER_FREED },
	{ TK_METRIC_PEAK, HELD_AT_PEAK },
	{ TK_METRIC_ALLOC_OBJECTS, ALLOCATED, .counts_objects = true },
	{ TK_METRIC_LIVE_OBJECTS, NEVER_FREED, .counts_objects = true },
	{ TK_METRIC_MMAP, ALLOCATED, .is_of_mappings = true },
	{ TK_METRIC_MMAP_LIVE, NEVER_FREED, .is_of_mappings = true },
};

static const struct derived *derivation_of(const struct tk_profile *profile, uint32_t metric)
{
	const char *name = tk_profile_text(profile, profile->metrics.at[metric].name);

	if (!tk_profile_fact_number(profile, TK_FACT_HAS_BLOCKS))
		return NULL;
	for (size_t i = 0; i < TK_COUNT(derived); i++) {
		if (strcmp(name, derived[i].name) == 0)
			return &derived[i];
	}
	return NULL;
}

bool tk_metric_is_of_heap(const struct tk_profile *profile, uint32_t metric)
{
	return derivation_of(profile, metric);
}

bool tk_metric_is_held(const struct tk_profile *profile, uint32_t metric)
{
	return derivation_of(profile, metric)->choice != ALLOCATED;
}

static bool is_chosen(const struct derived *what, const struct tk_block *block, uint64_t peak_ns)
{
	if (what->is_of_mappings != !!(block->flags & TK_BLOCK_IS_MAPPING))
		return false;
	if (what->choice == ALLOCATED)
		return !(block->flags & TK_BLOCK_IS_ONLY_HELD);
	if (what->choice == NEVER_FREED)
		return block->fate == TK_FATE_KEPT;
	return block->time_ns <= peak_ns && tk_block_end_ns(block) > peak_ns;
}

/* A sample of weight w that had the chance p adds w * w * (1 - p) to the variance. A block stands
 * for one object a tick if p is 1. */
double tk_heap_bytes_a_sample(const struct tk_profile *profile, uint32_t metric)
{
	struct derived what = *(derivation_of(profile, metric) ?: derived);
	double variance = 0;
	double sum = 0;

	what.choice = what.choice == ALLOCATED ? ALLOCATED : NEVER_FREED;
	for (size_t i = 1; i < profile->blocks.len; i++) {
		const struct tk_block *block = &profile->blocks.at[i];
		double bytes = (double)block->bytes;

		if (!is_chosen(&what, block, 0))
			continue;
		sum += bytes;
		if (block->ticks && block->objects > block->ticks)
			variance += bytes * bytes * (1 / (double)block->ticks - 1 / (double)block->objects);
	}
	return TK_MAX(variance / (sum ?: 1), (double)(profile->metrics.at[metric].period ?: 1));
}

bool tk_heap_over_time(const struct tk_profile *profile, tk_heap_levels *levels)
{
	bool ok = true;
	uint64_t held = 0;
	size_t kept = 0;

	for (size_t i = 1; ok && i < profile->blocks.len; i++) {
		const struct tk_block *block = &profile->blocks.at[i];
		uint64_t end_ns = tk_block_end_ns(block);

		if (block->flags & TK_BLOCK_IS_MAPPING || end_ns <= block->time_ns)
			continue;
		ok = tk_vec_push(levels, (struct tk_heap_level){ block->time_ns, block->bytes }) &&
		     (end_ns == UINT64_MAX ||
		      tk_vec_push(levels, (struct tk_heap_level){ end_ns, -block->bytes }));
	}
	if (!ok || !tk_vec_sort_by_key(levels))
		return false;
	for (size_t i = 0; i < levels->len; i++) {
		held += levels->at[i].bytes;
		if (i + 1 == levels->len || levels->at[i + 1].time_ns != levels->at[i].time_ns)
			levels->at[kept++] = (struct tk_heap_level){ levels->at[i].time_ns, held };
	}
	levels->len = kept;
	return true;
}

static uint64_t find_peak_ns(struct tk_profile *profile)
{
	tk_auto(tk_vec_clear) tk_heap_levels levels = { 0 };
	struct tk_heap_level peak = { 0 };

	profile->failed |= !tk_heap_over_time(profile, &levels);
	for (size_t i = 0; !profile->failed && i < levels.len; i++)
		peak = levels.at[i].bytes > peak.bytes ? levels.at[i] : peak;
	return peak.time_ns;
}

static uint64_t take(uint64_t *from, uint64_t amount)
{
	amount = TK_MIN(amount, *from);
	*from -= amount;
	return amount;
}

static void separate_parts(struct tk_profile *profile)
{
	struct tk_block *blocks = profile->blocks.at;
	size_t kept = 1;

	for (size_t i = 1; i < profile->blocks.len; i++) {
		struct tk_block *whole = &blocks[blocks[i].part_of];
		struct tk_block part = *whole;

		if (whole == blocks)
			continue;
		part.bytes = take(&whole->bytes, blocks[i].bytes);
		part.ticks = take(&whole->ticks, blocks[i].ticks);
		part.objects = take(&whole->objects, blocks[i].objects);
		part.fate = blocks[i].fate;
		part.end_ns =
			part.fate == TK_FATE_UNKNOWN && !blocks[i].end_ns ? part.time_ns : blocks[i].end_ns;
		blocks[i] = part;
	}
	for (size_t i = 1; i < profile->blocks.len; i++) {
		if (blocks[i].bytes || blocks[i].objects)
			blocks[kept++] = blocks[i];
	}
	profile->blocks.len = kept;
}

static void drop_derived_samples(struct tk_profile *profile)
{
	tk_auto_free bool *is_derived = calloc(profile->metrics.len, sizeof(*is_derived));
	size_t kept = 1;

	profile->failed |= !is_derived;
	if (!is_derived)
		return;
	for (uint32_t id = 1; id < profile->metrics.len; id++)
		is_derived[id] = derivation_of(profile, id);
	for (size_t i = 1; i < profile->samples.len; i++) {
		if (!is_derived[profile->samples.at[i].metric])
			profile->samples.at[kept++] = profile->samples.at[i];
	}
	profile->samples.len = kept;
}

/* Each has the rate of `alloc`. */
static uint32_t metric_for(struct tk_profile *profile, const struct derived *what,
                           struct tk_metric metric)
{
	uint32_t id = tk_profile_find_metric(profile, what->name);

	metric.name = tk_profile_string(profile, what->name);
	metric.unit =
		tk_profile_string(profile, what->counts_objects ? TK_UNIT_OBJECTS : TK_UNIT_BYTES);
	metric.kind = what->counts_objects        ? TK_METRIC_COUNT
	              : what->choice == ALLOCATED ? TK_METRIC_BYTES_ALLOCATED
	                                          : TK_METRIC_BYTES_HELD;
	metric.period = what->counts_objects ? 0 : metric.period;
	if (!id && !tk_vec_push(&profile->metrics, metric))
		return tk_profile_checked(profile, 0);
	id = id ?: (uint32_t)profile->metrics.len - 1;
	profile->metrics.at[id] = metric;
	return id;
}

void tk_profile_derive_heap(struct tk_profile *profile)
{
	if (!tk_profile_fact_number(profile, TK_FACT_HAS_BLOCKS))
		return;
	struct tk_metric rate = profile->metrics.at[tk_profile_find_metric(profile, TK_METRIC_ALLOC)];

	separate_parts(profile);
	drop_derived_samples(profile);
	uint64_t peak_ns = find_peak_ns(profile);
	for (size_t i = 1; i < profile->blocks.len; i++)
		rate.is_exact &= profile->blocks.at[i].ticks == profile->blocks.at[i].objects;
	for (const struct derived *what = derived; what < derived + TK_COUNT(derived); what++) {
		uint32_t metric = metric_for(profile, what, rate);

		for (size_t i = 1; metric && i < profile->blocks.len; i++) {
			const struct tk_block *block = &profile->blocks.at[i];

			if (is_chosen(what, block, peak_ns))
				tk_profile_append(profile, samples, block->time_ns,
				                  what->counts_objects ? block->objects : block->bytes,
				                  block->ticks, block->thread, block->stack, block->labels, metric);
		}
	}
}
