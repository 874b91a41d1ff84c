#include "unwind/arch/arch.h"

const struct tk_arch *tk_arch_host(void)
{
#ifdef __x86_64__
	return &tk_arch_x86_64;
#else
	return NULL;
#endif
}
