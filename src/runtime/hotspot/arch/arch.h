/* What HotSpot's support must know about the CPU. */
#pragma once

#include "runtime/hotspot/hotspot.h"
#include "unwind/walk.h"

struct tk_hotspot_shape tk_hotspot_study_code(const struct tk_hotspot_vm *vm,
                                              const struct tk_hotspot_blob *blob, uint64_t mem_addr,
                                              bool is_return);

/* Says what a frame in the code cache is, in a zeroed `found`, and finds its caller. */
enum tk_stop tk_hotspot_step(struct tk_hotspot *jvm, struct tk_walk *walk,
                             const struct tk_cursor *frame, struct tk_hotspot_frame *found,
                             struct tk_cursor *caller);
