/* OCaml 5 runs its own code on *fibers*, which are stacks on the heap, and C code on the thread's
 * stack. CFI leads from each to the next, so a sampler only has to copy them all. The layouts are
 * those of runtime/caml/fiber.h. The BPF program includes this too. */
#pragma once

#include "event/vm_thread.h"
#include "runtime/walk.h"

#define TK_OCAML_MOST_FIBERS 16
#define TK_OCAML_TLS_WORDS 32
#define TK_OCAML_LARGEST_FIBER (1 << 30)
/* A call to C that allocates nothing leaves its fiber's sp in a preserved register. If that is
 * saved, it is within this many bytes of the link. */
#define TK_OCAML_SAVED_SP_REACH 4096

/* It is what a struct tk_recipe holds. */
struct __attribute__((may_alias)) tk_ocaml_recipe {
	__u64 call_mem_addr; /* of caml_c_call */
	__u64 no_gc_count;
	__u64 runtime;
	__u64 first_thread_pointer;
	__s64 tls_offset;  /* from the thread pointer to words of which one is caml_state */
	__u64 state_fiber; /* offsets in the domain's state */
	__u64 state_link;
	__u64 unused[6];
};

_Static_assert(sizeof(struct tk_ocaml_recipe) == sizeof(struct tk_recipe),
               "one is cast to the other");

/* What a domain's state has at state_fiber. It is one if the exception's handler is on that fiber.
 */
struct tk_ocaml_current {
	__u64 fiber_mem_addr;
	__u64 exception_mem_addr;
};

/* The start of a struct stack_info, above which the fiber's stack lies. */
struct tk_ocaml_fiber {
	__u64 saved_sp;
	__u64 exception;
	__u64 handler_mem_addr; /* where its stack ends */
};

struct tk_ocaml_handler {
	__u64 closures[3];
	__u64 parent_mem_addr; /* the fiber that runs this one, or 0 */
};

/* A struct c_stack_link: on the thread's stack, just above the frames of the C code that OCaml has
 * called. */
struct tk_ocaml_link {
	__u64 fiber_mem_addr;
	__u64 saved_sp;
};

TK_WALK_INLINE bool tk_ocaml_fiber_has(__u64 fiber_mem_addr, __u64 handler_mem_addr, __u64 sp)
{
	return sp > fiber_mem_addr + sizeof(struct tk_ocaml_fiber) && sp <= handler_mem_addr;
}

TK_WALK_INLINE bool tk_ocaml_may_be_pointer(__u64 word)
{
	return word >> 16 && !(word >> 56) && word % 8 == 0;
}

/* It is one if its fiber has the same saved sp. */
TK_WALK_INLINE bool tk_ocaml_may_be_link(struct tk_ocaml_link link)
{
	return tk_ocaml_may_be_pointer(link.fiber_mem_addr) && link.saved_sp % 8 == 0 &&
	       tk_ocaml_fiber_has(link.fiber_mem_addr, link.fiber_mem_addr + TK_OCAML_LARGEST_FIBER,
	                          link.saved_sp);
}
