#include "record/stacks/heaps.h"

#include "base/clock.h"
#include "profile/heap.h"
#include "profile/labels.h"

#define LONGEST_WAIT_FOR_CLASS_NS TK_SECOND
/* A slice ends early at a peak that is this part higher than any at a slice's end. */
#define PEAK_PRECISION 200

struct tk_held {
	uint64_t id;
	uint64_t size;
	uint64_t time_ns;
	struct tk_amounts amounts;
	/* Once it is written, only `part_of` counts, which is its row. */
	struct tk_block_key key;
	uint32_t flags; /* of enum tk_allocation_flag */
	uint32_t place; /* in the list of the unwritten */
	bool is_inherited;
};

struct range {
	uint64_t start_mem_addr, end_mem_addr;
	uint64_t id;
};

struct heap {
	struct tk_map by_id;
	TK_VEC(struct range) mappings; /* sorted, and none overlap */
	uint64_t collected_id;
	pid_t parent; /* that it was forked from, or 0 */
	uint64_t forked_ns;
	struct tk_map freed_of_parent; /* by id */
};

#define FOR_EACH(item, type, map) \
	for (size_t item##_slot = 0; item##_slot < (map)->cap; item##_slot++) \
		for (__auto_type(item) = (type *)tk_map_pointer((map)->slots[item##_slot].value); item; \
		     (item) = NULL)

static void free_heap(struct heap *heap)
{
	FOR_EACH (held, struct tk_held, &heap->by_id)
		free(held);
	tk_map_clear(&heap->by_id);
	tk_map_clear(&heap->freed_of_parent);
	tk_vec_clear(&heap->mappings);
	free(heap);
}

void tk_heaps_clear(struct tk_heaps *heaps)
{
	FOR_EACH (heap, struct heap, &heaps->by_pid)
		free_heap(heap);
	tk_map_clear(&heaps->by_pid);
	tk_vec_clear(&heaps->unwritten);
	tk_block_rows_clear(&heaps->rows);
}

static struct heap *heap_of(struct tk_heaps *heaps, pid_t pid)
{
	struct heap *heap = tk_map_get_pointer(&heaps->by_pid, (uint64_t)pid);

	if (!heap && (heap = calloc(1, sizeof(*heap))) &&
	    !tk_map_put_pointer(&heaps->by_pid, (uint64_t)pid, heap))
		free(tk_move(heap));
	heaps->rows.failed |= !heap;
	return heap;
}

/* Those that wait for their class are left for a later slice, unless it is to write all. */
static void end_slice(struct tk_heaps *heaps, bool writes_all)
{
	struct tk_profile *profile = tk_live_profile_lock(heaps->live);
	uint64_t time_ns = heaps->changed_ns - TK_MIN(heaps->changed_ns, heaps->start_ns);
	size_t kept = 0;

	for (size_t i = 0; i < heaps->unwritten.len; i++) {
		struct tk_held *held = heaps->unwritten.at[i];

		if (!writes_all && held->flags & TK_ALLOCATION_AWAITS_CLASS &&
		    heaps->changed_ns - held->time_ns < LONGEST_WAIT_FOR_CLASS_NS) {
			held->place = (uint32_t)kept;
			heaps->unwritten.at[kept++] = held;
			continue;
		}
		uint32_t place = tk_block_rows_add(&heaps->rows, held->key, held->amounts);
		held->key = (struct tk_block_key){ (uint32_t)profile->blocks.len + place };
	}
	heaps->unwritten.len = kept;
	tk_block_rows_write(&heaps->rows, profile, time_ns);
	heaps->slice_end_ns = heaps->changed_ns + tk_block_slice_ns(profile, time_ns);
	heaps->most_written_bytes = TK_MAX(heaps->most_written_bytes, heaps->held_bytes);
	tk_live_profile_unlock(heaps->live);
}

static void move_to(struct tk_heaps *heaps, uint64_t time_ns)
{
	bool is_over = time_ns >= heaps->slice_end_ns;

	if (is_over)
		end_slice(heaps, false);
	time_ns = TK_MAX(time_ns, heaps->changed_ns);
	heaps->slice_end_ns += is_over ? time_ns - heaps->changed_ns : 0;
	heaps->changed_ns = time_ns;
}

static void add_ending(struct tk_heaps *heaps, struct tk_block_key key, struct tk_amounts amounts,
                       enum tk_fate fate, enum tk_ending ending)
{
	key.fate = fate;
	key.ending = ending;
	tk_block_rows_add(&heaps->rows, key, amounts);
}

static uint64_t take_part(uint64_t *amount, uint64_t part, uint64_t whole)
{
	uint64_t taken = part < whole ? (uint64_t)((__uint128_t)*amount * part / whole) : *amount;

	*amount -= taken;
	return taken;
}

/* Returns whether none of it is left. */
static bool end_part(struct tk_heaps *heaps, struct tk_held *held, uint64_t size, enum tk_fate fate,
                     enum tk_ending ending)
{
	struct tk_amounts part = { take_part(&held->amounts.bytes, size, held->size),
		                       take_part(&held->amounts.ticks, size, held->size),
		                       take_part(&held->amounts.objects, size, held->size) };

	add_ending(heaps, held->key, part, fate, ending);
	heaps->held_bytes -= held->flags & TK_BLOCK_IS_MAPPING ? 0 : part.bytes;
	held->size -= TK_MIN(size, held->size);
	if (held->size)
		return false;
	if (!held->key.part_of) {
		struct tk_held *last = heaps->unwritten.at[--heaps->unwritten.len];

		heaps->unwritten.at[last->place = held->place] = last;
	}
	return true;
}

static void free_part(struct tk_heaps *heaps, struct heap *heap, uint64_t id, uint64_t size)
{
	struct tk_held *held = tk_map_get_pointer(&heap->by_id, id);

	if (!held && heap->parent)
		tk_map_put(&heap->freed_of_parent, id, 1);
	if (held && end_part(heaps, held, size ?: UINT64_MAX, TK_FATE_FREED, TK_ENDING_NOW)) {
		tk_map_remove(&heap->by_id, id);
		free(held);
	}
}

static void insert_range(struct tk_heaps *heaps, struct heap *heap, struct range range)
{
	size_t place = tk_vec_rank(&heap->mappings, range.start_mem_addr);

	if (!tk_vec_push(&heap->mappings, range)) {
		heaps->rows.failed = true;
		return;
	}
	memmove(&heap->mappings.at[place + 1], &heap->mappings.at[place],
	        (heap->mappings.len - 1 - place) * sizeof(range));
	heap->mappings.at[place] = range;
}

static void unmap(struct tk_heaps *heaps, struct heap *heap, uint64_t start, uint64_t size)
{
	uint64_t end = start + TK_MIN(size, ~start);

	for (size_t i; size && (i = tk_vec_rank(&heap->mappings, end - 1)) &&
	               heap->mappings.at[i - 1].end_mem_addr > start;) {
		struct range range = heap->mappings.at[i - 1];

		memmove(&heap->mappings.at[i - 1], &heap->mappings.at[i],
		        (heap->mappings.len-- - i) * sizeof(range));
		free_part(heaps, heap, range.id,
		          TK_MIN(range.end_mem_addr, end) - TK_MAX(range.start_mem_addr, start));
		if (range.start_mem_addr < start)
			insert_range(heaps, heap, (struct range){ range.start_mem_addr, start, range.id });
		if (range.end_mem_addr > end)
			insert_range(heaps, heap, (struct range){ end, range.end_mem_addr, range.id });
	}
}

static void hold(struct tk_heaps *heaps, struct heap *heap, struct tk_held wanted)
{
	tk_auto_free struct tk_held *held = malloc(sizeof(*held));

	if (!held || !tk_vec_reserve(&heaps->unwritten, heaps->unwritten.len + 1) ||
	    !tk_map_put_pointer(&heap->by_id, wanted.id, held)) {
		heaps->rows.failed = true;
		return;
	}
	*held = wanted;
	held->place = (uint32_t)heaps->unwritten.len;
	heaps->held_bytes += held->flags & TK_BLOCK_IS_MAPPING ? 0 : held->amounts.bytes;
	heaps->unwritten.at[heaps->unwritten.len++] = tk_move(held);
}

void tk_heaps_allocate(struct tk_heaps *heaps, const struct tk_event *event,
                       struct tk_block_key key)
{
	const struct tk_allocation *allocation = &event->sample.allocation;
	struct tk_amounts amounts = { event->sample.weight, event->sample.ticks, allocation->objects };
	struct heap *heap = allocation->id ? heap_of(heaps, event->pid) : NULL;
	uint64_t size = allocation->size ?: 1;

	move_to(heaps, event->time_ns);
	key.flags = allocation->flags & TK_ALLOCATION_BLOCK_FLAGS;
	key.ending = TK_ENDING_NOT_YET;
	if (!heap || tk_map_get(&heap->by_id, allocation->id)) {
		add_ending(heaps, key, amounts,
		           allocation->flags & TK_ALLOCATION_IS_FOLLOWED_ELSEWHERE ? TK_FATE_FREED
		                                                                   : TK_FATE_UNKNOWN,
		           TK_ENDING_NOW);
		return;
	}
	if (key.flags & TK_BLOCK_IS_MAPPING && size <= ~allocation->mem_addr) {
		unmap(heaps, heap, allocation->mem_addr, size);
		insert_range(
			heaps, heap,
			(struct range){ allocation->mem_addr, allocation->mem_addr + size, allocation->id });
	}
	hold(heaps, heap,
	     (struct tk_held){ allocation->id, size, heaps->changed_ns, amounts, key,
	                       allocation->flags });
}

static void give_class(struct tk_heaps *heaps, struct tk_held *held, const char *name)
{
	if (!held || held->key.part_of)
		return;
	struct tk_profile *profile = tk_live_profile_lock(heaps->live);
	uint32_t key = tk_profile_string(profile, TK_LABEL_CLASS);

	held->key.labels =
		tk_profile_relabel(profile, held->key.labels, key, tk_profile_string(profile, name));
	held->flags &= ~(uint32_t)TK_ALLOCATION_AWAITS_CLASS;
	tk_live_profile_unlock(heaps->live);
}

/* Those that have all the flags. */
static void forget(struct tk_heaps *heaps, struct heap *heap, uint32_t flags)
{
	struct tk_map kept = { 0 };

	FOR_EACH (held, struct tk_held, &heap->by_id) {
		if ((held->flags & flags) != flags && tk_map_put_pointer(&kept, held->id, held))
			continue;
		end_part(heaps, held, UINT64_MAX, TK_FATE_UNKNOWN, TK_ENDING_UNKNOWN);
		free(held);
	}
	tk_map_clear(&heap->by_id);
	heap->by_id = kept;
}

void tk_heaps_fork(struct tk_heaps *heaps, pid_t pid, pid_t parent, uint64_t time_ns)
{
	struct heap *heap =
		pid != parent && tk_map_get(&heaps->by_pid, (uint64_t)parent) ? heap_of(heaps, pid) : NULL;

	if (!heap || heap->forked_ns)
		return;
	heap->parent = parent;
	heap->forked_ns = time_ns;
}

void tk_heaps_change(struct tk_heaps *heaps, const struct tk_event *event)
{
	const struct tk_heap_change *change = &event->heap;
	struct heap *heap = tk_map_get_pointer(&heaps->by_pid, (uint64_t)event->pid);

	if (change->type == TK_HEAP_FREE &&
	    heaps->held_bytes - heaps->held_bytes / PEAK_PRECISION > heaps->most_written_bytes)
		end_slice(heaps, false);
	move_to(heaps, event->time_ns);
	if (!heap && change->type != TK_HEAP_FORKED)
		return;
	switch (change->type) {
	case TK_HEAP_FREE:
		return free_part(heaps, heap, change->id, change->size);
	case TK_HEAP_UNMAP:
		return unmap(heaps, heap, change->mem_addr, change->size);
	case TK_HEAP_CLASS:
		return give_class(heaps, tk_map_get_pointer(&heap->by_id, change->id), change->class_name);
	case TK_HEAP_COLLECTED:
		heap->collected_id = change->id;
		return;
	case TK_HEAP_FORKED:
		return tk_heaps_fork(heaps, event->pid, (pid_t)change->id, event->time_ns);
	case TK_HEAP_FREES_LOST:
		return forget(heaps, heap, 0);
	case TK_HEAP_COLLECTOR_LOST:
		return forget(heaps, heap, TK_ALLOCATION_IS_COLLECTED);
	case TK_HEAP_ENDED:
		return tk_heaps_end_program(heaps, event->pid, event->time_ns, false);
	case TK_HEAP_TIME_PASSED:
		return;
	}
}

static bool may_be_garbage(const struct heap *heap, const struct tk_held *held)
{
	return held->flags & TK_ALLOCATION_IS_COLLECTED && held->id > heap->collected_id;
}

/* The youngest of its children that still run its program, or NULL. */
static struct heap *heir_of(const struct tk_heaps *heaps, pid_t pid)
{
	struct heap *heir = NULL;

	FOR_EACH (heap, struct heap, &heaps->by_pid) {
		if (heap->parent != pid)
			continue;
		heap->parent = 0;
		heir = heir && heir->forked_ns > heap->forked_ns ? heir : heap;
	}
	return heir;
}

static bool hand_down(struct heap *heir, struct tk_held *held)
{
	if (!heir || held->time_ns > heir->forked_ns || held->flags & TK_BLOCK_IS_MAPPING ||
	    tk_map_get(&heir->freed_of_parent, held->id) || tk_map_get(&heir->by_id, held->id) ||
	    !tk_map_put_pointer(&heir->by_id, held->id, held))
		return false;
	return held->is_inherited = true;
}

void tk_heaps_end_program(struct tk_heaps *heaps, pid_t pid, uint64_t time_ns, bool by_exec)
{
	struct heap *heap = tk_map_get_pointer(&heaps->by_pid, (uint64_t)pid);

	if (!heap)
		return;
	tk_map_remove(&heaps->by_pid, (uint64_t)pid);
	struct heap *heir = heir_of(heaps, pid);
	if (heap->by_id.len) {
		end_slice(heaps, true);
		heaps->changed_ns = TK_MAX(time_ns, heaps->changed_ns);
	}
	FOR_EACH (held, struct tk_held, &heap->by_id) {
		bool is_freed = heaps->exit_frees || (by_exec && !held->is_inherited) ||
		                (heir && tk_map_get(&heir->freed_of_parent, held->id));

		if (hand_down(heir, held))
			continue;
		end_part(heaps, held, UINT64_MAX,
		         is_freed                     ? TK_FATE_FREED
		         : may_be_garbage(heap, held) ? TK_FATE_UNKNOWN
		                                      : TK_FATE_KEPT,
		         TK_ENDING_NOW);
		free(held);
	}
	if (heap->by_id.len)
		end_slice(heaps, true);
	if (heir)
		heir->collected_id = TK_MAX(heir->collected_id, heap->collected_id);
	tk_map_clear(&heap->by_id);
	free_heap(heap);
}

/* Their threads, stacks and labels are filled in once this profile has all its names. */
static void carry_over(struct tk_heaps *heaps, struct tk_live_profile *next)
{
	struct tk_block_rows *rows = &heaps->rows;
	struct tk_profile *profile = tk_live_profile_lock(next);

	FOR_EACH (heap, struct heap, &heaps->by_pid) {
		FOR_EACH (held, struct tk_held, &heap->by_id) {
			struct tk_block_key key = {
				.stack = held->key.part_of,
				.flags = (held->flags & TK_ALLOCATION_BLOCK_FLAGS) | TK_BLOCK_IS_ONLY_HELD,
				.ending = TK_ENDING_NOT_YET,
			};

			held->key.part_of =
				(uint32_t)profile->blocks.len + tk_block_rows_add(rows, key, held->amounts);
		}
	}
	rows->next_time_ns = 0;
	tk_block_rows_write(rows, profile, 0);
	next->carried_blocks = profile->blocks.len - 1;
	tk_live_profile_unlock(next);
	heaps->live = next;
	heaps->start_ns = next->start_ns;
	heaps->most_written_bytes = heaps->held_bytes;
	heaps->slice_end_ns = 0;
}

void tk_heaps_cut(struct tk_heaps *heaps, struct tk_live_profile *next)
{
	end_slice(heaps, true);
	uint64_t duration_ns =
		tk_profile_fact_number(tk_live_profile_lock(heaps->live), TK_FACT_DURATION);
	tk_live_profile_unlock(heaps->live);
	heaps->changed_ns = TK_MAX(heaps->changed_ns, heaps->start_ns + duration_ns);
	FOR_EACH (heap, struct heap, &heaps->by_pid) {
		FOR_EACH (held, struct tk_held, &heap->by_id) {
			if (may_be_garbage(heap, held))
				add_ending(heaps, held->key, held->amounts, TK_FATE_UNKNOWN, TK_ENDING_NOW);
		}
	}
	end_slice(heaps, true);
	if (next)
		carry_over(heaps, next);
}
