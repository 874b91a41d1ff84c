/* From allocations and frees, as literal events, to the events of a profile. */
#include "unit.h"

#include "base/clock.h"
#include "profile/heap.h"
#include "profile/metrics.h"
#include "record/stacks/heaps.h"

struct rig {
	struct tk_heaps heaps;
	uint64_t now_ns;
};

static struct rig rig_new(void)
{
	struct rig rig = { { tk_live_profile_new() } };
	struct tk_profile *profile = rig.heaps.live->profile;

	tk_profile_set_number(profile, TK_FACT_HAS_BLOCKS, true);
	tk_profile_append(profile, metrics, tk_profile_string(profile, TK_METRIC_ALLOC));
	return rig;
}

static void rig_clear(struct rig *rig)
{
	tk_heaps_clear(&rig->heaps);
	tk_live_profile_free(rig->heaps.live);
}

static void allocate(struct rig *rig, pid_t pid, uint64_t id, uint64_t size, uint32_t flags)
{
	struct tk_event event = { TK_EVENT_SAMPLE, pid, pid, .time_ns = ++rig->now_ns };

	event.sample = (struct tk_sample_event){
		.weight = size,
		.ticks = 1,
		.allocation = { 1, id, size, id << 20, .flags = flags },
	};
	tk_heaps_allocate(&rig->heaps, &event, (struct tk_block_key){ 0 });
}

#define CHANGE(rig, pid, ...) \
	tk_heaps_change(&(rig)->heaps, \
	                &(struct tk_event){ TK_EVENT_HEAP, pid, pid, .time_ns = ++(rig)->now_ns, \
	                                    .heap = { __VA_ARGS__ } })

static const struct tk_profile *finish(struct rig *rig)
{
	tk_heaps_cut(&rig->heaps, NULL);
	tk_profile_derive_heap(rig->heaps.live->profile);
	return rig->heaps.live->profile;
}

static uint64_t total(const struct tk_profile *profile, const char *name)
{
	uint32_t metric = tk_profile_find_metric(profile, name);
	uint64_t sum = 0;

	for (size_t i = 1; i < profile->samples.len; i++)
		sum += profile->samples.at[i].metric == metric ? profile->samples.at[i].weight : 0;
	return sum;
}

TEST(a_peak_inside_a_slice_is_found)
{
	tk_auto(rig_clear) struct rig rig = rig_new();

	allocate(&rig, 1, 1, 100, 0);
	allocate(&rig, 1, 2, 900, 0);
	CHANGE(&rig, 1, TK_HEAP_FREE, 2);
	allocate(&rig, 1, 3, 500, 0);
	const struct tk_profile *profile = finish(&rig);
	assert_int_equal(total(profile, TK_METRIC_ALLOC), 1500);
	assert_int_equal(total(profile, TK_METRIC_LIVE), 600);
	assert_int_equal(total(profile, TK_METRIC_PEAK), 1000);
}

TEST(what_no_collection_has_looked_at_is_not_live)
{
	tk_auto(rig_clear) struct rig rig = rig_new();

	allocate(&rig, 1, 1, 100, TK_ALLOCATION_IS_COLLECTED);
	allocate(&rig, 1, 2, 20, TK_ALLOCATION_IS_COLLECTED);
	allocate(&rig, 1, 3, 3, 0);
	CHANGE(&rig, 1, TK_HEAP_COLLECTED, 1);
	assert_int_equal(total(finish(&rig), TK_METRIC_LIVE), 103);
}

TEST(lost_frees_make_only_that_process_unknown)
{
	tk_auto(rig_clear) struct rig rig = rig_new();

	allocate(&rig, 1, 1, 100, 0);
	allocate(&rig, 2, 1, 20, 0);
	rig.now_ns += TK_SECOND;
	CHANGE(&rig, 1, TK_HEAP_FREES_LOST);
	allocate(&rig, 1, 2, 3, 0);
	const struct tk_profile *profile = finish(&rig);
	assert_int_equal(total(profile, TK_METRIC_ALLOC), 123);
	assert_int_equal(total(profile, TK_METRIC_LIVE), 23);
	assert_int_equal(total(profile, TK_METRIC_PEAK), 23);
}

TEST(a_child_may_tell_of_its_fork_after_its_parent_has_gone)
{
	tk_auto(rig_clear) struct rig rig = rig_new();

	allocate(&rig, 1, 1, 100, 0);
	allocate(&rig, 1, 2, 20, 0);
	tk_heaps_fork(&rig.heaps, 2, 1, ++rig.now_ns);
	CHANGE(&rig, 1, TK_HEAP_ENDED);
	CHANGE(&rig, 2, TK_HEAP_FORKED, 1);
	CHANGE(&rig, 2, TK_HEAP_FREE, 1);
	assert_int_equal(total(finish(&rig), TK_METRIC_LIVE), 20);
}

TEST(one_unmapping_can_cut_into_two_mappings)
{
	tk_auto(rig_clear) struct rig rig = rig_new();

	allocate(&rig, 1, 1, 1 << 20, TK_BLOCK_IS_MAPPING);
	allocate(&rig, 1, 2, 1 << 20, TK_BLOCK_IS_MAPPING);
	CHANGE(&rig, 1, TK_HEAP_UNMAP, .size = 3000, .mem_addr = (2 << 20) - 1000);
	const struct tk_profile *profile = finish(&rig);
	assert_int_equal(total(profile, TK_METRIC_MMAP_LIVE), (2 << 20) - 3000);
	assert_int_equal(total(profile, TK_METRIC_LIVE), 0);
}

RUN(T(a_peak_inside_a_slice_is_found), T(what_no_collection_has_looked_at_is_not_live),
    T(lost_frees_make_only_that_process_unknown),
    T(a_child_may_tell_of_its_fork_after_its_parent_has_gone),
    T(one_unmapping_can_cut_into_two_mappings))
