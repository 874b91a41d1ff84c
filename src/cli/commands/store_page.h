/* What `serve` answers for a store: its chart, and the viewer for any part of it or for
 * the difference of two. Main thread only. */
#pragma once

#include "cli/commands/store_chart.h"
#include "cli/io/outputs.h"
#include "net/server.h"

/* Zeroed but for the first three, which are borrowed, it is ready. */
struct tk_store_page {
	const char *name; /* of the store, and perhaps of a part of it */
	struct tk_inputs *inputs;
	struct tk_outputs *outputs;
	struct tk_chart chart;
};

void tk_store_page_clear(struct tk_store_page *page);

/* Leaves *type NULL for a path that is not its own. */
bool tk_store_page_answer(struct tk_store_page *page, const struct tk_request *request,
                          const char **type, FILE *out, struct tk_error *err);
