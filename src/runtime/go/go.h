/* Go's runtime, from 1.17 on. Its frames are native ones, so it has only goroutines and labels to
 * add. Stripping leaves all that this needs: the table of functions leads to the code that uses
 * each variable, and the type of a goroutine has its fields' names and offsets. Any thread. */
#pragma once

#include "runtime/runtime.h"

#define TK_GO_MOST_REASONS 64

/* What a probe has found. It is a VM's `layout`, and is immutable by then. */
struct tk_go_layout {
	uint64_t list_elf_addr;                    /* of runtime.allgs, a slice */
	uint64_t cgo_call_elf_addr, cgo_call_size; /* of runtime.asmcgocall */
	/* Offsets in a goroutine. */
	uint32_t context, context_bp; /* its sp and its pc come first */
	uint32_t status, reason, labels;
	bool sets_labels;    /* the program has the code for that */
	bool has_label_list; /* from 1.24, in place of a map */
	char reasons[TK_GO_MOST_REASONS][32];
};

/* What a goroutine that no thread runs is doing. */
struct tk_goroutine {
	uint64_t mem_addr;
	bool is_runnable;
	struct tk_wait wait;
	struct tk_regs regs;
	uint64_t stack_top_mem_addr;
	uint8_t bytes[TK_GOROUTINE_BYTES]; /* the start of its struct */
};

struct tk_go_search {
	struct tk_module *module;
	const struct tk_remote *remote;
	uint64_t bias;
	struct tk_go_layout *layout; /* for `fits` to fill; may be NULL */
	uint64_t wanted_mem_addr;    /* for a second search to confirm */
};

/* The first address that the function refers to and that fits, or 0. */
uint64_t tk_go_find_operand(const struct tk_go_search *search, const char *name,
                            bool (*fits)(const struct tk_go_search *search, uint64_t mem_addr));

/* Fills the layout from a process. Returns what was not found, or NULL. */
const char *tk_go_find_layout(struct tk_go_layout *layout, struct tk_module *module,
                              const struct tk_remote *remote, uint64_t bias);

/* The address and the length of the list of all goroutines, dead ones too. */
struct tk_span tk_go_list(const struct tk_vm *vm, const struct tk_remote *remote);

enum tk_goroutine_look {
	TK_GOROUTINE_ELSEWHERE, /* dead, on a thread, or one of the runtime's own */
	TK_GOROUTINE_PARKED,
	TK_GOROUTINE_GARBLED,
};

/* Fills the rest of one that has its address and its bytes. */
enum tk_goroutine_look tk_go_inspect(const struct tk_vm *vm, struct tk_goroutine *goroutine);

/* Whether it has not moved since, so that what was copied from its stack is one whole. */
bool tk_go_is_still(const struct tk_vm *vm, const struct tk_remote *remote,
                    const struct tk_goroutine *goroutine);

/* Adds the set at an address, as add_labels() does. False, with some of it added, for garbage. */
bool tk_go_read_labels(const struct tk_go_layout *layout, const struct tk_remote *remote,
                       uint64_t mem_addr, struct tk_buffer *labels);
void tk_go_add_labels(const struct tk_vm_sample *sample, pid_t pid, struct tk_buffer *labels);

void tk_go_copy_stacks(const struct tk_vm *vm, struct tk_stack_copier *copier);
