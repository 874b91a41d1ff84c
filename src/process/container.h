/* Containers, by asking their engines and by the names of their cgroups. The calls that ask run the
 * engines' commands, and can take seconds. One thread at a time. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/table.h"
#include "process/container_files.h"
#include "process/procfs.h"

#define TK_CONTAINER_ID_SIZE 256
#define TK_SHORT_ID_LEN 12

struct tk_container {
	pid_t init;
	char id[TK_CONTAINER_ID_SIZE]; /* which is part of its cgroup's name */
};

/* Adds what an engine's command prints. False if it is missing, fails or hangs. */
bool tk_container_ask(const char *const argv[], struct tk_buffer *out);

/* The last container's id in the text of a cgroup file, or NULL. */
const char *tk_container_id_in(const char *cgroups);

/* Zeroed, it knows no names. */
struct tk_container_names {
	struct tk_buffer listing; /* lines of "ID NAME" */
	struct tk_strings labels;
	struct tk_map from_files; /* by the hash of an id, its label plus 1 */
};

/* Asks the engines for the names of all that run now. */
void tk_container_names_load(struct tk_container_names *names);
/* Adds those that only files have, for the processes that run now. */
void tk_container_names_load_files(struct tk_container_names *names);
void tk_container_names_clear(struct tk_container_names *names);

/* The *len bytes of the name for an id, or for its start; or else that start. */
const char *tk_container_name(struct tk_container_names *names, const char *id, size_t *len);

/* The name of the container that pid is in, as container_files.h has it or else as its engine
 * does, or else the start of its id; "" for none, and NULL if
 * the process is gone. Valid until the names are cleared. */
const char *tk_container_label(struct tk_container_names *names, pid_t pid);
