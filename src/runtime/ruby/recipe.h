/* Ruby's recipe, and the control frames that following it yields. The recipe holds no address that
 * lies deep in a struct which patch releases change. The BPF program includes this too. */
#pragma once

#include "event/vm_thread.h"

/* Frames are copied in chunks, from the innermost. */
#define TK_CHUNK_FRAMES 128
#define TK_MAX_CHUNKS 128

/* It is what a struct tk_recipe holds. */
struct __attribute__((may_alias)) tk_ruby_recipe {
	__u64 vm_mem_addr;       /* 0 for no recipe */
	__u64 gc_count_mem_addr; /* 0 if unknown */
	__u64 runtime;
	__u64 first_thread_pointer;
	__u64 gc_flags_mem_addr; /* 0 if unknown */
	__u32 during_gc_mask;
	/* The thread's execution context is at tls_offset in the block that its DTV has here. */
	__u32 dtv_offset;
	__s32 dtv_slot; /* from the thread pointer to where that table is named */
	__u32 tls_offset;
	__u32 frame_size;
	__u32 context_stack_start; /* offsets of members */
	__u32 thread_status;
	__u32 thread_name;
	__u32 mutex_growth; /* how much larger a pthread_mutex_t is than the layouts have it */
	__u32 unused[7];
};

_Static_assert(sizeof(struct tk_ruby_recipe) == sizeof(struct tk_recipe),
               "one is cast to the other");

struct tk_vm_frame {
	__u64 pc;
	__u64 iseq;
	__u64 method; /* the method entry that it belongs to, or 0 */
	__u64 flags;  /* 0 if they could not be read */
};

static inline const struct tk_ruby_recipe *tk_ruby_recipe_of(const struct tk_recipe *recipe)
{
	return (const struct tk_ruby_recipe *)recipe;
}
