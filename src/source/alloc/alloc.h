/* The source of allocations. Each process is followed in the best way that it allows: by hooks
 * inside it, by its runtime's own profile, or else by its page faults. Those come from a sampler's
 * source, with this one's metric, and this one turns them into samples of memory or drops them. */
#pragma once

#include "source/alloc/options.h"
#include "source/source.h"

extern const struct tk_source_ops tk_source_alloc;

/* For that sampler's source. */
struct tk_sampling tk_alloc_sampling_of_faults(const struct tk_alloc_options *options);

/* Without page faults: false, with the cause in err, if none of the target could be followed. */
bool tk_alloc_can_follow(const struct tk_alloc_options *options, const struct tk_vms *vms,
                         struct tk_error *err);
