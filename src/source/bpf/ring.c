/* The protocol is that of the kernel's Documentation/bpf/ringbuf.rst. libbpf's reader would map the
 * ring twice over, which doubles our resident size. */
#include "source/bpf/ring.h"

#if TK_HAVE_BPF
#include <bpf/bpf.h>
#include <stddef.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "event/bpf_abi.h"
#include "source/kernel/perf_event.h"
#include "source/registers.h"

#define MAX_WRITERS (65536 * TK_BPF_WRITERS_A_CPU)
/* A ring is to hold at least this much time's records. */
#define SHORTEST_LAP_NS (60 * TK_MS)
#define GROWTH 4

/* The kernel repeats the ring after its end, so a record that wraps can be read in one piece. */
static size_t mapped_size(const struct tk_bpf_ring *ring)
{
	return (size_t)getpagesize() + ring->size + 2 * (size_t)getpagesize();
}

bool tk_bpf_ring_open(struct tk_bpf_ring *ring, int map_fd, size_t size, struct tk_error *err)
{
	size_t page_size = (size_t)getpagesize();
	void *mapped = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);

	ring->size = size;
	if (mapped != MAP_FAILED) {
		ring->consumer_position = mapped;
		mapped = mmap(NULL, mapped_size(ring), PROT_READ, MAP_SHARED, map_fd, (off_t)page_size);
	}
	if (mapped == MAP_FAILED)
		return tk_fail(err, errno, "cannot map a ring for samples");
	ring->producer_position = mapped;
	ring->lap_ns = tk_now_ns();
	return tk_epoll_add(ring->epoll_fd, map_fd, err);
}

static void unmap(const struct tk_bpf_ring *ring)
{
	if (ring->consumer_position)
		munmap(ring->consumer_position, (size_t)getpagesize());
	if (ring->producer_position)
		munmap((void *)ring->producer_position, mapped_size(ring));
	if (ring->own_fd > 0)
		close(ring->own_fd);
}

void tk_bpf_ring_close(struct tk_bpf_ring *ring)
{
	unmap(ring);
	for (size_t i = 0; i < ring->by_writer.len; i++)
		free(ring->by_writer.at[i].builder.event);
	tk_vec_clear(&ring->by_writer);
}

static void begin_sample(struct tk_bpf_assembly *assembly, const struct tk_bpf_sample *sample)
{
	struct tk_sample_room room = {
		.kernel_frames = TK_MIN(sample->kernel_len, TK_BPF_MAX_FRAMES),
		.fp_frames = TK_MIN(sample->fp_chain_len, TK_BPF_MAX_FRAMES),
		.spans = sample->page_count,
		.managed_bytes =
			sample->vm_thread.vm_mem_addr ? sizeof(sample->vm_thread) + sample->frames_len : 0,
		.stack_bytes = (size_t)sample->page_count * TK_BPF_PAGE_SIZE,
	};

	free(assembly->builder.event);
	assembly->header = sample->header;
	assembly->pages_left = sample->page_count;
	if (!tk_sample_begin(&assembly->builder, &room, sample->kernel, sample->fp_chain))
		return;
	tk_sample_add_managed(&assembly->builder, &sample->vm_thread, sizeof(sample->vm_thread));
	struct tk_event *event = assembly->builder.event;
	struct tk_snapshot *snapshot = &event->sample.snapshot;
	event->pid = (pid_t)sample->header.pid;
	event->tid = (pid_t)(sample->tid ?: sample->header.pid);
	event->time_ns = sample->time_ns;
	event->sample.ticks = (uint32_t)sample->ticks;
	event->sample.weight = sample->period * sample->ticks;
	memcpy(event->sample.held_locks, sample->held_locks, sizeof(sample->held_locks));
	snapshot->goroutine_mem_addr = sample->goroutine_mem_addr;
	snapshot->goroutine_sp = sample->goroutine_sp;
	snapshot->stack_is_cut = sample->flags & TK_BPF_STACK_IS_CUT;
	if (sample->flags & TK_BPF_HAS_USER_STACK)
		snapshot->is_32_bit =
			!tk_read_pt_regs(tk_reader_of(sample->regs, sizeof(sample->regs)), &snapshot->regs);
}

/* These records come from our own program, aligned, so they are used in place. */
static void take(struct tk_bpf_ring *ring, const void *record, struct tk_events *events)
{
	const struct tk_bpf_page *page = record;

	if (page->writer >= MAX_WRITERS ||
	    (page->writer >= ring->by_writer.len && !tk_vec_resize(&ring->by_writer, page->writer + 1)))
		return;
	struct tk_bpf_assembly *assembly = &ring->by_writer.at[page->writer];
	if (page->type == TK_BPF_SAMPLE) {
		begin_sample(assembly, record);
	} else if (assembly->pages_left) {
		assembly->pages_left--;
		if (page->type == TK_BPF_FRAMES)
			tk_sample_add_managed(&assembly->builder, page->bytes, page->len);
		else
			tk_sample_add_memory(&assembly->builder, page->mem_addr, page->bytes, page->len);
	} else {
		return; /* its sample was discarded */
	}
	if (assembly->pages_left)
		return;
	struct tk_event *event = tk_move(assembly->builder.event);
	if (event && assembly->header.cause != TK_BPF_TICK)
		tk_wakes_take(ring->wakes, &assembly->header, event, events);
	else
		tk_events_add(events, event);
}

static void read_records(struct tk_bpf_ring *ring, struct tk_events *events)
{
	const uint8_t *data = (const uint8_t *)ring->producer_position + getpagesize();
	uint64_t end = __atomic_load_n(ring->producer_position, __ATOMIC_ACQUIRE);

	for (uint64_t position = *ring->consumer_position; position < end;) {
		const uint8_t *header = data + (position & (ring->size - 1));
		uint32_t len = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);

		if (len & BPF_RINGBUF_BUSY_BIT)
			break;
		if (!(len & BPF_RINGBUF_DISCARD_BIT))
			take(ring, header + BPF_RINGBUF_HDR_SZ, events);
		position += (BPF_RINGBUF_HDR_SZ + (len & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT) + 7) & ~7U;
		__atomic_store_n(ring->consumer_position, position, __ATOMIC_RELEASE);
	}
}

/* The update returns once no program uses the old ring. A sample may begin in that and end in the
 * new one, so the old is read out first. */
static bool grow(struct tk_bpf_ring *ring, struct tk_events *events)
{
	size_t size = TK_MIN(GROWTH * ring->size, ring->largest_size);
	struct tk_bpf_ring larger = { ring->wakes, ring->larger_ring_fd, ring->epoll_fd,
		                          ring->largest_size };
	uint32_t key = 0;

	larger.own_fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "larger_ring", 0, 0, (uint32_t)size, NULL);
	if (larger.own_fd < 0 || !tk_bpf_ring_open(&larger, larger.own_fd, size, NULL) ||
	    bpf_map_update_elem(ring->larger_ring_fd, &key, &larger.own_fd, BPF_ANY) != 0) {
		unmap(&larger);
		return false;
	}
	read_records(ring, events);
	unmap(ring);
	larger.by_writer = ring->by_writer;
	*ring = larger;
	return true;
}

static bool is_too_small(struct tk_bpf_ring *ring)
{
	uint64_t end = __atomic_load_n(ring->producer_position, __ATOMIC_RELAXED);
	uint64_t before_ns = ring->lap_ns;

	if (end - *ring->consumer_position >= ring->size / 2)
		return true;
	if (end - ring->lap_position < ring->size)
		return false;
	ring->lap_position = end;
	ring->lap_ns = tk_now_ns();
	return ring->lap_ns - before_ns < SHORTEST_LAP_NS;
}

void tk_bpf_ring_collect(struct tk_bpf_ring *ring, struct tk_events *events)
{
	bool should_grow = ring->size < ring->largest_size && is_too_small(ring);

	read_records(ring, events);
	if (should_grow && !grow(ring, events))
		ring->largest_size = ring->size;
	if (should_grow)
		read_records(ring, events);
}
#endif
