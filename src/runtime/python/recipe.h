/* Python's recipe, and the frames that following it yields. The BPF program includes this too. */
#pragma once

#include "event/vm_thread.h"

/* Frames are copied in chunks, from the innermost. */
#define TK_PYTHON_CHUNK_FRAMES 100
#define TK_PYTHON_MOST_CHUNKS 100

/* The offsets of the members that are read at a tick. One that a version lacks is 0. */
struct tk_python_offsets {
	__u16 thread_id;
	__u16 thread_frame; /* or in 3.11 and 3.12, its C frame */
	__u16 c_frame_current;
	__u16 c_frame_previous;
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_position;
	__u16 frame_owner;
	__u16 frame_is_entry; /* in 3.11, where its owner follows, and a thread is 0 */
	__u16 frame_locals;
	__u16 frame_copy_index; /* without a GIL, each thread runs its own copy of the bytecode */
	__u16 code_first_line;
	__u16 code_version; /* a number that no other code of the process has had, or 0 */
	__u16 code_file;
	__u16 code_name;
	__u16 code_bytecode; /* without it, a position is a number and no pointer */
	__u16 code_copies;
	__u16 string_length;
	__u16 string_ascii;
	__u16 string_other;
	__u16 string_kind_bit; /* in its state */
};

/* Where libc keeps things in the block that a pthread_t points at. */
struct tk_python_thread_block {
	__u16 keys;  /* a pointer to the values of pthread keys, or 0 if they are in the block */
	__u16 state; /* the thread's PyThreadState, among those */
	__u16 tid;
	__u16 to_thread_pointer;
};

/* It is what a struct tk_recipe holds. */
struct __attribute__((may_alias)) tk_python_recipe {
	__u64 vm_mem_addr; /* _PyRuntime */
	__u64 gc_count_mem_addr;
	__u64 runtime;
	__u64 first_thread_pointer;
	/* Of the main interpreter. The first is 0 if several threads can run at once. */
	__u64 collecting_mem_addr;
	__u64 gil_holder_mem_addr; /* whether it is locked follows */
	struct tk_python_offsets offsets;
	struct tk_python_thread_block block;
};

_Static_assert(sizeof(struct tk_python_recipe) == sizeof(struct tk_recipe),
               "one is cast to the other");

/* A frame of Python code; or, with no name, the place where C code called the frames before it. */
struct tk_python_frame {
	__u64 mem_addr; /* of its code; or of a variable of the interpreter's loop, on the C stack */
	__u64 name_mem_addr;
	__u64 file_mem_addr;
	__u64 print; /* of the text of those two, since addresses are used again at once */
	__s32 position;
	__u32 first_line;
};

static inline const struct tk_python_recipe *tk_python_recipe_of(const struct tk_recipe *recipe)
{
	return (const struct tk_python_recipe *)recipe;
}
