/* What all the supported Rubies have in common, from vm_core.h, method.h and include/ruby. Members
 * are counted in words. What differs is in layout.c. The BPF program includes this too. */
#pragma once

enum {
	/* rb_vm_t */
	TK_RUBY_VM_RACTORS = 1,
	TK_RUBY_VM_MAIN_RACTOR = 4,
	TK_RUBY_VM_MAIN_THREAD = 5,
	/* rb_thread_t, which begins with its node in its ractor's list */
	TK_RUBY_THREAD_RACTOR = 3,
	TK_RUBY_THREAD_VM = 4,
	TK_RUBY_THREAD_NATIVE = 5,
	/* rb_execution_context_t */
	TK_RUBY_CONTEXT_STACK = 0,
	TK_RUBY_CONTEXT_STACK_SIZE = 1,
	TK_RUBY_CONTEXT_FRAME = 2,
	TK_RUBY_CONTEXT_THREAD = 6,
	TK_RUBY_CONTEXT_WORDS = 7,
	/* rb_control_frame_t */
	TK_RUBY_FRAME_PC = 0,
	TK_RUBY_FRAME_SP = 1,
	TK_RUBY_FRAME_ISEQ = 2,
	TK_RUBY_FRAME_EP = 4,
	TK_RUBY_MOST_FRAME_WORDS = 8,
	/* An environment, whose ep points at its flags */
	TK_RUBY_ENV_METHOD = 0,
	TK_RUBY_ENV_OUTER = 1,
	TK_RUBY_ENV_FLAGS = 2,
	TK_RUBY_ENV_WORDS = 3,
};

#define TK_RUBY_STATUS_MASK 3 /* 0 is THREAD_RUNNABLE */
#define TK_RUBY_POINTER_TAGS 3
#define TK_RUBY_LARGEST_RACTOR 4096

/* The objspace's flags begin with two bits for the mode, and during_gc is the sixth. */
#define TK_RUBY_GC_MODE_MASK 3
#define TK_RUBY_GC_MARKING 1
#define TK_RUBY_DURING_GC 0x20

/* The flags of a frame. */
#define TK_RUBY_IS_LOCAL 0x2
#define TK_RUBY_IS_FINISH 0x20 /* it was entered from C, through rb_vm_exec() */
#define TK_RUBY_IS_BMETHOD 0x40
#define TK_RUBY_IS_C 0x80
#define TK_RUBY_MAGIC_MASK 0x7fff0001
#define TK_RUBY_MAGIC_METHOD 0x11110001
#define TK_RUBY_MAGIC_BLOCK 0x22220001
#define TK_RUBY_MAGIC_CLASS 0x33330001
#define TK_RUBY_MAGIC_TOP 0x44440001
#define TK_RUBY_MAGIC_CFUNC 0x55550001
#define TK_RUBY_MAGIC_IFUNC 0x66660001
#define TK_RUBY_MAGIC_EVAL 0x77770001
#define TK_RUBY_MAGIC_RESCUE 0x78880001
#define TK_RUBY_MAGIC_DUMMY 0x79990001

/* The first word of an object. */
#define TK_RUBY_TYPE_MASK 0x1f
#define TK_RUBY_CLASS 0x02
#define TK_RUBY_MODULE 0x03
#define TK_RUBY_STRING 0x05
#define TK_RUBY_ARRAY 0x07
#define TK_RUBY_ICLASS 0x1c
#define TK_RUBY_MOVED 0x1e
#define TK_RUBY_IMEMO_MASK 0xf01f
#define TK_RUBY_SVAR 0x201a
#define TK_RUBY_METHOD_ENTRY 0x601a
#define TK_RUBY_ISEQ 0x701a
