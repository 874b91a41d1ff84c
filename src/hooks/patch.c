#include "hooks/patch.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "base/util.h"
#include "hooks/arch/arch.h"
#include "hooks/symbols.h"

struct job {
	const struct tk_patch *patches;
	size_t count;
	bool is_done;
};

/* The kernel adds 0 to the word, or fails. */
static bool is_writable(uint64_t mem_addr)
{
	return syscall(SYS_futex, &(uint32_t){ 0 }, FUTEX_WAKE_OP_PRIVATE, 0, NULL, mem_addr,
	               FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

/* A loader on another thread writes to the RELRO pages until it makes them read-only. */
static bool is_being_loaded(const struct tk_loaded_object *object)
{
	return object->relro_start_mem_addr < object->relro_end_mem_addr &&
	       is_writable(object->relro_start_mem_addr);
}

static void store(const struct tk_loaded_object *object, uint64_t slot, void *value)
{
	bool is_protected = slot >= object->relro_start_mem_addr && slot < object->relro_end_mem_addr;
	uint64_t page = slot & -tk_hook_page_size();

	if (is_protected ? syscall(SYS_mprotect, page, tk_hook_page_size(), PROT_READ | PROT_WRITE) != 0
	                 : !is_writable(slot))
		return;
	__atomic_store_n((void **)tk_map_pointer(slot), value, __ATOMIC_RELAXED);
	if (is_protected)
		syscall(SYS_mprotect, page, tk_hook_page_size(), PROT_READ);
}

static void patch_slot(const struct job *job, const struct tk_loaded_object *object,
                       const ElfW(Rela) * relocation)
{
	const ElfW(Sym) *symbol = &object->symbols[ELF64_R_SYM(relocation->r_info)];
	const char *name = object->names + symbol->st_name;
	uint64_t slot = object->bias + relocation->r_offset;

	for (const struct tk_patch *patch = job->patches; patch < job->patches + job->count; patch++) {
		if (*name != *patch->name || strcmp(name, patch->name) != 0 || slot % sizeof(void *) ||
		    tk_loaded_object_has(object, patch->spared_mem_addr) ||
		    (patch->only_mem_addr && !tk_loaded_object_has(object, patch->only_mem_addr)))
			continue;
		void *now = *(void **)tk_map_pointer(slot);
		/* Until its first call, a lazy slot points back into its own object. */
		bool is_unbound = ELF64_R_TYPE(relocation->r_info) == TK_RELOCATION_LAZY &&
		                  symbol->st_shndx == SHN_UNDEF &&
		                  tk_loaded_object_has(object, (uintptr_t)now);

		if (now == patch->from || is_unbound)
			store(object, slot, patch->to);
	}
}

/* glibc's loader allocates the thread-local storage that the hooks use. */
static int patch_object(struct dl_phdr_info *info, __attribute__((unused)) size_t size,
                        void *context)
{
	struct tk_loaded_object object = tk_loaded_object_of(info);
	struct job *job = context;

	if (tk_loaded_object_is_ours(&object) || !object.symbols || strstr(info->dlpi_name, "ld-linux"))
		return false;
	if (is_being_loaded(&object))
		return job->is_done = false;
	for (size_t i = 0; i < TK_COUNT(object.relocations); i++) {
		const ElfW(Rela) *at = object.relocations[i].at;

		for (size_t n = 0; at && n < object.relocations[i].size / sizeof(*at); n++) {
			if (tk_relocation_is_address(ELF64_R_TYPE(at[n].r_info)) && !at[n].r_addend)
				patch_slot(job, &object, &at[n]);
		}
	}
	return false;
}

bool tk_patch_all(const struct tk_patch *patches, size_t count)
{
	static atomic_bool is_patching;
	struct job job = { patches, count, true };
	int saved = errno;

	if (atomic_exchange(&is_patching, true))
		return false;
	dl_iterate_phdr(patch_object, &job);
	is_patching = false;
	errno = saved;
	return job.is_done;
}

static int take_count(struct dl_phdr_info *info, __attribute__((unused)) size_t size, void *count)
{
	*(uint64_t *)count = info->dlpi_adds;
	return true;
}

uint64_t tk_load_count(void)
{
	uint64_t count = 0;

	dl_iterate_phdr(take_count, &count);
	return count + 1;
}
