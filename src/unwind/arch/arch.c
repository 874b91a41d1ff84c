#include "unwind/arch/arch.h"

static const struct tk_arch *const all[] = { &tk_arch_x86_64, &tk_arch_aarch64 };

const struct tk_arch *tk_arch_host(void)
{
	return TK_OF_HOST(tk_arch);
}

const struct tk_arch *tk_arch_of(uint32_t machine)
{
	for (size_t i = 0; i < TK_COUNT(all); i++) {
		if (all[i]->machine == machine)
			return all[i];
	}
	return NULL;
}

const struct tk_arch *tk_arch_named(const char *name)
{
	for (size_t i = 0; i < TK_COUNT(all); i++) {
		if (strcmp(all[i]->name, name) == 0)
			return all[i];
	}
	return NULL;
}
