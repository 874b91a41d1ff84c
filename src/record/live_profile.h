/* The growing profile, which all the recorder's threads share. Hold the lock to touch it, and never
 * across anything slow. A rolling recorder has a chain of them, along which each stage moves at its
 * own pace. */
#pragma once

#include "object/module.h"
#include "profile/profile.h"
#include "record/services.h"

/* What has been done for all of a live profile's samples. */
enum tk_live_profile_phase {
	TK_LIVE_PROFILE_OPEN,
	TK_LIVE_PROFILE_STACKED,
	TK_LIVE_PROFILE_NAMED,
	TK_LIVE_PROFILE_COMPLETE, /* only the writer still knows of it */
};

struct tk_live_profile {
	pthread_mutex_t lock;
	struct tk_profile *profile;
	TK_VEC(struct tk_module *) modules; /* by the profile's binary id; NULL for the kernel */
	uint64_t ticks;                     /* of all samples so far */
	uint64_t kernel_base_mem_addr;      /* kernel addresses are kept relative to it; 0 if hidden */
	size_t named;                       /* the id of the last location that has been named */
	uint32_t labels;                    /* that every program has */
	struct tk_services *services;       /* borrowed; if set, every program has a service too */
	/* Its first blocks, which were still held when the profile before it ended. Until that one has
	 * been handed on, the stack of each is the id of its block there, so it cannot be written. */
	size_t carried_blocks;
	bool awaits_handover; /* for the writer */

	/* These need no lock. */
	uint64_t number; /* in the chain, from 0 */
	uint64_t start_ns;
	struct tk_live_profile *_Atomic next;
	_Atomic enum tk_live_profile_phase phase;
};

/* NULL when memory runs out. */
struct tk_live_profile *tk_live_profile_new(void);
/* Frees this one alone. Accepts NULL. */
void tk_live_profile_free(struct tk_live_profile *live);

/* Adds one to the chain, with this one's metrics, labels and lasting facts. It takes the lock. NULL
 * when memory runs out. */
struct tk_live_profile *tk_live_profile_continue(struct tk_live_profile *live, uint64_t start_ns);

/* For one that is complete: fills in the next one's carried blocks. It takes that one's lock. */
void tk_live_profile_hand_over(const struct tk_live_profile *live);

static inline struct tk_profile *tk_live_profile_lock(struct tk_live_profile *live)
{
	pthread_mutex_lock(&live->lock);
	return live->profile;
}

static inline void tk_live_profile_unlock(struct tk_live_profile *live)
{
	pthread_mutex_unlock(&live->lock);
}

/* With the lock held. It is never interned: two files can have one path and no build-id. The module
 * may be NULL. */
uint32_t tk_live_profile_add_binary(struct tk_live_profile *live, struct tk_module *module,
                                    const char *path, struct tk_binary binary);

/* With the lock held. The labels of a program of this name. Its container and its systemd unit may
 * be NULL or empty. */
uint32_t tk_live_profile_program_labels(struct tk_live_profile *live, const char *container,
                                        const char *unit, const char *name);
