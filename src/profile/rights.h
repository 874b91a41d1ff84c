/* The least that any process in a profile was allowed. A process chooses the source paths that a
 * profile names, so no source is read with more rights than these. One thread at a time. */
#pragma once

#include "profile/profile.h"

/* The numbers are stored in recordings. */
enum tk_users {
	TK_USERS_UNKNOWN = 0, /* as in another tool's file */
	TK_USERS_ONE = 1,     /* beside root, which may read all that another may */
	TK_USERS_SEVERAL = 2,
};

enum tk_roots {
	TK_ROOTS_RECORDERS = 0,
	TK_ROOTS_ONE_OTHER = 1, /* as a container's */
	TK_ROOTS_SEVERAL = 2,
};

struct tk_rights {
	enum tk_users users;
	uint32_t uid;
	uint32_t gid;
	enum tk_roots roots;
};

struct tk_rights tk_profile_rights(const struct tk_profile *profile);
void tk_profile_set_rights(struct tk_profile *profile, struct tk_rights rights);

/* What both allow. Two other roots count as the same. */
struct tk_rights tk_rights_meet(struct tk_rights a, struct tk_rights b);
