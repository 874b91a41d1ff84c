/* Finding a container by its name or id. It is apart from container.h so that libtakibi, which only
 * names containers, does not load json-c into its callers. One thread at a time. */
#pragma once

#include "process/container.h"

/* Finds a running container of podman, Docker, nerdctl, a CRI runtime or runc. */
bool tk_container_find(struct tk_container *container, const char *name_or_id,
                       struct tk_error *err);
