/* Copies the current thread's stacks into the ring, for capture.bpf.c, which calls
 * copy_user_stack(). */
#pragma once

#define MAX_PAGES 256
#define MAX_PAGES_WITHOUT_TOP (TK_MOST_BYTES_WITHOUT_TOP / TK_BPF_PAGE_SIZE)

enum copied {
	ABSENT = 0,
	COPIED = 1,
	RING_FULL = 2,
};

/* The verifier must know the size of a record, so `room` is a constant. */
static __always_inline enum copied copy_to_record(__u64 mem_addr, __u64 len, __u64 room)
{
	struct tk_bpf_page *page =
		bpf_ringbuf_reserve(get_ring(), offsetof(struct tk_bpf_page, bytes) + room, 0);

	if (!page)
		return RING_FULL;
	/* Older verifiers cannot tell that this changes nothing. */
	asm volatile("" : "+r"(len));
	len = ((len - 1) & (room - 1)) + 1;
	page->type = TK_BPF_PAGE;
	page->writer = current_writer();
	page->mem_addr = mem_addr;
	page->len = bpf_probe_read_user(page->bytes, len, (void *)mem_addr) ? 0 : len;
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return COPIED;
}

/* Copies from mem_addr to the end of its page, or to `top` if that comes first. */
__noinline int copy_page(__u64 mem_addr, __u64 top)
{
	__u64 len = TK_BPF_PAGE_SIZE - mem_addr % TK_BPF_PAGE_SIZE;
	__u8 probe;

	if (bpf_probe_read_user(&probe, 1, (void *)mem_addr))
		return ABSENT;
	if (top - mem_addr < len)
		len = top - mem_addr;
	if (len <= TK_BPF_PAGE_SIZE / 4)
		return copy_to_record(mem_addr, len, TK_BPF_PAGE_SIZE / 4);
	if (len <= TK_BPF_PAGE_SIZE / 2)
		return copy_to_record(mem_addr, len, TK_BPF_PAGE_SIZE / 2);
	return copy_to_record(mem_addr, len, TK_BPF_PAGE_SIZE);
}

/* copy_stack() returns a count of pages, and these bits. */
#define WAS_CUT (1 << 16)
#define WAS_LOST (1 << 17)
#define PAGE_COUNT(result) ((result)&0xffff)
#define HAS_ENDED(result) ((result) & (WAS_CUT | WAS_LOST))

/* With a top it skips the pages that were never touched. Without, it stops at the first of them
 * above the red zone and sp. */
__noinline int copy_stack(__u64 sp, __u64 top)
{
	__u64 end = top ?: ~0ULL;
	__u64 limit = top ? MAX_PAGES : MAX_PAGES_WITHOUT_TOP;
	int count = 0;

	for (__u64 i = 0; i < limit; i++) {
		int copied = copy_page(sp, end);

		/* With a branch here, verifiers before Linux 6.5 would follow each count apart. */
		count += copied & COPIED;
		TK_WALK_OPAQUE(count);
		if (copied == RING_FULL)
			return count | WAS_LOST;
		sp = (sp | (TK_BPF_PAGE_SIZE - 1)) + 1;
		if (sp >= end || (copied == ABSENT && !top && i > 1))
			return count;
	}
	return count | WAS_CUT;
}

/* Goes down from the top, until it has passed a few pages in a row that were never touched. */
__noinline int copy_own_stack(__u64 top)
{
	enum {
		MOST_ABSENT = 5
	};
	__u64 mem_addr = (top - 1) & -(__u64)TK_BPF_PAGE_SIZE;
	int absent = 0;
	int count = 0;

	for (int i = 0; i <= TK_OWN_STACK_BYTES / TK_BPF_PAGE_SIZE && absent < MOST_ABSENT; i++) {
		int copied = copy_page(mem_addr, top);

		count += copied & COPIED;
		absent = (absent + 1) * (1 - (copied & COPIED));
		TK_WALK_OPAQUE(count);
		TK_WALK_OPAQUE(absent);
		if (copied == RING_FULL)
			return count | WAS_LOST;
		mem_addr -= TK_BPF_PAGE_SIZE;
	}
	return count;
}

static __always_inline __u64 usual_stack_top(struct task_struct *task, __u64 sp,
                                             const struct tk_bpf_sample *sample)
{
	return tk_usual_stack_top(sp, sample->header.pid == sample->tid ? 0 : THREAD_POINTER(task),
	                          task->mm->start_stack);
}

#include "runtime/ocaml/recipe.bpf.h"

/* The top of that goroutine's stack, if sp is on it; or 0. */
__noinline __u64 goroutine_top(__u64 mem_addr, __u64 sp)
{
	struct tk_goroutine_start goroutine;

	return mem_addr >= TK_BPF_PAGE_SIZE && mem_addr % 8 == 0 &&
	               !bpf_probe_read_user(&goroutine, sizeof(goroutine), (void *)mem_addr) &&
	               tk_goroutine_has(&goroutine, sp)
	           ? tk_goroutine_end(&goroutine)
	           : 0;
}

/* The goroutine of that thread's that the link leads to, or 0. */
__noinline __u64 follow_cgo_link(__u64 mem_addr, __u64 thread_mem_addr)
{
	struct tk_goroutine_start goroutine;
	__u64 link[TK_CGO_LINK_WORDS];

	bpf_probe_read_user(link, sizeof(link), (void *)mem_addr);
	if (link[!CGO_LINK_GOROUTINE_INDEX] > TK_LARGEST_GOROUTINE_STACK ||
	    link[CGO_LINK_GOROUTINE_INDEX] < TK_BPF_PAGE_SIZE)
		return 0;
	bpf_probe_read_user(&goroutine, sizeof(goroutine), (void *)link[CGO_LINK_GOROUTINE_INDEX]);
	return goroutine.thread_mem_addr == thread_mem_addr &&
	               tk_goroutine_has_left_at(&goroutine, link[!CGO_LINK_GOROUTINE_INDEX])
	           ? link[CGO_LINK_GOROUTINE_INDEX]
	           : 0;
}

/* The goroutine that has called C, if sp is in that call on its thread's own stack; or 0. */
static __always_inline __u64 cgo_caller(__u64 own_mem_addr, __u64 sp)
{
	__u64 saved_sp = read_user_word(own_mem_addr + offsetof(struct tk_goroutine_start, saved_sp));

	if (sp >= saved_sp)
		return 0;
	__u64 thread =
		read_user_word(own_mem_addr + offsetof(struct tk_goroutine_start, thread_mem_addr));
	return follow_cgo_link(TK_CGO_LINK_MEM_ADDR(saved_sp), thread)
	           ?: follow_cgo_link(TK_OLD_CGO_LINK_MEM_ADDR(saved_sp), thread);
}

/* The last frame pointer, from this one on, that lies in the range. Each is above the one before.
 */
__noinline __u64 last_link(__u64 fp, __u64 end)
{
	for (int i = 0; i < TK_BPF_MAX_FRAMES; i++) {
		__u64 next = read_user_word(fp);

		if (next <= fp || next >= end)
			break;
		fp = next;
	}
	return fp;
}

/* For a kernel whose chain of frame pointers ends where they lead down, as they may from a thread's
 * own stack to the goroutine that Go's runtime is working for. */
static __always_inline int copy_served_goroutine(__u64 own_mem_addr, __u64 fp, __u64 sp, __u64 top)
{
	enum {
		OUTERMOST_FRAMES = 512
	};
	__u64 thread =
		read_user_word(own_mem_addr + offsetof(struct tk_goroutine_start, thread_mem_addr));

	if (!fp || read_user_word(thread) != own_mem_addr)
		return 0;
	if (fp + RED_ZONE_SIZE - sp < top - sp)
		fp = read_user_word(last_link(fp, top));
	if (fp < TK_BPF_PAGE_SIZE)
		return 0;
	return copy_stack(fp, last_link(fp, fp + TK_LARGEST_STACK) + OUTERMOST_FRAMES);
}

/* Adds its struct, or else that of a goroutine that has called C, with that one's stack. */
static __always_inline int copy_goroutine(struct tk_bpf_sample *sample, __u64 mem_addr, __u64 sp)
{
	__u64 caller = cgo_caller(mem_addr, sp);
	int result = 0;

	if (caller) {
		mem_addr = caller;
		sample->goroutine_sp =
			read_user_word(caller + offsetof(struct tk_goroutine_start, saved_sp));
		result = copy_stack(sample->goroutine_sp - sizeof(__u64),
		                    read_user_word(caller + offsetof(struct tk_goroutine_start, top)));
	}
	sample->goroutine_mem_addr = mem_addr;
	return HAS_ENDED(result) ? result
	                         : result + copy_stack(mem_addr, mem_addr + TK_GOROUTINE_BYTES);
}

/* Copies the stack that sp is on, and any other that its callers may be on. */
static __always_inline int copy_stacks_from(struct task_struct *task, struct tk_bpf_sample *sample,
                                            const struct tk_vm_thread *vm_thread, __u64 sp,
                                            __u64 fp, __u64 goroutine)
{
	__u64 thread_pointer = THREAD_POINTER(task);
	__u64 go_top = goroutine ? goroutine_top(goroutine, sp) : 0;

	if (!go_top && thread_pointer)
		go_top =
			goroutine_top(goroutine = read_user_word(thread_pointer + GOROUTINE_TLS_OFFSET), sp);
	struct tk_stack_plan plan =
		tk_vm_plan_stack(vm_thread, sp, go_top ?: usual_stack_top(task, sp, sample));
	int result = copy_stack(sp - RED_ZONE_SIZE, plan.top);

	if (!plan.top && !(result & WAS_LOST))
		return result + copy_own_stack(sample->header.pid == sample->tid
		                                   ? task->mm->start_stack + sizeof(__u64)
		                                   : thread_pointer);
	if (plan.again && !HAS_ENDED(result))
		result += copy_stack(plan.again, plan.end);
	if (go_top && !HAS_ENDED(result))
		result += copy_goroutine(sample, goroutine, sp);
	if (CHAIN_ONLY_RISES && go_top && !HAS_ENDED(result))
		result += copy_served_goroutine(goroutine, fp, sp, go_top);
	return result;
}

static __always_inline int copy_user_stack(struct task_struct *task, struct tk_bpf_sample *sample,
                                           const struct tk_recipe *recipe,
                                           const struct tk_vm_thread *vm_thread)
{
	__u64 sp = sample->regs[SP_INDEX];
	__u64 fp = sample->regs[FP_INDEX];
	__u64 goroutine = GOROUTINE_IN(sample->regs);
	__u64 alternate = task->sas_ss_sp;
	__u64 alternate_size = task->sas_ss_size;
	int result = 0;

	if (sp - alternate < alternate_size) {
		result = copy_stack(sp - RED_ZONE_SIZE, alternate + alternate_size);
		sp = interrupted_sp(alternate + alternate_size);
		if (!sp || HAS_ENDED(result))
			return result;
#if CHAIN_ONLY_RISES
		fp = interrupted_reg(alternate + alternate_size, FP_INDEX);
		goroutine = interrupted_reg(alternate + alternate_size, GOROUTINE_INDEX);
#endif
	}
	if (recipe && recipe->runtime == TK_RECIPE_OF_OCAML) {
		result += copy_ocaml_stacks((const void *)recipe, task, sample, &sp);
		if (HAS_ENDED(result))
			return result;
	}
	return result + copy_stacks_from(task, sample, vm_thread, sp, fp, goroutine);
}
