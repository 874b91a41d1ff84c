/* Why and where threads wait, and for whom: what `report` leads with for wall time, and its
 * listings of waits and locks. One thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/view.h"

/* What a listing is asked for. */
struct tk_listing {
	const struct tk_profile *profile;
	uint32_t metric;
	size_t limit; /* of rows */
	FILE *out;
};

/* The text is a few tables. The JSON is one member of an object, `waits` or `locks`, with a comma
 * after it. */
bool tk_list_waits(const struct tk_listing *listing, bool as_json, struct tk_error *err);
bool tk_list_locks(const struct tk_listing *listing, bool as_json, struct tk_error *err);
