/* What a sample of memory stands for. */
#pragma once

#include <math.h>

#include "base/hash.h"
#include "event/event.h"

/* Sets the weight, the ticks and the objects of `count` samples of one size, each kept at those
 * odds. Objects are rounded at random, by the seed, so that their sum is right too. */
static inline void tk_weigh_allocation(struct tk_sample_event *sample, uint64_t size,
                                       uint64_t count, uint64_t interval, uint64_t odds,
                                       uint64_t seed)
{
	double chance = interval ? -expm1(-(double)(size ?: 1) / (double)interval) : 1;
	double objects = (double)count * (double)odds / chance;
	double fraction = (double)(tk_random_from(seed) >> 40) * 0x1p-24;

	sample->ticks = (uint32_t)TK_MIN(count, UINT32_MAX);
	sample->weight = (uint64_t)fmin(round(objects * (double)size), 0x1p52);
	sample->allocation.objects = (uint64_t)fmin(objects + fraction, 0x1p52) ?: 1;
}
