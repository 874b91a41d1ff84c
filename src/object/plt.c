/* Names for PLT stubs. Linkers order and shape them differently, so each stub is decoded: the slot
 * that it jumps through has a relocation, and that names the function. */
#include "base/map.h"
#include "object/arch/arch.h"
#include "object/sections.h"
#include "object/symbols.h"

struct stub {
	uint64_t elf_addr;
	uint32_t size;
	size_t name_offset; /* in the names, plus 1; 0 until a relocation names it */
};

struct finder {
	const struct tk_elf *elf;
	const struct tk_symbols *known;
	TK_VEC(struct stub) stubs;
	struct tk_map by_slot; /* address -> index in stubs, plus 1 */
	struct tk_buffer dynsym;
	struct tk_buffer dynstr;
	struct tk_buffer names;
};

static void finder_clear(struct finder *f)
{
	tk_vec_clear(&f->stubs);
	tk_map_clear(&f->by_slot);
	tk_buffer_clear(&f->dynsym);
	tk_buffer_clear(&f->dynstr);
	tk_buffer_clear(&f->names);
}

static bool find_stubs(struct finder *f, const char *name, struct tk_error *err)
{
	const struct tk_section *section = tk_elf_section(f->elf, name);
	const struct tk_object_arch *arch = tk_object_arch_of(f->elf->machine);
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (!section || !arch)
		return true;
	if (!tk_elf_read_section(f->elf, section, &bytes, err))
		return false;
	struct tk_reader code = tk_buffer_reader(&bytes);
	/* Their size varies, and only GNU ld says what it is. One ends where the next begins. */
	for (size_t offset = 0; offset < bytes.len; offset += 8) {
		uint64_t slot = arch->stub_slot(tk_reader_at(&code, offset), section->elf_addr);
		struct stub stub = { section->elf_addr + offset, 8 };

		while (stub.size < TK_MIN(arch->longest_stub, bytes.len - offset) &&
		       !arch->stub_slot(tk_reader_at(&code, offset + stub.size), section->elf_addr))
			stub.size += 8;
		if (slot && (!tk_vec_push(&f->stubs, stub) || !tk_map_put(&f->by_slot, slot, f->stubs.len)))
			return tk_fail_memory(err);
	}
	return true;
}

static const char *relocation_name(const struct finder *f, uint64_t index, uint64_t addend)
{
	struct tk_reader dynsym = tk_buffer_reader(&f->dynsym);
	struct tk_reader dynstr = tk_buffer_reader(&f->dynstr);

	if (index)
		return tk_peek_string(&dynstr, tk_peek_u32(&dynsym, index * sizeof(Elf64_Sym)));
	/* An IRELATIVE relocation has no symbol, but points at the function's resolver. */
	const struct tk_symbol *resolver = tk_symbols_find(f->known, addend);
	return resolver && resolver->elf_addr == addend ? resolver->name : "";
}

static bool name_stubs(struct finder *f, const struct tk_section *section, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (!tk_elf_read_section(f->elf, section, &bytes, err))
		return false;
	for (struct tk_reader r = tk_buffer_reader(&bytes); tk_reader_left(&r) >= sizeof(Elf64_Rela);) {
		uint64_t stub = tk_map_get(&f->by_slot, tk_read_u64(&r));
		uint64_t index = ELF64_R_SYM(tk_read_u64(&r));
		uint64_t addend = tk_read_u64(&r);

		if (!stub || f->stubs.at[stub - 1].name_offset)
			continue;
		const char *name = relocation_name(f, index, addend);
		if (!*name)
			continue;
		f->stubs.at[stub - 1].name_offset = f->names.len + 1;
		tk_buffer_add(&f->names, name, TK_MIN(strcspn(name, "@"), 4 * TK_KIB));
		tk_buffer_add(&f->names, "@plt", sizeof("@plt"));
	}
	return true;
}

static bool read_relocations(struct finder *f, struct tk_error *err)
{
	static const char *const tables[] = { ".rela.plt", ".rela.dyn" };
	const struct tk_section *dynsym = tk_elf_section_of_type(f->elf, SHT_DYNSYM);
	const struct tk_section *dynstr = dynsym ? tk_elf_linked(f->elf, dynsym) : NULL;

	if (dynstr && (!tk_elf_read_section(f->elf, dynsym, &f->dynsym, err) ||
	               !tk_elf_read_section(f->elf, dynstr, &f->dynstr, err)))
		return false;
	for (size_t i = 0; i < TK_COUNT(tables); i++) {
		const struct tk_section *section = tk_elf_section(f->elf, tables[i]);

		if (section && !name_stubs(f, section, err))
			return false;
	}
	return true;
}

bool tk_symbols_add_stubs(struct tk_symbols *symbols, const struct tk_elf *elf,
                          struct tk_error *err)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	tk_auto(finder_clear) struct finder f = { .elf = elf, .known = symbols };

	for (size_t i = 0; i < TK_COUNT(sections); i++) {
		if (!find_stubs(&f, sections[i], err))
			return false;
	}
	if (f.stubs.len && !read_relocations(&f, err))
		return false;
	const char *names = (const char *)f.names.data;
	if (!tk_vec_reserve(&symbols->list, symbols->list.len + f.stubs.len) ||
	    !tk_symbols_keep(symbols, &f.names))
		return tk_fail_memory(err);
	for (size_t i = 0; i < f.stubs.len; i++) {
		const struct stub *stub = &f.stubs.at[i];

		if (stub->name_offset)
			symbols->list.at[symbols->list.len++] =
				(struct tk_symbol){ .elf_addr = stub->elf_addr,
				                    .name = names + stub->name_offset - 1,
				                    .size = stub->size };
	}
	return tk_symbols_sort(symbols, err);
}
