/* The title that a process gives itself by overwriting its arguments, as `ps` shows it. A title can
 * hold users, addresses and queries, and can change at any moment. So a recording keeps only its
 * *role*: the first word, and the words after it that are known to name a job, such as
 * "postgres: checkpointer". Any thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define TK_TITLE_SIZE 128

/* Both are words with single spaces between them, and "" if the process has no title. */
struct tk_title {
	char whole[TK_TITLE_SIZE];
	char role[TK_TITLE_SIZE];
};

/* False if the process is gone, or is in the middle of an exec. */
bool tk_title_read(pid_t pid, struct tk_title *title);

/* Cuts `kept` to the words at its start that `other` starts with too. */
void tk_title_keep_common(char kept[TK_TITLE_SIZE], const char *other);
