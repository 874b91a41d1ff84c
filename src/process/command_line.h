/* What a recording says of a command. Arguments can hold passwords, tokens and code, so by default
 * only those that name existing files are kept. Any thread. */
#pragma once

#include "base/buffer.h"

/* Adds the words, up to a NULL, on one line. Unless it keeps all, "…" stands for each run of
 * arguments that are left out. */
void tk_describe_command(struct tk_buffer *text, char *const *words, bool keeps_all);

/* The name that this process was run by. A process title overwrites argv[0], but not this. */
const char *tk_own_program_name(void);
