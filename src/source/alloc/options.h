/* How memory is to be sampled. */
#pragma once

#include "base/reader.h"
#include "source/alloc/listener.h"

#define TK_USUAL_ALLOC_INTERVAL (512 * TK_KIB)
/* How the name of the preloaded library's file starts. */
#define TK_PRELOAD_NAME "takibi-alloc"

/* All that it points at outlives the recording. */
struct tk_alloc_options {
	uint64_t interval; /* the mean bytes between two samples; 0 for every allocation */
	/* Where hooks that were preloaded, or started in this process, send their rings; or NULL. */
	struct tk_listener *listener;
	bool command_is_static;
	struct tk_reader jvm_agent; /* the library that running JVMs are to load; empty for none */
	bool sets_go_rate;
	bool uses_probes;
};
