#include "process/user.h"

#include <grp.h>
#if TK_STATIC
#include <nss.h>
#endif
#include <pwd.h>

#include "base/util.h"

#define MAX_GROUPS 65536

static bool parse_id(const char *text, unsigned *id, const char **rest)
{
	unsigned long value = strtoul(text, (char **)rest, 10);

	*id = (unsigned)value;
	return *text >= '0' && *text <= '9' && value < UINT32_MAX;
}

static bool from_account(struct tk_user *user, const struct passwd *account, struct tk_error *err)
{
	int count = MAX_GROUPS;

	user->uid = account->pw_uid;
	user->gid = account->pw_gid;
	snprintf(user->name, sizeof(user->name), "%s", account->pw_name);
	snprintf(user->home, sizeof(user->home), "%s", account->pw_dir);
	if (!tk_vec_reserve(&user->groups, MAX_GROUPS))
		return tk_fail_memory(err);
	if (getgrouplist(user->name, user->gid, user->groups.at, &count) > 0)
		user->groups.len = (size_t)count;
	return true;
}

bool tk_user_find(struct tk_user *user, const char *name, struct tk_error *err)
{
	const char *rest;
#if TK_STATIC
	/* Any other source of names would be loaded from a libc that need not be ours. */
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
#endif
	bool is_number = parse_id(name, &user->uid, &rest);

	if (is_number && *rest == ':' && parse_id(rest + 1, &user->gid, &rest) && !*rest)
		return true;
	is_number = is_number && !*rest;
	const struct passwd *account = is_number ? getpwuid(user->uid) : getpwnam(name);
	if (account)
		return from_account(user, account, err);
	user->gid = user->uid;
	return is_number || tk_fail(err, 0, "there is no user called '%s'", name);
}

void tk_user_clear(struct tk_user *user)
{
	tk_vec_clear(&user->groups);
}
