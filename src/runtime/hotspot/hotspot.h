/* The state of one JVM at unwinding, which the files of this folder share. One thread at a time. */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/scopes.h"
#include "runtime/hotspot/stubs.h"
#include "runtime/hotspot/threads.h"

enum tk_hotspot_role {
	TK_HOTSPOT_UNKNOWN,
	TK_HOTSPOT_INTERPRETED,
	TK_HOTSPOT_BLOB,
	TK_HOTSPOT_CALL_STUB,
	TK_HOTSPOT_BARRIER, /* it stands for the frames of a virtual thread that are on the heap */
	TK_HOTSPOT_ROLE_COUNT
};

/* A frame of generated code. */
struct tk_hotspot_frame {
	enum tk_hotspot_role role;
	/* For a blob. */
	struct tk_hotspot_spot *spot;
	uint64_t mem_addr;
	/* For the interpreter: NULL between two methods. */
	struct tk_hotspot_method *method;
	uint64_t bytecode_mem_addr;
};

struct tk_hotspot {
	struct tk_guide guide;
	struct tk_hotspot_vm vm;
	struct tk_hotspot_cache cache;
	struct tk_hotspot_interpreter interpreter;
	struct tk_hotspot_methods methods;
	struct tk_hotspot_stubs stubs;
	struct tk_hotspot_threads threads;
	uint64_t call_stub_return_mem_addr;
	bool has_run_java; /* so its interpreter is complete */
	bool tells_inlining;
	bool has_warned;
	struct tk_routine labels[TK_HOTSPOT_ROLE_COUNT];
	TK_VEC(struct tk_hotspot_frame) frames; /* of the sample in hand, by the unwinder's index */
};

/* The members of tk_runtime_hotspot that are in merge.c. */
void *tk_hotspot_open(const struct tk_vm *found_vm, const struct tk_remote *remote,
                      struct tk_map *cache);
void tk_hotspot_close(void *state);
bool tk_hotspot_unwind(void *state, const struct tk_vm_sample *sample, struct tk_merged *merged);
