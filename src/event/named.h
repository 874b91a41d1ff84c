/* A stack whose frames a runtime has named by itself, as through Ruby's public API. A sample can
 * have one in place of a snapshot. Its source leaves out the threads that are not wanted, since
 * later samples may need the frames of any that it has sent. */
#pragma once

#include "event/vm.h"
#include "profile/tables.h"

struct tk_named_frame {
	const char *name;
	const char *file; /* "" for the runtime's own machine code */
	uint32_t line;
};

/* Frames can have ids, so that a later sample brings only the frames that are new. The ids count
 * from 1 over a whole recording, which must not be a rolling one. */
struct tk_named_stack {
	const struct tk_runtime *runtime;
	enum tk_kind kind;
	uint64_t owner_mem_addr; /* the runtime's thread */
	const char *thread_name; /* "" if the runtime has none for it */
	const char *label_key;   /* of a label for this sample alone; "" for none */
	const char *label_value;
	uint32_t
		caller_id;     /* of the earlier frame that these go on from; 0 if they start at the root */
	uint32_t first_id; /* of these frames, with the others following on; 0 if they have none */
	size_t frame_count;
	const struct tk_named_frame *frames; /* root first */
};
