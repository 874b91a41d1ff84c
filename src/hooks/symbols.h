/* The names in the loaded objects of this process. dlsym() would do for most of it, but it can
 * allocate, and before glibc 2.34 a program need not have it. Any thread. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/auxv.h>

struct tk_loaded_object {
	uint64_t bias;
	uint64_t start_mem_addr, end_mem_addr;
	uint64_t relro_start_mem_addr, relro_end_mem_addr; /* whole pages */
	const ElfW(Sym) * symbols;
	const char *names;
	const uint32_t *gnu_hash, *hash;
	const uint16_t *versions;
	struct {
		const ElfW(Rela) * at;
		uint64_t size;
	} relocations[2];
};

struct tk_loaded_object tk_loaded_object_of(const struct dl_phdr_info *info);

static inline bool tk_loaded_object_has(const struct tk_loaded_object *object, uint64_t mem_addr)
{
	return mem_addr >= object->start_mem_addr && mem_addr < object->end_mem_addr;
}

bool tk_loaded_object_is_ours(const struct tk_loaded_object *object);

/* What the first object to define the name has for it, or NULL. With `is_next`, only objects that
 * come after this one count. `object` may be NULL. */
void *tk_find_symbol(const char *name, bool is_next, struct tk_loaded_object *object);

static inline uint64_t tk_hook_page_size(void)
{
	return getauxval(AT_PAGESZ);
}
