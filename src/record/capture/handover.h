/* Without root, `auto` takes the perf sampler, which copies only the start of one stack. This
 * source hands each process for which that is too little over to ptrace, and leaves out perf's
 * samples of it. The others are not disturbed. For the capture thread. */
#pragma once

#include "record/capture/capture.h"

/* Adds it right after `on_cpu`, which has been opened with this setup, if that needs it. */
bool tk_handover_open(struct tk_capture *capture, const struct tk_source *on_cpu,
                      const struct tk_source_setup *setup, struct tk_error *err);
