/* The job of difffolded.pl: each stack of two inputs, with its count in both. Main thread only. */
#pragma once

#include <stdbool.h>

/* Folded stacks keep their names and counts exactly. Returns the exit status. */
int tk_difffolded(char *const names[2], bool scales, bool strips_hex);
