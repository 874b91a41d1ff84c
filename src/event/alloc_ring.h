/* What the hooks inside a process (hooks/) and the source of allocations (source/alloc/) agree on.
 *
 * A process makes a ring in a sealed memory file, and sends its descriptor to takibi's socket. Any
 * of its threads writes records there, and takibi reads them. Positions only ever grow. A writer
 * moves `head` to reserve a record, and stores the record's tag last. */
#pragma once

#include <stdatomic.h>

#include "event/heap.h"
#include "event/vm_thread.h"

/* "INTERVAL,UID,TOKEN,PATCHES,ADDRESS": the members of a struct tk_hook_config. */
#define TK_HOOK_VARIABLE "TAKIBI_ALLOC"

struct tk_hook_config {
	uint64_t interval; /* the mean bytes between two samples; 0 for every allocation */
	uint64_t uid;      /* that must own the socket; above UINT32_MAX for any */
	uint64_t token;
	uint64_t patches;  /* nothing is preloaded, so the JVM's agent must hook malloc itself */
	char address[108]; /* a path, or after an @ an abstract name */
};

#define TK_RING_SIZE (UINT64_C(32) << 20)
#define TK_RING_HEADER_SIZE 65536
#define TK_RING_ALIGNMENT 32

enum tk_ring_note {
	TK_RING_HOOKS_MALLOC = 1,
	TK_RING_HAS_OWN_ALLOCATOR = 2, /* the program defines malloc itself */
	TK_RING_IS_OF_JVM = 4,
	TK_RING_JVM_REFUSED = 8,
	TK_RING_RUBY_IS_UNSAFE = 16, /* its hook on new objects is known to crash */
	TK_RING_RUBY_HAS_RACTORS = 32,
	TK_RING_IS_ABANDONED = 64, /* takibi had stopped reading, so the process has stopped writing */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each side writes its own cache lines */
struct tk_alloc_ring {
	/* Written by the process. */
	uint64_t token;
	uint64_t opened_ns;
	uint32_t pid;        /* as it sees that itself */
	uint32_t parent_pid; /* if it was forked, and has its parent's samples; or 0 */
	_Atomic uint64_t notes;
	_Atomic uint64_t lost_samples;
	_Atomic uint64_t lost_bytes; /* roughly what those stood for */
	_Atomic uint64_t lost_frees;
	/* For a collector that does not say when it is done: the newest allocation that it has freed,
	 * the newest at its last pause, and when it last did either. */
	_Atomic uint64_t newest_freed_id;
	_Atomic uint64_t paused_id;
	_Atomic uint64_t collector_ns;
	_Alignas(64) _Atomic uint64_t head; /* takibi moves it too, to the next lap of an empty ring */

	/* Written by takibi. */
	_Alignas(64) _Atomic uint64_t tail;
	_Atomic uint64_t unwound; /* up to here, samples no longer need the process */
	_Atomic uint32_t may_exit_at_once;
	_Atomic uint32_t is_stopped;
	_Atomic uint32_t recipe_state; /* an enum tk_ring_recipe */
	struct tk_recipe recipe;
};

enum tk_ring_recipe {
	TK_RING_RECIPE_UNKNOWN,
	TK_RING_RECIPE_READY,
	TK_RING_RECIPE_NEVER,
};

enum tk_ring_record_type {
	TK_RING_PADDING = 1,
	TK_RING_SAMPLE,
	TK_RING_CHANGE,
};

struct tk_ring_record {
	_Atomic uint64_t tag; /* the complement of its position, once it is whole */
	uint32_t size;
	uint32_t type;
	uint64_t time_ns;
};

/* Its class's name follows, with a NUL. */
struct tk_ring_change {
	struct tk_ring_record record;
	uint64_t type; /* an enum tk_heap_change_type */
	uint64_t id;
	uint64_t size;
	uint64_t mem_addr;
};

#define TK_HOOK_REGS 14 /* the most that any CPU saves */
#define TK_RING_CLASS_SIZE 256

/* What follows: the class's name, a runtime's frames, and the bytes of each span. */
struct tk_ring_sample {
	struct tk_ring_record record;
	uint64_t id;
	uint64_t size;
	uint64_t mem_addr;
	uint32_t odds;  /* of this many that the interval chose, one was kept */
	uint32_t flags; /* of enum tk_allocation_flag */
	uint32_t tid;
	uint32_t is_cut;
	uint64_t regs[TK_HOOK_REGS];
	uint32_t class_size; /* a multiple of 8 */
	uint32_t managed_len;
	struct {
		uint64_t mem_addr;
		uint64_t len;
	} spans[2];
};

static inline void *tk_ring_at(struct tk_alloc_ring *ring, uint64_t position)
{
	return (char *)ring + TK_RING_HEADER_SIZE + position % TK_RING_SIZE;
}
