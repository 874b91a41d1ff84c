/* Where each minor version of CRuby keeps things. Offsets are in bytes, for a pthread_mutex_t of
 * TK_RUBY_MUTEX_SIZE. A thread has one after its value, and before Ruby 3.3 so has the GVL. Any
 * thread. */
#pragma once

#include <stdint.h>

#include "runtime/ruby/abi.h"

#define TK_RUBY_MUTEX_SIZE 40

/* Where a class keeps its name, and a singleton class its object. */
enum tk_class_style {
	TK_CLASS_HAS_TABLE,   /* among its instance variables, in an st_table */
	TK_CLASS_HAS_SHAPE,   /* among them, where its shape says */
	TK_CLASS_HAS_MEMBERS, /* in members of its own */
};

struct tk_ruby_layout {
	const char *version;
	uint16_t nil;
	uint16_t undef;
	uint16_t old_flags; /* RUBY_FL_PROMOTED */
	uint16_t last_operator_id;
	uint16_t frame_size;
	uint16_t embedded_string; /* its bytes; at 16, its length is in the flags */
	uint16_t context_stack_start;

	uint16_t thread_context;
	uint16_t thread_handle;        /* its pthread_t, or 0 if that is only in its native thread, */
	uint16_t native_thread_handle; /* here */
	uint16_t thread_ready_node;    /* in the queue for the GVL */
	uint16_t thread_unblocker;     /* set while that node serves another list; 0 if it never does */
	uint16_t gvl_owner_to_queue;   /* from the thread that has the GVL to the head of that queue */
	/* Patch releases move these four together, so the probe finds them again by the first. */
	uint16_t thread_value;
	uint16_t thread_status;
	uint16_t thread_name;
	uint16_t thread_coroutine; /* 0 without M:N threads */

	uint16_t body_lines; /* insns_info */
	uint16_t body_local_iseq;

	uint16_t class_style; /* an enum tk_class_style */
	uint16_t class_path;
	uint16_t class_attached;
	uint16_t singleton_flag;
};

/* For a version such as "3.4.8", or NULL. */
const struct tk_ruby_layout *tk_ruby_layout_for(const char *version);

/* The first and the last that there is a layout for. */
const char *tk_ruby_oldest_version(void);
const char *tk_ruby_newest_version(void);
