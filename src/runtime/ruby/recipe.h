/* A capture recipe tells a sampler how to copy the frames that a runtime keeps outside the machine
 * stack: Ruby's control frames. It is plain data, and so is what it yields, since the BPF program
 * uses both. It holds no address that lies deep in a struct which patch releases change. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* Frames are copied in chunks, from the innermost. */
#define TK_CHUNK_FRAMES 128
#define TK_MAX_CHUNKS 128

struct tk_recipe {
	__u64 vm_mem_addr;       /* 0 for no recipe */
	__u64 gc_count_mem_addr; /* these two are 0 if unknown */
	__u64 gc_flags_mem_addr;
	__u32 during_gc_mask;
	/* The thread's execution context is at tls_offset in the block that its DTV has here. */
	__u32 dtv_offset;
	__u32 tls_offset;
	__u32 frame_size;
	__u32 context_stack_start; /* offsets of members */
	__u32 thread_status;
	__u32 thread_name;
};

enum tk_vm_flag {
	TK_VM_IS_CUT = 1, /* its outermost frames are missing */
	TK_VM_IN_GC = 2,
	TK_VM_WAITS_FOR_LOCK = 4,
};

/* In a snapshot, frame_count of the struct below follow it. */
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
	__u32 frame_count;
	__u32 flags;
};

struct tk_vm_frame {
	__u64 pc;
	__u64 iseq;
	__u64 method; /* the method entry that it belongs to, or 0 */
	__u64 flags;  /* 0 if they could not be read */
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
