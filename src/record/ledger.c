#include "record/ledger.h"

uint32_t tk_ledger_add_binary(struct tk_ledger *ledger, struct tk_module *module, const char *path,
                              struct tk_binary binary)
{
	struct tk_profile *profile = ledger->profile;
	uint32_t id = (uint32_t)profile->binaries.len;

	binary.path = tk_profile_string(profile, path);
	binary.build_id =
		tk_profile_string(profile, module && module->elf ? module->elf->build_id : "");
	if (!tk_vec_resize(&ledger->modules, id + 1))
		return tk_profile_checked(profile, 0);
	ledger->modules.at[id] = module;
	return tk_profile_checked(profile, tk_vec_push(&profile->binaries, binary) ? id : 0);
}
