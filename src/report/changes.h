/* A comparison's first `limit` changes, in print. One thread at a time. */
#pragma once

#include <stdio.h>

#include "profile/diff.h"

void tk_diff_print_json(const struct tk_diff *diff, size_t limit, FILE *out);
/* The names are those of the two sides. */
void tk_diff_print_table(const struct tk_diff *diff, char **names, size_t limit, FILE *out);
