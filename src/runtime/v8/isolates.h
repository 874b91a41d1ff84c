/* Proof that what is read after a sample was there at the sample.
 *
 * An isolate is one instance of V8 with its own heap: Node has one for each thread that runs
 * JavaScript. Its code, bytecode and scripts move or die only in a major collection. So it counts
 * *epochs*, which begin whenever a look at its counters finds that one has run. A thing that is
 * read in an epoch has been there since that began. If the same thing was at that address in an
 * earlier epoch, it has been there since then. One thread at a time. */
#pragma once

#include "runtime/v8/objects.h"

struct tk_v8_isolate {
	uint64_t counters_mem_addr;
	uint64_t mark;   /* a random number that V8 keeps beside them */
	uint64_t number; /* that no other isolate of the process has had */
	uint32_t major_count;
	uint32_t count; /* of all collections */
	bool is_in_major;
	bool is_gone;
	uint64_t epoch; /* from 1 */
	uint64_t looked_ns;
	uint64_t epoch_since_ns;
	uint64_t count_since_ns;
};

/* Zeroed, it is empty. */
struct tk_v8_isolates {
	TK_VEC(struct tk_v8_isolate *) all;
	struct tk_map by_heap;
	struct tk_map strange_pages; /* to when each was found to be no isolate's */
	uint64_t last_number;
};

/* Zeroed, it proves nothing. */
struct tk_v8_proof {
	struct tk_v8_isolate *isolate;
	uint64_t identity; /* of the thing */
	uint64_t epoch;    /* in which it was last read */
	uint64_t since_ns;
};

void tk_v8_isolates_clear(struct tk_v8_isolates *isolates);

/* The one whose heap has that address, or NULL. It has been looked at since time_ns. */
struct tk_v8_isolate *tk_v8_isolate_at(struct tk_v8_isolates *isolates, struct tk_v8_heap *heap,
                                       uint64_t mem_addr, uint64_t time_ns);

/* Looks at its counters, unless that was done after time_ns. */
void tk_v8_isolate_catch_up(struct tk_v8_isolate *isolate, const struct tk_v8_heap *heap,
                            uint64_t time_ns);

/* Looks now. True if nothing can have moved since the last look, but for young objects. */
bool tk_v8_isolate_was_still(struct tk_v8_isolate *isolate, const struct tk_v8_heap *heap);

/* Whether the thing was read in the present epoch. */
bool tk_v8_proof_is_current(const struct tk_v8_proof *proof, const struct tk_v8_heap *heap,
                            uint64_t time_ns);

/* Whether it is about that thing. If so it is renewed, for a reading that began in that epoch. */
bool tk_v8_proof_renew(struct tk_v8_proof *proof, const struct tk_v8_isolate *isolate,
                       uint64_t identity, uint64_t epoch);

/* For a thing that was read whole in the present epoch. */
struct tk_v8_proof tk_v8_proof_new(struct tk_v8_isolate *isolate, uint64_t identity);
