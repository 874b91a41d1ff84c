/* A profile of memory. What is recorded is its blocks: bytes that were allocated at one time, and
 * perhaps freed at another. The samples of `alloc`, `live`, `peak` and their like are derived from
 * those, and again whenever the blocks change. One thread at a time. */
#pragma once

#include "profile/profile.h"

#define TK_METRIC_ALLOC "alloc"
#define TK_METRIC_LIVE "live"
#define TK_METRIC_PEAK "peak"
#define TK_METRIC_ALLOC_OBJECTS "alloc-objects"
#define TK_METRIC_LIVE_OBJECTS "live-objects"
#define TK_METRIC_MMAP "mmap"
#define TK_METRIC_MMAP_LIVE "mmap-live"

#define TK_LABEL_CLASS "class"

/* When it was no longer held, or UINT64_MAX. */
static inline uint64_t tk_block_end_ns(const struct tk_block *block)
{
	return block->fate != TK_FATE_KEPT || block->end_ns ? block->end_ns : UINT64_MAX;
}

/* Gives each part that a recorder has written a row of its own, so that no row names another. Then
 * it replaces the derived samples. It does nothing to a profile that never had blocks. */
void tk_profile_derive_heap(struct tk_profile *profile);

/* Whether the metric's samples are derived. */
bool tk_metric_is_of_heap(const struct tk_profile *profile, uint32_t metric);

/* For a derived one: whether it is of what was held at one moment. */
bool tk_metric_is_held(const struct tk_profile *profile, uint32_t metric);

/* The bytes that one independent sample of a derived metric is worth. That is its period, or more
 * where a busy allocator was sampled less often. */
double tk_heap_bytes_a_sample(const struct tk_profile *profile, uint32_t metric);

/* The bytes that were held from a moment on. */
struct tk_heap_level {
	uint64_t time_ns;
	uint64_t bytes;
};

typedef TK_VEC(struct tk_heap_level) tk_heap_levels;

/* Fills an empty list, in time order. Mappings are left out. False when memory runs out. */
bool tk_heap_over_time(const struct tk_profile *profile, tk_heap_levels *levels);
