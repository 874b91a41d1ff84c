#include "unit.h"

#include "base/clock.h"
#include "process/mapped.h"
#include "process/modules.h"
#include "record/queue.h"
#include "record/stacks/tasks.h"
#include "runtime/aging.h"

static void map(struct tk_space *space, uint64_t start, uint64_t end, uint64_t file_off)
{
	assert_true(tk_space_map(space, &(struct tk_mapping){ start, end, file_off, NULL }));
}

static uint64_t file_off_at(const struct tk_space *space, uint64_t mem_addr)
{
	const struct tk_mapping *mapping = tk_space_find(space, mem_addr);

	return mapping ? mapping->file_off + mem_addr - mapping->start_mem_addr : 0;
}

TEST(a_new_mapping_cuts_into_older_ones)
{
	tk_auto(tk_space_clear) struct tk_space space = { 0 };

	map(&space, 100, 200, 1000);
	map(&space, 300, 400, 3000);
	map(&space, 140, 160, 5000);
	assert_int_equal(file_off_at(&space, 139), 1039);
	assert_int_equal(file_off_at(&space, 140), 5000);
	assert_int_equal(file_off_at(&space, 160), 1060);
	assert_int_equal(file_off_at(&space, 200), 0);
	map(&space, 100, 310, 7000);
	assert_int_equal(space.mappings.len, 2);
	assert_int_equal(file_off_at(&space, 310), 3010);
}

TEST(infers_the_file_of_code_that_fills_a_gap_in_it)
{
	char maps[] = "1000-2000 r-xp 00001000 fe:01 7    /app\n"
				  "2000-4000 r-xp 00000000 00:0f 9    /anon_hugepage (deleted)\n"
				  "4000-5000 r--p 00004000 fe:01 7    /app\n"
				  "5000-6000 rw-p 00005000 fe:01 7    /app\n"
				  "6000-7000 rwxp 00000000 00:00 0 \n"
				  "7000-8000 r-xp 00000000 fe:01 8    /lib\n";
	tk_auto(tk_vec_clear) tk_regions regions = { 0 };

	assert_true(tk_regions_parse(maps, &regions));
	assert_int_equal(regions.len, 5);
	for (size_t i = 0; i < regions.len; i++)
		assert_int_equal(regions.at[i].is_inferred, i == 1);
	assert_string_equal(regions.at[1].path, "/app");
	assert_int_equal(regions.at[1].start_mem_addr, 0x2000);
	assert_int_equal(regions.at[1].file_off, 0x2000);
}

TEST(parses_maps)
{
	char maps[] = "1000-2000 r--p 00000000 fe:01 7    /lib\n"
				  "2000-3000 r-xp 00001000 fe:01 7    /my lib (deleted)\n"
				  "4000-5000 rwxp 00000000 00:00 0 \n";
	char *text = maps;
	struct tk_region region;

	assert_true(tk_proc_next_mapping(&text, &region));
	assert_true(region.is_data);
	assert_true(tk_proc_next_mapping(&text, &region));
	assert_int_equal(region.file_off, 0x1000);
	assert_int_equal(region.inode, 7);
	assert_string_equal(region.path, "/my lib (deleted)");
	assert_true(tk_proc_next_mapping(&text, &region));
	assert_string_equal(region.path, "");
	assert_false(tk_proc_next_mapping(&text, &region));
}

#define APPLY(tasks, kind, process, thread, ...) \
	tk_tasks_apply(tasks, &(struct tk_event){ kind, process, thread, .time_ns = 1, __VA_ARGS__ })

TEST(fork_copies_mappings_and_exec_drops_them)
{
	tk_auto(tk_tasks_clear) struct tk_tasks tasks = { 0 };

	APPLY(&tasks, TK_EVENT_EXEC, 1, 1, .name = "shell");
	APPLY(&tasks, TK_EVENT_MAP, 1, 1, .map.region = { 100, 200, 1000 });
	struct tk_task *child = APPLY(&tasks, TK_EVENT_FORK, 2, 2, .parent = { 1, 1 });
	assert_string_equal(child->name, "shell");
	assert_int_equal(file_off_at(&child->process->space, 100), 1000);
	child = APPLY(&tasks, TK_EVENT_EXEC, 2, 2, .name = "ls");
	assert_int_equal(file_off_at(&child->process->space, 100), 0);
	assert_int_equal(file_off_at(&APPLY(&tasks, TK_EVENT_SAMPLE, 1, 1)->process->space, 100), 1000);
}

TEST(a_reused_pid_is_a_new_process)
{
	tk_auto(tk_tasks_clear) struct tk_tasks tasks = { 0 };

	APPLY(&tasks, TK_EVENT_EXEC, 1, 1, .name = "shell");
	APPLY(&tasks, TK_EVENT_FORK, 2, 2, .parent = { 1, 1 });
	APPLY(&tasks, TK_EVENT_MAP, 2, 2, .map.region = { 100, 200, 1000 });
	APPLY(&tasks, TK_EVENT_EXIT, 2, 2);
	APPLY(&tasks, TK_EVENT_FORK, 2, 2, .parent = { 1, 1 });
	assert_int_equal(file_off_at(&APPLY(&tasks, TK_EVENT_SAMPLE, 2, 2)->process->space, 100), 0);
	APPLY(&tasks, TK_EVENT_EXIT, 2, 2);
	tk_tasks_apply(&tasks, &(struct tk_event){ TK_EVENT_SAMPLE, 1, 1, .time_ns = 60 * TK_SECOND });
	assert_int_equal(tasks.processes.len, 1);
}

TEST(thinning_keeps_each_tick_as_often_as_its_weight_asks)
{
	uint32_t weights[8] = { 0 };
	struct tk_thinning thinning = { 0 };

	for (uint32_t random = 0; random < 8; random++) {
		/* A size that is asked for inside a group must not change it. */
		for (size_t tick = 0; tick < 8; tick++)
			weights[tick] += tk_thin(&thinning, tick ? 2 : 8, random);
	}
	for (size_t tick = 0; tick < 8; tick++)
		assert_int_equal(weights[tick], 8);
}

TEST(a_filling_queue_thins_ticks_and_keeps_their_weight)
{
	tk_auto(tk_events_clear) struct tk_events events = { 0 };
	tk_auto(tk_queue_clear) struct tk_queue queue;
	uint64_t weight = 0;

	tk_queue_init(&queue, 160 * sizeof(struct tk_event));
	for (uint64_t time_ns = 0; time_ns < 2000; time_ns++) {
		struct tk_event *event = tk_event_new(TK_EVENT_SAMPLE, 1, 1, time_ns, 0);

		event->sample =
			(struct tk_sample_event){ .weight = 10, .ticks = 1, .may_be_thinned = true };
		tk_events_add(&events, event);
	}
	assert_int_equal(tk_queue_send(&queue, &events, 2000), 0);
	assert_true(tk_queue_receive(&queue, &events));
	for (size_t i = 0; i < events.list.len; i++)
		weight += events.list.at[i].event->sample.weight;
	assert_in_range(weight, 10 * (2000 - TK_LARGEST_GROUP), 10 * (2000 + TK_LARGEST_GROUP));
	assert_int_equal(events.list.len + queue.skipped_ticks, 2000);
}

TEST(a_full_queue_drops_samples_but_no_side_events)
{
	tk_auto(tk_events_clear) struct tk_events events = { 0 };
	tk_auto(tk_queue_clear) struct tk_queue queue;

	tk_queue_init(&queue, 10000);
	for (uint64_t i = 0; i < 4; i++)
		tk_events_add(&events,
		              tk_event_new(i < 3 ? TK_EVENT_SAMPLE : TK_EVENT_EXIT, 1, 1, i, 6000));
	assert_int_equal(tk_queue_send(&queue, &events, 4), 1);
	assert_true(tk_queue_receive(&queue, &events));
	assert_int_equal(events.list.len, 3);
	assert_int_equal(events.list.at[2].event->type, TK_EVENT_EXIT);
}

TEST(a_mapping_that_is_gone_serves_earlier_samples)
{
	tk_auto(tk_space_clear) struct tk_space space = { 0 };
	uint64_t own_code = (uintptr_t)map;
	uint64_t before_ns = tk_now_ns();

	for (uint64_t start = 1; start <= 100; start++)
		map(&space, start, start + 1, 0);
	map(&space, own_code, own_code + 1, 0);
	tk_space_review(&space, getpid(), before_ns);
	tk_space_review(&space, getpid(), before_ns);
	assert_int_equal(space.mappings.len, 101);
	tk_space_review(&space, getpid(), tk_now_ns() + 1);
	assert_int_equal(space.mappings.len, 1);
	assert_non_null(tk_space_find(&space, own_code));
}

/* A sample each millisecond, with one of the lasting entries and with new ones. Returns the misses.
 */
static size_t use_cache(struct tk_map *cache, uint64_t lasting, uint64_t new_a_sample)
{
	struct tk_aging aging = { 0 };
	uint64_t next_key = lasting;
	size_t misses = 0;

	for (uint64_t sample = 1; sample <= 60000; sample++) {
		if (tk_aging_begin_sweep(&aging, sample * TK_MS, cache->len)) {
			tk_aging_sweep_map(&aging, cache, free);
			tk_aging_end_sweep(&aging, cache->len);
		}
		for (uint64_t i = 0; i <= new_a_sample; i++) {
			uint64_t key = i ? next_key++ : tk_random_from(sample) % lasting;
			struct tk_age *entry = tk_map_get_pointer(cache, key);

			if (!entry) {
				assert_non_null(entry = malloc(sizeof(*entry)));
				*entry = tk_age_new(&aging);
				tk_map_put_pointer(cache, key, entry);
				misses += !i;
			}
			tk_age_touch(entry, &aging);
		}
	}
	return misses;
}

TEST(a_cache_keeps_what_is_in_use_and_little_else)
{
	struct tk_map cache = { 0 };

	assert_int_equal(use_cache(&cache, 200, 2), 200);
	assert_in_range(cache.len, 4200, 8200);
	tk_aging_sweep_map(TK_AGING_END, &cache, free);
	assert_in_range(use_cache(&cache, 3000, 0), 3000, 4500);
	assert_in_range(cache.len, 2950, 3000);
	tk_aging_sweep_map(TK_AGING_END, &cache, free);
	assert_null(cache.slots);
}

/* The id of the module for a file that does not exist. */
static uint32_t load_and_unload(struct tk_modules *modules, int number, bool is_sampled)
{
	char path[32];

	snprintf(path, sizeof(path), "/nowhere/%d.so", number);
	struct tk_module *module =
		tk_modules_get(modules, 0, &(struct tk_region){ .inode = 1, .path = path }, 0);
	module->is_sampled |= is_sampled;
	tk_module_release(module);
	return module->id;
}

TEST(only_sampled_modules_are_kept_once_closed)
{
	struct tk_modules *modules = tk_modules_new(&(struct tk_debug_search){ 0 });

	for (int number = 0; number < 600; number++)
		assert_int_equal(load_and_unload(modules, number, number == 7), number);
	tk_modules_sweep(modules);
	assert_int_equal(load_and_unload(modules, 7, false), 7);
	assert_int_equal(load_and_unload(modules, 8, false), 600);
	tk_modules_free(modules);
}

RUN(T(a_new_mapping_cuts_into_older_ones), T(only_sampled_modules_are_kept_once_closed),
    T(a_mapping_that_is_gone_serves_earlier_samples),
    T(a_cache_keeps_what_is_in_use_and_little_else), T(parses_maps),
    T(infers_the_file_of_code_that_fills_a_gap_in_it), T(fork_copies_mappings_and_exec_drops_them),
    T(a_reused_pid_is_a_new_process), T(thinning_keeps_each_tick_as_often_as_its_weight_asks),
    T(a_filling_queue_thins_ticks_and_keeps_their_weight),
    T(a_full_queue_drops_samples_but_no_side_events))
