/* The tables are those of the System V ABI, "Dynamic Section", and GNU's hash table. */
#include "hooks/symbols.h"

#include <string.h>

#include "base/map.h"
#include "base/util.h"

#define HIDDEN_VERSION 0x8000

static void take_entry(struct tk_loaded_object *object, const ElfW(Dyn) * entry)
{
	/* glibc adds the bias in place, and musl does not. */
	uint64_t value = entry->d_un.d_val;
	const void *at =
		tk_map_pointer(tk_loaded_object_has(object, value) ? value : value + object->bias);

	switch (entry->d_tag) {
	case DT_SYMTAB:
		object->symbols = at;
		break;
	case DT_STRTAB:
		object->names = at;
		break;
	case DT_GNU_HASH:
		object->gnu_hash = at;
		break;
	case DT_HASH:
		object->hash = at;
		break;
	case DT_VERSYM:
		object->versions = at;
		break;
	case DT_RELA:
	case DT_JMPREL:
		object->relocations[entry->d_tag == DT_JMPREL].at = at;
		break;
	case DT_RELASZ:
	case DT_PLTRELSZ:
		object->relocations[entry->d_tag == DT_PLTRELSZ].size = value;
		break;
	default:
		break;
	}
}

struct tk_loaded_object tk_loaded_object_of(const struct dl_phdr_info *info)
{
	struct tk_loaded_object object = { info->dlpi_addr, UINT64_MAX };
	const ElfW(Dyn) *entry = NULL;

	for (const ElfW(Phdr) *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++) {
		uint64_t start = object.bias + at->p_vaddr;

		if (at->p_type == PT_LOAD) {
			object.start_mem_addr = TK_MIN(object.start_mem_addr, start);
			object.end_mem_addr = TK_MAX(object.end_mem_addr, start + at->p_memsz);
		} else if (at->p_type == PT_GNU_RELRO) {
			object.relro_start_mem_addr = start & -tk_hook_page_size();
			object.relro_end_mem_addr = (start + at->p_memsz) & -tk_hook_page_size();
		} else if (at->p_type == PT_DYNAMIC) {
			entry = tk_map_pointer(start);
		}
	}
	for (; entry && entry->d_tag != DT_NULL; entry++)
		take_entry(&object, entry);
	return object;
}

bool tk_loaded_object_is_ours(const struct tk_loaded_object *object)
{
	return tk_loaded_object_has(object, (uintptr_t)tk_find_symbol);
}

static bool defines(const struct tk_loaded_object *object, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &object->symbols[index];

	return object->symbols && symbol->st_shndx != SHN_UNDEF &&
	       !(object->versions && object->versions[index] & HIDDEN_VERSION) &&
	       strcmp(object->names + symbol->st_name, name) == 0;
}

static uint32_t find_by_gnu_hash(const struct tk_loaded_object *object, const char *name)
{
	const uint32_t *table = object->gnu_hash;
	const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof(*table));
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	for (uint32_t index = table[0] ? buckets[hash % table[0]] : 0; index; index++) {
		uint32_t link = buckets[table[0] + index - table[1]];

		if ((link | 1) == (hash | 1) && defines(object, index, name))
			return index;
		if (link & 1)
			break;
	}
	return 0;
}

/* 0 if it has none. An object with only the old table is rare, and is searched from end to end. */
static uint32_t find_in(const struct tk_loaded_object *object, const char *name)
{
	if (object->gnu_hash)
		return find_by_gnu_hash(object, name);
	for (uint32_t index = 1; object->hash && index < object->hash[1]; index++) {
		if (defines(object, index, name))
			return index;
	}
	return 0;
}

struct search {
	const char *name;
	bool is_skipping;
	struct tk_loaded_object object;
	void *found;
};

static int look_into(struct dl_phdr_info *info, __attribute__((unused)) size_t size, void *context)
{
	struct search *search = context;
	const struct tk_loaded_object *object = &search->object;

	search->object = tk_loaded_object_of(info);
	uint32_t index = search->is_skipping ? 0 : find_in(object, search->name);
	search->is_skipping &= !tk_loaded_object_is_ours(object);
	if (!index)
		return false;
	search->found = tk_map_pointer(object->bias + object->symbols[index].st_value);
	if (ELF64_ST_TYPE(object->symbols[index].st_info) == STT_GNU_IFUNC)
		search->found = ((void *(*)(uint64_t))search->found)(getauxval(AT_HWCAP));
	return true;
}

void *tk_find_symbol(const char *name, bool is_next, struct tk_loaded_object *object)
{
	struct search search = { name, is_next };

	dl_iterate_phdr(look_into, &search);
	if (object)
		*object = search.found ? search.object : (struct tk_loaded_object){ 0 };
	return search.found;
}
