#include "object/arch/arch.h"

#include <elf.h>

const struct tk_object_arch *tk_object_arch_of(uint32_t machine)
{
	return machine == EM_X86_64    ? &tk_object_x86_64
	       : machine == EM_AARCH64 ? &tk_object_aarch64
	                               : NULL;
}
