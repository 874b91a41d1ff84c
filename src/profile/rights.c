#include "profile/rights.h"

struct tk_rights tk_profile_rights(const struct tk_profile *profile)
{
	uint64_t users = tk_profile_fact_number(profile, TK_FACT_USERS);
	uint64_t roots = tk_profile_fact_number(profile, TK_FACT_ROOTS);

	return (struct tk_rights){ (enum tk_users)TK_MIN(users, TK_USERS_SEVERAL),
		                       (uint32_t)tk_profile_fact_number(profile, TK_FACT_UID),
		                       (uint32_t)tk_profile_fact_number(profile, TK_FACT_GID),
		                       (enum tk_roots)TK_MIN(roots, TK_ROOTS_SEVERAL) };
}

/* A recording can be cut between any two, so the one that grants comes last. */
void tk_profile_set_rights(struct tk_profile *profile, struct tk_rights rights)
{
	tk_profile_set_number(profile, TK_FACT_ROOTS, rights.roots);
	tk_profile_set_number(profile, TK_FACT_UID, rights.uid);
	tk_profile_set_number(profile, TK_FACT_GID, rights.gid);
	tk_profile_set_number(profile, TK_FACT_USERS, rights.users);
}

struct tk_rights tk_rights_meet(struct tk_rights a, struct tk_rights b)
{
	struct tk_rights both = a.uid ? a : b;

	both.roots = a.roots == b.roots ? a.roots : TK_ROOTS_SEVERAL;
	if (a.users != b.users || (a.uid && b.uid && (a.uid != b.uid || a.gid != b.gid)))
		both.users = TK_USERS_SEVERAL;
	return both;
}
