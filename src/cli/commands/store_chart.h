/* What a store's services, or any other label's values, used over time. It keeps the sums
 * of each finished recording, so each is read once. Main thread only. */
#pragma once

#include "base/map.h"
#include "cli/io/inputs.h"

/* Zeroed, it is empty. */
struct tk_chart {
	struct tk_profile *sets; /* for its labels alone */
	struct tk_map digests;   /* by the hashes of the recordings' names */
};

void tk_chart_clear(struct tk_chart *chart);

/* Writes the JSON that viewer/html/history_chart.js describes, for the selection and the inputs'
 * filters. A period without a start is the last last_ns of what there is, or all of it for 0. */
bool tk_chart_write(struct tk_chart *chart, struct tk_inputs *inputs,
                    const struct tk_selection *selection, uint64_t last_ns, const char *key,
                    FILE *out, struct tk_error *err);
