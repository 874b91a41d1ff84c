/* What a recorder that runs for weeks needs to know of where programs run: their systemd units, and
 * the names of containers that were started after it. */
#pragma once

#include <pthread.h>

#include "process/container.h"

/* Starts as TK_SERVICES_EMPTY. */
struct tk_services {
	/* For the capture thread. */
	struct tk_strings units;
	struct tk_strings met_ids;
	uint32_t own_unit;
	bool knows_own_unit;

	_Atomic uint64_t wanted_ns; /* when to ask the engines again; 0 for never */

	pthread_mutex_t lock; /* for the rest */
	struct tk_container_names names;
};

#define TK_SERVICES_EMPTY \
	{ \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

void tk_services_clear(struct tk_services *services);

/* These two are for the capture thread. The unit is without its ".service"; "" for none or for our
 * own, and NULL if the process is gone. Valid until the services are cleared. */
const char *tk_services_unit(struct tk_services *services, pid_t pid);
/* Has the name looked up, if this label of a container's is only an id. It may be NULL. */
void tk_services_meet(struct tk_services *services, const char *container);

/* Asks the engines, if there is cause to. It can take seconds. One thread at a time. */
void tk_services_refresh(struct tk_services *services);

/* Writes the container's name, if that is known, or else the label as it is. Any thread. */
void tk_services_name(struct tk_services *services, const char *container, char *name, size_t size);
