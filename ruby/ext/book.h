/* A profile that is made through Ruby's public API, and so has Ruby's frames only. Nothing here
 * allocates an object until tk_book_finish(), so a hook may call the rest. It needs the GVL. */
#pragma once

#include "extension.h"

/* A line of a frame as rb_profile_frames() gives it or, with a method, a call of a class's. */
struct tk_spot {
	VALUE frame;
	ID method;
	uint64_t line;
};

/* Zeroed, it is empty. The ids of its spots and threads are those of the profile's locations and
 * threads, which are added at the end. */
struct tk_book {
	struct tk_profile *profile;
	uint64_t start_ns;
	TK_TABLE(struct tk_spot) spots;
	TK_TABLE(VALUE) threads;
	TK_VEC(uint32_t) tids;
	struct tk_map labels; /* by the thread */
	struct tk_map counts; /* indexes of samples, by their stacks, threads and labels */
	TK_VEC(VALUE) frames;
	TK_VEC(int) lines;
};

/* False when memory runs out. */
bool tk_book_begin(struct tk_book *book, const char *metric, const char *unit);
void tk_book_clear(struct tk_book *book);
/* For the collector, which must neither free nor move what it names. */
void tk_book_keep_alive(const struct tk_book *book);

/* A sample of that thread as it is now, with its stack, thread, labels and time. Before Ruby 3.3
 * only the calling thread has a stack. */
struct tk_sample tk_book_look(struct tk_book *book, VALUE thread);
/* The stack that has a call of a C method on top, which is announced before it has a frame. */
uint32_t tk_book_call(struct tk_book *book, uint32_t stack, VALUE class, ID method);

void tk_book_add(struct tk_book *book, struct tk_sample sample);
/* Adds 1 to the sample that is like this one, so that memory follows the number of stacks. */
void tk_book_count(struct tk_book *book, struct tk_sample sample);

void tk_book_label(struct tk_book *book, VALUE thread, const char *key, const char *value);
void tk_book_mark(struct tk_book *book, const char *name, const char *detail, uint64_t since_ns);

/* Names everything, and drops the samples in files under own_folder. It can raise. */
void tk_book_finish(struct tk_book *book, uint32_t program_labels, const char *own_folder);
