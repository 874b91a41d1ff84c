#include "source/stack_copy.h"

#include "base/clock.h"
#include "event/stack_top.h"
#include "process/remote.h"
#include "source/registers.h"
#include "source/tracee.h"
#include "unwind/arch/arch.h"

#define MOST_BYTES (TK_MIB - 4 * TK_KIB)
#define ALL_BYTES (5 * MOST_BYTES)
#define MOST_SPANS 40
#define MAX_LINKS 256
#define SMALLEST_PAGE 4096
/* Less than a signal would take. */
#define ROOM_ON_ANY_STACK TK_KIB

struct copier {
	struct tk_stack_copier base;
	pid_t tid;
	bool is_main_thread;
	const struct tk_stack_hints *hints;
	uint64_t goroutine_mem_addr;
	struct tk_goroutine_start goroutine; /* or zeros */
	bool is_in_cgo_call;                 /* of that goroutine's */
	struct tk_span spans[MOST_SPANS];
	size_t count;
	uint8_t *bytes;
	size_t len;
	bool is_cut;
	bool lacks_top; /* of some stack that was copied */
};

static struct copier copier_for(pid_t pid, pid_t tid, const struct tk_regs *regs,
                                const struct tk_stack_hints *hints)
{
	struct copier copier = {
		{ tk_remote_of(pid), .thread_pointer = hints->thread_pointer }, tid, pid == tid, hints
	};

	copier.goroutine_mem_addr =
		tk_find_goroutine(&copier.base.remote, regs, hints->thread_pointer, &copier.goroutine);
	return copier;
}

static uint64_t usual_stack_top(const struct copier *copier, uint64_t sp)
{
	if (tk_goroutine_has(&copier->goroutine, sp))
		return tk_goroutine_end(&copier->goroutine);
	return tk_usual_stack_top(sp, copier->is_main_thread ? 0 : copier->hints->thread_pointer,
	                          copier->hints->first_stack_top_mem_addr);
}

static struct tk_span copy_span(struct copier *copier, uint64_t start, uint64_t top)
{
	size_t most = top ? MOST_BYTES : TK_MOST_BYTES_WITHOUT_TOP;
	size_t limit = copier->count < MOST_SPANS ? TK_MIN(most, ALL_BYTES - copier->len) : 0;
	uint8_t *bytes = copier->bytes + copier->len;
	struct tk_span span = { start, bytes,
		                    tk_read_memory(copier->tid, start, bytes,
		                                   top ? TK_MIN(top - start, limit) : limit) };

	if (span.len)
		copier->spans[copier->count++] = span;
	copier->len += span.len;
	copier->is_cut |= span.len == limit;
	return span;
}

/* Copies the red zone too, but returns what lies from sp on. */
static struct tk_span copy_from(struct copier *copier, uint64_t sp)
{
	const struct tk_span *managed = &copier->hints->managed;
	struct tk_stack_plan plan = { usual_stack_top(copier, sp) };
	size_t below = tk_red_zone_size();

	if (managed->len)
		plan = tk_vm_plan_stack((const void *)managed->bytes, sp, plan.top);
	struct tk_span span = copy_span(copier, sp - below, plan.top);
	span = span.len > below ? (struct tk_span){ sp, span.bytes + below, span.len - below }
	                        : copy_span(copier, sp, plan.top);
	if (plan.again)
		copy_span(copier, plan.again, plan.end);
	copier->lacks_top |= !plan.top;
	return span;
}

static struct tk_span copy_for_runtime(struct tk_stack_copier *base, uint64_t start, uint64_t top)
{
	struct copier *copier = (struct copier *)base;

	return top ? copy_span(copier, start, top) : copy_from(copier, start);
}

static bool follow_cgo_link(struct tk_stack_copier *base, uint64_t mem_addr)
{
	struct copier *copier = (struct copier *)base;
	struct tk_goroutine_start goroutine;
	uint64_t depth;
	uint64_t goroutine_mem_addr = tk_read_cgo_link(&base->remote, mem_addr, &depth);

	if (depth > TK_LARGEST_GOROUTINE_STACK ||
	    !tk_remote_read(&base->remote, goroutine_mem_addr, &goroutine, sizeof(goroutine)) ||
	    !tk_goroutine_has_left_at(&goroutine, depth) ||
	    (copier->goroutine_mem_addr &&
	     goroutine.thread_mem_addr != copier->goroutine.thread_mem_addr))
		return false;
	copy_span(copier, goroutine.saved_sp - sizeof(uint64_t), goroutine.top);
	copier->goroutine = goroutine;
	copier->goroutine_mem_addr = goroutine_mem_addr;
	return copier->is_in_cgo_call = true;
}

/* Go's frame pointers lead from a thread's system stack back to its goroutine's. */
static uint64_t where_frame_pointers_leave(const struct copier *copier, uint64_t fp)
{
	struct tk_memory copy = { copier->spans, copier->count };

	for (int links = 0; links < MAX_LINKS; links++) {
		if (!tk_memory_read(&copy, fp, sizeof(fp), &fp))
			return fp;
	}
	return 0;
}

/* A thread's stack can be smaller than what is wanted of it. */
static void copy_own_stack(struct copier *copier)
{
	const struct tk_stack_hints *hints = copier->hints;
	uint64_t top = copier->is_main_thread ? hints->first_stack_top_mem_addr + sizeof(uint64_t)
	                                      : hints->thread_pointer;

	for (uint64_t size = TK_OWN_STACK_BYTES; top > size && size >= SMALLEST_PAGE; size /= 2) {
		if (copy_span(copier, top - size, top).len == size)
			return;
	}
}

static void copy_stacks(struct copier *copier)
{
	const struct tk_arch *arch = tk_arch_host();
	const struct tk_regs *regs = copier->base.regs;
	const struct tk_vm *vm = copier->hints->vm;
	const struct tk_span *first = copier->spans;
	uint64_t sp = regs->at[arch->sp_reg];
	bool is_in_go = tk_goroutine_has(&copier->goroutine, sp);

	if (vm)
		vm->runtime->copy_stacks(vm, &copier->base);
	else
		copy_from(copier, sp);
	if (is_in_go && sp < copier->goroutine.saved_sp &&
	    !follow_cgo_link(&copier->base, TK_CGO_LINK_MEM_ADDR(copier->goroutine.saved_sp)))
		follow_cgo_link(&copier->base, TK_OLD_CGO_LINK_MEM_ADDR(copier->goroutine.saved_sp));
	uint64_t other = copier->lacks_top && first->len ? tk_interrupted_sp(first) : 0;
	if (!other && copier->goroutine_mem_addr && !copier->is_in_cgo_call)
		other = where_frame_pointers_leave(copier, regs->at[arch->fp_reg]);
	if (other && other - first->mem_addr >= first->len) {
		copy_from(copier, other);
		/* A signal can find Go's runtime at work for a goroutine, which makes three stacks. */
		if (copier->goroutine_mem_addr && tk_interrupted_sp(first) &&
		    (other = where_frame_pointers_leave(copier, regs->at[arch->fp_reg])))
			copy_from(copier, other);
	} else if (copier->lacks_top) {
		copy_own_stack(copier);
	}
	if (copier->goroutine_mem_addr)
		copy_span(copier, copier->goroutine_mem_addr,
		          copier->goroutine_mem_addr + TK_GOROUTINE_BYTES);
}

struct tk_event *tk_copy_stack(struct tk_buffer *scratch, pid_t pid, pid_t tid,
                               const struct tk_regs *regs, const struct tk_stack_hints *hints,
                               const char *kernel_text)
{
	struct copier copier = copier_for(pid, tid, regs, hints);
	size_t text_size = kernel_text ? strlen(kernel_text) + 1 : 0;
	struct tk_regs own = *regs;
	struct tk_sample_builder builder;

	if (!scratch->len && !tk_buffer_extend(scratch, ALL_BYTES))
		return NULL;
	copier.bytes = scratch->data;
	copier.base.regs = &own;
	copier.base.copy = copy_for_runtime;
	copier.base.follow_cgo_link = follow_cgo_link;
	if (own.known) {
		tk_tracee_see_through_call(tid, &own);
		copy_stacks(&copier);
	}
	struct tk_sample_room room = {
		.spans = copier.count,
		.managed_bytes = hints->managed.len,
		.stack_bytes = copier.len + text_size,
	};
	if (!tk_sample_begin(&builder, &room, NULL, NULL))
		return NULL;
	for (size_t i = 0; i < copier.count; i++)
		tk_sample_add_memory(&builder, copier.spans[i].mem_addr, copier.spans[i].bytes,
		                     copier.spans[i].len);
	tk_sample_add_managed(&builder, hints->managed.bytes, hints->managed.len);
	struct tk_event *event = builder.event;
	event->pid = pid;
	event->tid = tid;
	event->time_ns = tk_now_ns();
	event->sample.snapshot.regs = own;
	event->sample.snapshot.goroutine_mem_addr = copier.goroutine_mem_addr;
	event->sample.snapshot.goroutine_sp = copier.is_in_cgo_call ? copier.goroutine.saved_sp : 0;
	event->sample.snapshot.stack_is_cut = copier.is_cut;
	if (kernel_text)
		event->sample.kernel_text = memcpy(builder.bytes, kernel_text, text_size);
	return event;
}

/* A thread's usual stack ends at a guard page. A coroutine's may end at other data. */
uint64_t tk_stack_floor(pid_t pid, pid_t tid, const struct tk_regs *regs,
                        const struct tk_stack_hints *hints)
{
	struct copier copier = copier_for(pid, tid, regs, hints);
	uint64_t sp = regs->at[tk_arch_host()->sp_reg];

	if (tk_goroutine_has(&copier.goroutine, sp))
		return copier.goroutine.bottom;
	return usual_stack_top(&copier, sp) ? 0 : sp - ROOM_ON_ANY_STACK;
}
