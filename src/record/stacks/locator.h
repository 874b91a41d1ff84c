/* Gives frames their locations in the profile: native ones as addresses that are named later, and a
 * runtime's by their names. The live profile must be locked. One thread at a time. */
#pragma once

#include "event/named.h"
#include "record/live_profile.h"
#include "runtime/runtime.h"

/* Zeroed but for the live profile, it is ready. The rest are ids in the profile, remembered. */
struct tk_locator {
	struct tk_live_profile *live;
	TK_VEC(uint32_t) site_locations;
	struct tk_map module_binaries;
	struct tk_map file_binaries;
	TK_VEC(uint32_t) frame_locations;
	uint32_t kernel_binary;
	uint32_t runtime_binary; /* of the named frames that have no file */
	uint32_t stop_locations[TK_STOP_COUNT];
};

void tk_locator_clear(struct tk_locator *locator);

uint32_t tk_locate_site(struct tk_locator *locator, const struct tk_sites *sites, uint32_t id);
/* The profile's frame for one that has a routine, and the location for such a frame. */
uint32_t tk_locator_frame(struct tk_locator *locator, const struct tk_runtime *runtime,
                          const struct tk_merged_frame *frame, uint32_t inlined_into);
uint32_t tk_locate_frame(struct tk_locator *locator, uint32_t frame);
uint32_t tk_locate_named(struct tk_locator *locator, const struct tk_named_stack *stack,
                         const struct tk_named_frame *frame);
uint32_t tk_locate_stop(struct tk_locator *locator, enum tk_stop stop);
/* For an offset from the start of the kernel's code. */
uint32_t tk_locate_kernel(struct tk_locator *locator, uint64_t offset);
uint32_t tk_locate_kernel_function(struct tk_locator *locator, const char *name);
