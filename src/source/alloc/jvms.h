/* Sees to it that each JVM of the target has takibi's agent, or says why not. One thread at a time.
 */
#pragma once

#include "source/alloc/rings.h"

/* Zeroed but for the setup, it is empty. */
struct tk_jvms {
	const struct tk_source_setup *setup;
	TK_VEC(struct tk_jvm {
		pid_t pid;
		uint64_t since_ns;            /* of its VM */
		struct tk_jvm_attach *attach; /* while that is under way */
		bool has_failed;
	}) list;
};

void tk_jvms_clear(struct tk_jvms *jvms);

/* Adds the rings of those that have loaded it. */
void tk_jvms_review(struct tk_jvms *jvms, struct tk_rings *rings, struct tk_events *events);

bool tk_jvms_have_failed(const struct tk_jvms *jvms, pid_t pid);
