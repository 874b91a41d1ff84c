/* Stepping from HotSpot's generated code to its caller. One thread at a time. */
#pragma once

#include "runtime/hotspot/hotspot.h"
#include "unwind/walk.h"

/* Says what a frame in the code cache is, in a zeroed `found`, and finds its caller. */
enum tk_stop tk_hotspot_step(struct tk_hotspot *jvm, struct tk_walk *walk,
                             const struct tk_cursor *frame, struct tk_hotspot_frame *found,
                             struct tk_cursor *caller);
