/* The growing profile, which all the recorder's threads share. Hold the lock to touch it, and never
 * across anything slow. */
#pragma once

#include "object/module.h"
#include "profile/profile.h"

struct tk_ledger {
	pthread_mutex_t lock;
	struct tk_profile *profile;
	TK_VEC(struct tk_module *) modules; /* by the profile's binary id; NULL for the kernel */
	uint64_t ticks;                     /* of all samples so far */
	uint64_t kernel_base_mem_addr;      /* kernel addresses are kept relative to it; 0 if hidden */
};

static inline struct tk_profile *tk_ledger_lock(struct tk_ledger *ledger)
{
	pthread_mutex_lock(&ledger->lock);
	return ledger->profile;
}

static inline void tk_ledger_unlock(struct tk_ledger *ledger)
{
	pthread_mutex_unlock(&ledger->lock);
}

/* With the lock held. It is never interned: two files can have one path and no build-id. The module
 * may be NULL. */
uint32_t tk_ledger_add_binary(struct tk_ledger *ledger, struct tk_module *module, const char *path,
                              struct tk_binary binary);
