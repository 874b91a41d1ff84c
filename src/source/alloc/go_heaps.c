#include "source/alloc/go_heaps.h"

#include <fcntl.h>

#include "base/clock.h"
#include "runtime/go/heap.h"
#include "source/alloc/options.h"
#include "source/alloc/rings.h"
#include "source/alloc/weight.h"

/* A program that exits takes with it what it has allocated since the last poll. */
#define SHORTEST_INTERVAL_NS (5 * TK_MS)
#define PARTS_OF_A_CPU 100
#define MOST_BUCKETS 1000000
#define LONGEST_START_NS (200 * TK_MS)
/* The hooks may be numbering samples in the same process. */
#define FIRST_ID (UINT64_C(1) << 61)

/* Samples of a bucket that were found to be live at one poll. */
struct run {
	uint64_t id, count;
};

struct bucket {
	struct tk_go_bucket read;
	uint64_t allocated, live;
	TK_VEC(struct run) runs;
};

struct heap {
	pid_t pid;
	uint64_t vm_since_ns;
	struct tk_go_heap_places places;
	TK_VEC(struct bucket) buckets;
	uint64_t newest_mem_addr;
	uint64_t last_id;
	bool counts_allocations; /* or else the first poll only notes where they stand */
	bool is_lacking;
	bool has_set_rate;
	uint64_t own_rate; /* before that */
	uint64_t program;
};

static bool write_rate(const struct heap *heap, uint64_t rate)
{
	tk_auto_close int fd = tk_proc_open(tk_proc_live_thread(heap->pid), "mem", O_WRONLY);
	struct tk_stat stat;

	/* The descriptor stays with the program that it was opened for. */
	return fd >= 0 && tk_read_process_stat(heap->pid, &stat) && stat.program == heap->program &&
	       pwrite(fd, &rate, sizeof(rate), (off_t)heap->places.rate_mem_addr) == sizeof(rate);
}

static void free_heap(struct heap *heap)
{
	if (!heap)
		return;
	if (heap->has_set_rate)
		write_rate(heap, heap->own_rate);
	for (size_t i = 0; i < heap->buckets.len; i++) {
		tk_vec_clear(&heap->buckets.at[i].read.stack);
		tk_vec_clear(&heap->buckets.at[i].runs);
	}
	tk_vec_clear(&heap->buckets);
	free(heap);
}

void tk_go_heaps_clear(struct tk_go_heaps *heaps)
{
	for (size_t i = 0; i < heaps->by_pid.cap; i++)
		free_heap(tk_map_pointer(heaps->by_pid.slots[i].value));
	tk_map_clear(&heaps->by_pid);
}

bool tk_go_heaps_lack(const struct tk_go_heaps *heaps, pid_t pid)
{
	const struct heap *heap = tk_map_get_pointer(&heaps->by_pid, (uint64_t)pid);

	return heap && heap->is_lacking;
}

/* New ones are put at the head of the list. */
static void find_new_buckets(struct heap *heap, const struct tk_process_vm *go)
{
	uint64_t head = tk_remote_word(&go->remote, heap->places.list_mem_addr);
	struct bucket bucket = { 0 };

	for (uint64_t at = head; at && at != heap->newest_mem_addr && heap->buckets.len < MOST_BUCKETS;
	     at = bucket.read.next_mem_addr) {
		bucket = (struct bucket){ 0 };
		if (!tk_go_read_bucket(&go->vm, &go->remote, at, &bucket.read) ||
		    !tk_vec_push(&heap->buckets, bucket)) {
			tk_vec_clear(&bucket.read.stack);
			break;
		}
	}
	heap->newest_mem_addr = head ?: heap->newest_mem_addr;
}

/* What one poll of a process needs. */
struct poll {
	struct heap *heap;
	uint64_t rate;
	uint64_t time_ns;
	struct tk_events *events;
};

static void add_sample(const struct poll *poll, const struct bucket *bucket, uint64_t count,
                       uint64_t id)
{
	struct tk_sample_room room = { .fp_frames = bucket->read.stack.len };
	struct tk_sample_builder builder;

	if (tk_sample_begin(&builder, &room, NULL, bucket->read.stack.at)) {
		struct tk_sample_event *sample = &builder.event->sample;

		builder.event->pid = builder.event->tid = poll->heap->pid;
		builder.event->time_ns = poll->time_ns;
		sample->snapshot.is_chain_only = true;
		sample->snapshot.stack_is_cut = bucket->read.is_cut;
		sample->allocation = (struct tk_allocation){
			.id = id,
			.size = count,
			.flags = id ? TK_BLOCK_IS_ONLY_HELD : TK_ALLOCATION_IS_FOLLOWED_ELSEWHERE,
		};
		tk_weigh_allocation(sample, bucket->read.size, count, poll->rate > 1 ? poll->rate : 0, 1,
		                    poll->time_ns + bucket->read.mem_addr);
	}
	tk_events_add(poll->events, builder.event);
}

/* Which ones were freed is not known. The young die first. */
static void free_samples(const struct poll *poll, struct bucket *bucket, uint64_t count)
{
	while (count && bucket->runs.len) {
		struct run *run = &bucket->runs.at[bucket->runs.len - 1];
		uint64_t part = TK_MIN(count, run->count);

		tk_events_add(poll->events,
		              tk_event_new_heap(poll->heap->pid, poll->time_ns,
		                                (struct tk_heap_change){ TK_HEAP_FREE, run->id, part }));
		count -= part;
		bucket->runs.len -= !(run->count -= part);
	}
}

static void poll_bucket(const struct poll *poll, const struct tk_remote *remote,
                        struct bucket *bucket)
{
	struct heap *heap = poll->heap;
	struct tk_go_counts counts;

	if (!tk_go_count_bucket(remote, &bucket->read, bucket->allocated, bucket->live, &counts))
		return;
	if (counts.allocated > bucket->allocated && heap->counts_allocations)
		add_sample(poll, bucket, counts.allocated - bucket->allocated, 0);
	bucket->allocated = TK_MAX(bucket->allocated, counts.allocated);
	if (counts.live < bucket->live)
		free_samples(poll, bucket, bucket->live - counts.live);
	else if (counts.live > bucket->live &&
	         tk_vec_push(&bucket->runs,
	                     (struct run){ ++heap->last_id, counts.live - bucket->live }))
		add_sample(poll, bucket, counts.live - bucket->live, heap->last_id);
	bucket->live = counts.live;
}

static void give_up(struct heap *heap, const char *why, struct tk_events *events)
{
	if (!heap->is_lacking)
		tk_warn_about(heap->pid, why, events);
	heap->is_lacking = true;
}

/* The rate that the newest samples were taken at, or 0 if the profile is off. */
static uint64_t settle_rate(const struct tk_alloc_options *options, struct heap *heap,
                            const struct tk_remote *remote, struct tk_events *events)
{
	uint64_t wanted = options->interval ?: 1;
	uint64_t rate;

	if (!tk_remote_read(remote, heap->places.rate_mem_addr, &rate, sizeof(rate)))
		return 0;
	if (options->sets_go_rate && rate != wanted) {
		heap->own_rate = rate;
		if (write_rate(heap, wanted))
			heap->has_set_rate = true;
		else
			give_up(heap, "cannot set the rate of its heap profile\nRun takibi with sudo.", events);
		return rate ?: wanted;
	}
	if (!rate)
		give_up(heap,
		        "Go's linker has turned its heap profile off, since nothing in it uses that\n"
		        "Add --go-heap-profile, and takibi turns it on while it records. Or import "
		        "runtime/pprof.",
		        events);
	else
		heap->is_lacking = false;
	return rate;
}

static void poll_heap(const struct tk_go_heaps *heaps, struct heap *heap, struct tk_process_vm *go,
                      struct tk_events *events)
{
	bool is_late = tk_now_ns() - go->since_ns > LONGEST_START_NS;

	if (!tk_vms_is_ready(heaps->setup->vms, go) ||
	    !tk_go_find_heap(&go->vm, &go->remote, &heap->places)) {
		if (is_late && !tk_proc_has_exited(heap->pid))
			give_up(heap, "takibi cannot find its heap profile, and needs Go 1.17 or later",
			        events);
		return;
	}
	struct poll poll = { heap, settle_rate(heaps->setup->alloc, heap, &go->remote, events),
		                 tk_now_ns(), events };

	if (!poll.rate)
		return;
	if (heap->places.list_mem_addr)
		find_new_buckets(heap, go);
	for (size_t i = 0; i < heap->buckets.len; i++)
		poll_bucket(&poll, &go->remote, &heap->buckets.at[i]);
	heap->counts_allocations = true;
}

static struct heap *new_heap(const struct tk_go_heaps *heaps, const struct tk_process_vm *go)
{
	struct heap *heap = malloc(sizeof(*heap));
	struct tk_stat stat = { 0 };

	tk_read_process_stat(go->remote.pid, &stat);
	if (heap)
		*heap = (struct heap){ go->remote.pid, go->since_ns, .last_id = FIRST_ID,
			                   .counts_allocations = go->since_ns > heaps->since_ns,
			                   .program = stat.program };
	return heap;
}

void tk_go_heaps_poll(struct tk_go_heaps *heaps, struct tk_events *events)
{
	const struct tk_vms *vms = heaps->setup->vms;
	uint64_t began_ns = tk_thread_cpu_ns();
	struct tk_map kept = { 0 };

	for (size_t i = 0; i < vms->by_pid.cap; i++) {
		uint64_t pid = vms->by_pid.slots[i].key;
		struct tk_process_vm *go = vms->by_pid.slots[i].value
		                               ? tk_vms_find_runtime(vms, (pid_t)pid, &tk_runtime_go)
		                               : NULL;
		struct heap *heap = go ? tk_map_get_pointer(&heaps->by_pid, pid) : NULL;

		if (heap && heap->vm_since_ns == go->since_ns)
			tk_map_remove(&heaps->by_pid, pid);
		else
			heap = go ? new_heap(heaps, go) : NULL;
		if (heap && tk_map_put_pointer(&kept, pid, heap))
			poll_heap(heaps, heap, go, events);
		else
			free_heap(heap);
	}
	tk_go_heaps_clear(heaps);
	heaps->by_pid = kept;
	uint64_t rest_ns = (tk_thread_cpu_ns() - began_ns) * PARTS_OF_A_CPU;
	uint64_t now_ns = tk_now_ns();

	/* The first polls cost the most, and a short program would be over during their rest. */
	rest_ns = TK_MIN(rest_ns, (now_ns - heaps->since_ns) / 16);
	heaps->next_poll_ns = now_ns + TK_MAX(rest_ns, SHORTEST_INTERVAL_NS);
}
