/* What `report` prints in place of the hottest functions. One thread at a time. */
#pragma once

#include "format/format.h"
#include "profile/filter.h"

/* Calls under least_percent of the whole are left out. */
bool tk_list_tree(const struct tk_profile *profile, const struct tk_view *view,
                  double least_percent, FILE *out, struct tk_error *err);

/* These are about the function with exactly that name, or else each that matches. */
bool tk_list_callers(const struct tk_profile *profile, const struct tk_view *view,
                     const struct tk_pattern *functions, FILE *out, struct tk_error *err);
bool tk_list_source(const struct tk_profile *profile, const struct tk_write_options *options,
                    const struct tk_pattern *functions, FILE *out, struct tk_error *err);
