/* Language runtimes, behind one table. One takes part in two stages. At capture it finds itself in
 * a process, and says how to copy its frames. At unwinding it names them, and merges them with the
 * native ones. Each stage keeps its own state, so they share no lock. */
#pragma once

#include "base/map.h"
#include "event/vm.h"
#include "event/wait.h"
#include "object/exports.h"
#include "process/remote.h"
#include "profile/profile.h"
#include "runtime/reasons.h"
#include "unwind/unwind.h"

/* One of the runtime's threads, seen from outside. */
struct tk_vm_status {
	uint64_t thread_mem_addr;
	uint64_t context_mem_addr;
	uint64_t stack_start_mem_addr;
	uint64_t stack_size;
	/* A runtime that does not know its stack knows these. */
	uint64_t thread_pointer;
	pid_t inner_tid;
	bool waits_for_lock;
	bool is_parked; /* no thread of the kernel's carries it */
};

typedef TK_VEC(uint64_t) tk_mem_addrs;

/* Which thread's frames to copy. A running one has its thread pointer. */
struct tk_copy_request {
	uint64_t context_mem_addr; /* as in its status */
	uint64_t own_sp;           /* if it is the calling thread, or else 0 */
	uint32_t flags;            /* of enum tk_vm_flag, to be added */
	uint64_t thread_pointer;
	/* A word that the calling thread keeps for the runtime, at first 0. NULL for another thread,
	 * and if the program may shut its runtime down. */
	uint64_t *own_note;
	/* With a note: it is set if the frames may run code that no earlier copy in that space has had.
	 */
	bool *has_new_code;
};

/* Copies the stacks of a thread that is stopped or asleep, for a runtime that knows which they are.
 */
struct tk_stack_copier {
	struct tk_remote remote;
	const struct tk_regs *regs;
	uint64_t thread_pointer; /* 0 if unknown */
	/* Adds the memory from start up to top, or for 0 up to where that stack ends. The result is
	 * shorter if not all could be read. */
	struct tk_span (*copy)(struct tk_stack_copier *copier, uint64_t start, uint64_t top);
	/* Adds the goroutine that a link of a call to C names. False if there is no such link there. */
	bool (*follow_cgo_link)(struct tk_stack_copier *copier, uint64_t mem_addr);
};

/* A thread that is asleep or parked. Its ids may be 0. */
struct tk_waiter {
	pid_t tid;
	uint64_t thread_mem_addr; /* as in its status */
	bool wants_holder;        /* who can be slow to find */
};

/* For the caller to keep the row of a profile in that a frame last had. It starts zeroed. */
struct tk_frame_row {
	uint32_t id;
	uint32_t profile_number; /* its low bits */
	uint32_t line;
	uint32_t inlined_into;
	uint8_t tier;
};

/* A function that the runtime has named, or a label. */
struct tk_routine {
	char *name;
	char *file;               /* of its source, or NULL */
	struct tk_module *module; /* of its machine code, or NULL */
	enum tk_kind kind;
	uint32_t flags; /* of enum tk_function_flag */
	/* For the caller to keep rows of a profile in, and which profile that is. All start as 0. */
	uint32_t function;
	struct tk_frame_row last_frame;
	uint64_t profile_number;
	char *parameters; /* as in a tk_function, or NULL */
};

struct tk_merged_frame {
	struct tk_routine *routine; /* NULL for a native frame, which has */
	uint32_t site;
	uint32_t line;
	uint8_t tier;      /* an enum tk_tier */
	bool is_inlined;   /* into the frame before it */
	uint64_t mem_addr; /* of a native frame that a perf map may name, or 0 */
	/* If the runtime has a place for this use of the routine alone. That spares a look at the
	 * routine. */
	struct tk_frame_row *row;
};

/* The machine code that a JIT compiler made for one function. Zeroed, it is none. */
struct tk_generated_code {
	uint64_t key; /* tells it from any other that was there; never 0 */
	uint64_t mem_addr;
	uint64_t size;
};

/* A whole stack. All that it points at is valid until the runtime's next call. */
struct tk_merged {
	TK_VEC(struct tk_merged_frame) frames; /* root first */
	enum tk_stop stop;
	const char *thread_name;          /* "" if the runtime has none for it */
	const char *warning;              /* for the user, or NULL */
	struct tk_generated_code running; /* that holds the pc */
};

/* What a runtime is given to unwind. */
struct tk_vm_sample {
	struct tk_unwinder *unwinder;
	const struct tk_space *space;
	const struct tk_snapshot *snapshot;
	uint64_t time_ns;
	pid_t tid;
	const struct tk_vm *vm;
	enum tk_reason reason;       /* if it waits, as far as capture could tell */
	struct tk_guide *other_code; /* for generated code that is not the runtime's */
};

/* `cache` is where a stage lets runtimes remember things about binaries, by tk_cache_key(). */
struct tk_runtime {
	const char *name;
	/* Its frames are outside the machine stack. If not, the members about commands, copying and
	 * threads are NULL. */
	bool has_recipes;
	/* It is a part of the program's own binary, whose frames are native ones. It is probed only
	 * once it has been sampled, and has no `place` and no `unwind`. */
	bool is_linked_in;
	/* Each of its stacks lies in several places, which samplers cannot find until it is probed. So
	 * that is done at once. */
	bool always_switches_stacks;
	const struct tk_wait_rule *wait_rules;

	/* These may be called from any thread. */

	/* TK_ORIGIN_VM if the binary holds the runtime, TK_ORIGIN_EXTENSION, or none. */
	enum tk_origin (*recognise)(const struct tk_module *module, struct tk_exports *exports);
	/* Whether a word of a command suggests it. The bytes begin the program of that name, if there
	 * is one. */
	bool (*is_suggested_by)(const char *word, struct tk_reader file_start);
	/* Whether a function of its binary only passes calls on. */
	bool (*is_plumbing)(const char *function);
	/* Classes a source file or an extension. Adds the name of its package, if it has one. */
	enum tk_origin (*place)(const char *path, struct tk_buffer *package);

	/* Capture. */

	/* Sets the presence. While that is STARTING, err is filled if it should have started by now. */
	void (*probe)(struct tk_vm *vm, const struct tk_remote *remote, struct tk_map *cache,
	              struct tk_error *err);
	/* Follows the recipe from user space, as the runtime's part of the BPF program does in the
	 * kernel. The thread should be stopped, asleep, or in a signal handler, which may call this. It
	 * works in `space`, which starts as copy_space() zeroed bytes, and returns a struct
	 * tk_vm_thread with its frames. That is valid until the next copy. */
	struct tk_span (*copy_frames)(void *space, const struct tk_recipe *recipe,
	                              const struct tk_remote *remote, struct tk_copy_request request);
	size_t (*copy_space)(void);
	/* Copies the stack that sp is on, and those that hold its callers. May be NULL. */
	void (*copy_stacks)(const struct tk_vm *vm, struct tk_stack_copier *copier);
	void (*list_threads)(const struct tk_vm *vm, const struct tk_remote *remote,
	                     tk_mem_addrs *threads);
	/* False if that is no longer a thread. */
	bool (*inspect_thread)(const struct tk_vm *vm, const struct tk_remote *remote,
	                       uint64_t thread_mem_addr, struct tk_vm_status *status);
	/* The registers that a parked thread will resume with. NULL if it parks none. */
	void (*parked_regs)(const struct tk_vm *vm, const struct tk_remote *remote,
	                    const struct tk_vm_status *status, struct tk_regs *regs);
	/* False, with both untouched, unless the thread waits for something of the runtime's own.
	 * *state starts as NULL, is kept for the process, and goes to end_waits() unless that is NULL.
	 */
	bool (*explain_wait)(void **state, const struct tk_vm *vm, const struct tk_remote *remote,
	                     struct tk_waiter waiter, struct tk_wait *wait, struct tk_holder *holder);
	void (*end_waits)(void *state);

	/* Unwinding. */

	/* The state for one process, or NULL. It keeps copies of the first two, and borrows the cache.
	 */
	void *(*open)(const struct tk_vm *vm, const struct tk_remote *remote, struct tk_map *cache);
	void (*close)(void *state);
	/* False when memory runs out. Samples come in time order. */
	bool (*unwind)(void *state, const struct tk_vm_sample *sample, struct tk_merged *merged);
	/* Adds the labels that the program has given the sampled thread, each as a key and a value that
	 * end with NULs. May be NULL. */
	void (*add_labels)(const struct tk_vm_sample *sample, pid_t pid, struct tk_buffer *labels);
};

extern const struct tk_runtime tk_runtime_go;
extern const struct tk_runtime tk_runtime_hotspot;
extern const struct tk_runtime tk_runtime_ocaml;
extern const struct tk_runtime tk_runtime_python;
extern const struct tk_runtime tk_runtime_ruby;
extern const struct tk_runtime tk_runtime_v8;

/* Up to a NULL. */
extern const struct tk_runtime *const tk_runtimes[];

/* Each has its own part of the space for copy_frames(), since it remembers things there. This is
 * where a runtime's part starts, or for NULL the size of the whole. */
size_t tk_runtime_copy_space(const struct tk_runtime *until);

/* Fills the thread from a snapshot's copy, or zeroes it. Returns its frames, each of that size. */
const void *tk_vm_take_copy(const struct tk_span *copy, size_t frame_size,
                            struct tk_vm_thread *thread);

/* For a fact about an address in a binary, or one with a small number of its own. */
static inline uint64_t tk_cache_key(const struct tk_module *module, uint64_t elf_addr)
{
	return (uint64_t)module->id << 40 ^ elf_addr;
}

/* Sets the module's runtime and origin, the first time. */
void tk_runtime_recognise(struct tk_module *module);

/* Whether a function of the binary that holds the runtime of this name is plumbing. */
bool tk_runtime_is_plumbing(const char *runtime, const char *function);

/* The runtime with recipes that the command looks as if it will start, or NULL. */
const struct tk_runtime *tk_runtime_expected_in(char *const *command);
