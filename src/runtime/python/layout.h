/* Where CPython keeps things. Up to 3.12 that comes from a table here, by the version. Later ones
 * publish most of it, at the start of _PyRuntime. Any thread. */
#pragma once

#include "base/error.h"
#include "object/elf.h"
#include "runtime/python/recipe.h"

struct tk_python_layout {
	int minor;
	bool is_free_threaded;
	struct tk_python_offsets tick;
	uint32_t object_size; /* of the header that every object has, which ends with its type */
	uint32_t runtime_interpreters;
	uint32_t runtime_gil_holder; /* 0 if each interpreter has its own */
	uint32_t interpreter_next;
	uint32_t interpreter_threads;
	uint32_t interpreter_modules;
	uint32_t interpreter_collecting;
	uint32_t interpreter_gil_holder;
	uint32_t thread_next;
	uint32_t thread_interpreter;
	uint32_t thread_tasks; /* 0 if asyncio keeps them in a set */
	uint32_t code_lines;
	uint32_t frame_stack; /* how deep its stack of values is, in the version's own way */
	uint32_t generator_frame;
	uint32_t generator_state;
	uint32_t type_shared_keys;

	/* In the binary. */
	uint64_t runtime_elf_addr;
	uint64_t loop_elf_addr;
};

/* For 3.9 to 3.12. */
const struct tk_python_layout *tk_python_known_layout(int minor);

/* For the binary that holds the interpreter. NULL if takibi does not know it. The caller frees it.
 */
struct tk_python_layout *tk_python_layout_of(const struct tk_elf *elf, struct tk_error *err);
