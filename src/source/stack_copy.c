#include "source/stack_copy.h"

#include "base/clock.h"
#include "event/stack_top.h"
#include "process/remote.h"
#include "source/arch/registers.h"
#include "source/arch/tracee.h"
#include "unwind/arch/arch.h"

#define MOST_BYTES (TK_MIB - 4 * TK_KIB)
#define MAX_LINKS 256
/* Less than a signal would take. */
#define ROOM_ON_ANY_STACK TK_KIB

struct copier {
	pid_t tid;
	bool is_main_thread;
	const struct tk_stack_hints *hints;
	uint64_t goroutine_mem_addr;
	uint64_t goroutine_stack[2]; /* its bounds, or zeros */
	struct tk_span spans[5];
	size_t count;
	uint8_t *bytes; /* with room for each span */
	size_t len;
	bool is_cut;
};

/* A goroutine's struct begins with the bounds of its stack. */
static void find_goroutine(struct copier *copier)
{
	uint64_t slot = tk_goroutine_slot(copier->hints->thread_pointer);
	uint64_t goroutine = 0;
	uint64_t bounds[2];

	if (slot && tk_read_memory(copier->tid, slot, (uint8_t *)&goroutine, sizeof(goroutine)) &&
	    goroutine &&
	    tk_read_memory(copier->tid, goroutine, (uint8_t *)bounds, sizeof(bounds)) ==
	        sizeof(bounds) &&
	    bounds[0] && bounds[1] - bounds[0] <= TK_LARGEST_GOROUTINE_STACK) {
		memcpy(copier->goroutine_stack, bounds, sizeof(bounds));
		copier->goroutine_mem_addr = goroutine;
	}
}

static uint64_t usual_stack_top(const struct copier *copier, uint64_t sp)
{
	if (sp >= copier->goroutine_stack[0] && sp < copier->goroutine_stack[1])
		return copier->goroutine_stack[1];
	return tk_usual_stack_top(sp, copier->is_main_thread ? 0 : copier->hints->thread_pointer,
	                          copier->hints->first_stack_top_mem_addr);
}

static void copy_span(struct copier *copier, uint64_t start, uint64_t top)
{
	size_t limit = top ? MOST_BYTES : TK_MOST_BYTES_WITHOUT_TOP;
	uint8_t *bytes = copier->bytes + copier->len;
	size_t len =
		tk_read_memory(copier->tid, start, bytes, top ? TK_MIN(top - start, limit) : limit);

	copier->spans[copier->count++] = (struct tk_span){ start, bytes, len };
	copier->len += len;
	copier->is_cut |= len == limit;
}

/* Returns whether it knew the top. */
static bool copy_from(struct copier *copier, uint64_t sp)
{
	const struct tk_span *managed = &copier->hints->managed;
	struct tk_stack_plan plan = { usual_stack_top(copier, sp) };

	if (managed->len)
		plan = tk_vm_plan_stack((const void *)managed->bytes, sp, plan.top);
	copy_span(copier, sp, plan.top);
	if (plan.again)
		copy_span(copier, plan.again, plan.end);
	return plan.top;
}

/* Go's frame pointers lead from a thread's system stack back to its goroutine's. */
static uint64_t where_frame_pointers_leave(const struct copier *copier, uint64_t fp)
{
	struct tk_memory copy = { copier->spans, 1 };

	for (int links = 0; links < MAX_LINKS; links++) {
		if (!tk_memory_read(&copy, fp, sizeof(fp), &fp))
			return fp;
	}
	return 0;
}

static void copy_stacks(struct copier *copier, const struct tk_regs *regs)
{
	const struct tk_arch *arch = tk_arch_host();
	uint64_t other = 0;

	find_goroutine(copier);
	if (!copy_from(copier, regs->at[arch->sp_reg]))
		other = tk_interrupted_sp(&copier->spans[0]);
	if (!other && copier->goroutine_stack[0])
		other = where_frame_pointers_leave(copier, regs->at[arch->fp_reg]);
	if (other && other - copier->spans[0].mem_addr >= copier->spans[0].len)
		copy_from(copier, other);
	if (copier->goroutine_mem_addr)
		copy_span(copier, copier->goroutine_mem_addr,
		          copier->goroutine_mem_addr + TK_GOROUTINE_BYTES);
}

struct tk_event *tk_copy_stack(struct tk_buffer *scratch, pid_t pid, pid_t tid,
                               const struct tk_regs *regs, const struct tk_stack_hints *hints,
                               const char *kernel_text)
{
	struct copier copier = { .tid = tid, .is_main_thread = pid == tid, .hints = hints };
	size_t text_size = kernel_text ? strlen(kernel_text) + 1 : 0;
	struct tk_regs own = *regs;
	struct tk_sample_builder builder;

	if (!scratch->len && !tk_buffer_extend(scratch, TK_COUNT(copier.spans) * MOST_BYTES))
		return NULL;
	copier.bytes = scratch->data;
	if (own.known) {
		tk_tracee_see_through_call(tid, &own);
		copy_stacks(&copier, &own);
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
	event->sample.snapshot.stack_is_cut = copier.is_cut;
	if (kernel_text)
		event->sample.kernel_text = memcpy(builder.bytes, kernel_text, text_size);
	return event;
}

/* A thread's usual stack ends at a guard page. A coroutine's may end at other data. */
uint64_t tk_stack_floor(pid_t pid, pid_t tid, const struct tk_regs *regs,
                        const struct tk_stack_hints *hints)
{
	struct copier copier = { .tid = tid, .is_main_thread = pid == tid, .hints = hints };
	uint64_t sp = regs->at[tk_arch_host()->sp_reg];

	find_goroutine(&copier);
	if (sp >= copier.goroutine_stack[0] && sp < copier.goroutine_stack[1])
		return copier.goroutine_stack[0];
	return usual_stack_top(&copier, sp) ? 0 : sp - ROOM_ON_ANY_STACK;
}
