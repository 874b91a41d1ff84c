/* What to tell someone who has typed one of perf's options or commands that takibi lacks. */
#pragma once

/* These yield a sentence that names takibi's way, or NULL if it is none of perf's. An option is
 * given as it was typed, such as "-D" or "--delay=5". */
const char *tk_instead_of_perf_option(const char *command, const char *option);
const char *tk_instead_of_perf_command(const char *command);
