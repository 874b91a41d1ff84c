/* The account that a command is to run under. One thread at a time. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

struct tk_user {
	uid_t uid;
	gid_t gid;
	char name[256];
	char home[1024];
	TK_VEC(gid_t) groups;
};

/* Fills a zeroed struct from a name, a uid, or UID:GID. */
bool tk_user_find(struct tk_user *user, const char *name, struct tk_error *err);
void tk_user_clear(struct tk_user *user);
