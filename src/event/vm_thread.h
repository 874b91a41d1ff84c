/* What samplers know about frames that a runtime keeps outside the machine stack. The runtime
 * publishes a *recipe*, and its own code follows that at each tick. The result is the struct for
 * the thread, and after it frames that only the runtime can read. Both are plain data, since the
 * BPF program uses them too. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* How much of a goroutine's struct a sample has with it. */
#define TK_GOROUTINE_BYTES 512

enum tk_recipe_runtime {
	TK_RECIPE_OF_RUBY,
	TK_RECIPE_OF_PYTHON,
	TK_RECIPE_OF_OCAML, /* it tells of stacks, and has no frames */
};

struct tk_recipe {
	__u64 vm_mem_addr;       /* 0 for no recipe */
	__u64 gc_count_mem_addr; /* 0 if unknown */
	__u64 runtime;           /* an enum tk_recipe_runtime */
	/* Of the process's first thread, for a kernel that has yet to note it; 0 if unknown. */
	__u64 first_thread_pointer;
	__u64 own[9];
};

enum tk_vm_flag {
	TK_VM_IS_CUT = 1, /* its outermost frames are missing */
	TK_VM_IN_GC = 2,
	TK_VM_WAITS_FOR_LOCK = 4,
	TK_VM_IS_TORN = 8,  /* its outer frames are missing, since one was being linked in */
	TK_VM_IS_TASK = 16, /* no thread runs its frames, so it has no machine stack */
};

/* In a snapshot, the frames follow it. */
struct tk_vm_thread {
	__u64 vm_mem_addr; /* of the recipe that was followed */
	__u64 mem_addr;    /* 0, like all the rest, if the thread is not the runtime's */
	__u64 name;
	__u64 gc_count;
	__u64 stack_start_mem_addr; /* of its machine stack, which is a fiber's own */
	__u64 stack_size;
	__u64 values_mem_addr; /* the VM's stack, which ends with the frames */
	__u64 values_size;
	__u64 frames_mem_addr;
	__u64 inner_tid; /* in its own PID namespace; or 0 */
	__u32 frame_count;
	__u32 flags;
};

static inline bool tk_vm_stack_has(__u64 start_mem_addr, __u64 size, __u64 sp)
{
	return start_mem_addr - sp <= size;
}

/* The parts of the machine stack to copy: up to `top`, and then from `again` to `end`. */
struct tk_stack_plan {
	__u64 top;   /* 0 if unknown */
	__u64 again; /* 0 for no second part */
	__u64 end;
};

/* usual_top is the sampler's own idea of where the stack ends, or 0. */
static inline __attribute__((always_inline)) struct tk_stack_plan
tk_vm_plan_stack(const struct tk_vm_thread *thread, __u64 sp, __u64 usual_top)
{
	enum {
		ROOM_FOR_TLS = 65536,
		/* What a thread notes as its start is a variable some calls in. */
		ROOM_FOR_ENTRY = 4096
	};
	__u64 start = thread->stack_start_mem_addr;
	struct tk_stack_plan plan = { usual_top };

	if (!tk_vm_stack_has(start, thread->stack_size, sp))
		return plan;
	/* A fiber has the VM's stack inside its machine stack, as has a thread before Ruby 3.3. */
	if (thread->values_mem_addr == start) {
		plan.top = start;
		start = plan.again = start + thread->values_size;
	}
	plan.end = usual_top - start <= ROOM_FOR_TLS ? usual_top : start + ROOM_FOR_ENTRY;
	if (!plan.again)
		plan.top = plan.end;
	return plan;
}
