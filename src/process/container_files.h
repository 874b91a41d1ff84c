/* The names of containers, from the files in which their engines and the kubelet keep them. That
 * takes no command and no socket, so it works for an agent that may only read, and for one that is
 * in a container itself but shares the host's processes. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/slice.h"

#define TK_FULL_ID_LEN 64

/* Adds the name for the digits at `id`: "NAMESPACE/POD/CONTAINER" under Kubernetes. False if no
 * file has it. */
bool tk_container_name_from_files(const char *id, struct tk_buffer *name);

/* What such a name says. Outside Kubernetes the first two are empty. */
struct tk_container_place {
	struct tk_slice namespace;
	struct tk_slice pod;
	struct tk_slice container;
	struct tk_slice service; /* the pod or the container, less what changes with each deploy */
};

struct tk_container_place tk_container_place_of(const char *name);
