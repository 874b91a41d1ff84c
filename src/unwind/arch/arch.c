#include "unwind/arch/arch.h"

const struct tk_arch *tk_arch_host(void)
{
#ifdef __x86_64__
	return &tk_arch_x86_64;
#else
	return NULL;
#endif
}

const struct tk_arch *tk_arch_of(uint32_t machine)
{
	return machine == tk_arch_x86_64.machine ? &tk_arch_x86_64 : NULL;
}
