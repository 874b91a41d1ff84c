#include "runtime/v8/layout.h"

#include "base/text.h"
#include "object/symbols.h"
#include "unwind/arch/arch.h"

#define LARGEST_VALUE 4096

#define ROW(name, symbol, usual) { symbol, usual },
static const struct {
	const char *symbol;
	int32_t usual;
} rows[] = { TK_V8_VALUES(ROW) };

struct search {
	const struct tk_elf *elf;
	struct tk_v8_layout *layout;
	struct tk_buffer bytes;
};

static void search_clear(struct search *search)
{
	tk_buffer_clear(&search->bytes);
}

/* A variable that is 0 has no bytes in the file. */
static struct tk_reader bytes_of(struct search *search, struct tk_elf_symbol symbol)
{
	search->bytes.len = 0;
	tk_elf_read_loaded(search->elf, symbol.value, TK_MIN(symbol.size, TK_KIB), &search->bytes,
	                   NULL);
	return tk_buffer_reader(&search->bytes);
}

static void take_value(void *context, const char *name, struct tk_elf_symbol symbol)
{
	struct search *search = context;

	for (size_t i = 0; i < TK_COUNT(rows); i++) {
		size_t len = strlen(rows[i].symbol);

		if (strncmp(name, rows[i].symbol, len) != 0 ||
		    (name[len] && !tk_starts_with(name + len, "__")))
			continue;
		struct tk_reader r = bytes_of(search, symbol);
		search->layout->at[i] = (int32_t)tk_read_u32(&r);
	}
}

static void take_internal(void *context, const char *name, struct tk_elf_symbol symbol)
{
	/* On the program's threads, and on the collector's own. */
	static const char *const collectors[] = {
		"4Heap14CollectGarbageE",      "18IncrementalMarking4StepE",
		"18IncrementalMarking5StartE", "17ConcurrentMarking3RunE",
		"17ConcurrentMarking8RunM",    "18ScavengerCollector7JobTask3RunE",
		"17PageEvacuationJob3RunE",    "19PointersUpdatingJob3RunE",
		"7Sweeper10SweeperJob3RunE",   "7Sweeper15MajorSweeperJob3RunE",
	};
	struct search *search = context;
	struct tk_v8_layout *layout = search->layout;

	for (size_t i = 0; i < TK_COUNT(collectors); i++) {
		if (*name == *collectors[i] && tk_starts_with(name, collectors[i]) &&
		    layout->collector_count < TK_V8_MOST_COLLECTORS)
			layout->collector_elf_addrs[layout->collector_count++] = symbol.value;
	}
	if (strcmp(name, "11interpreter9Bytecodes14kBytecodeSizesE") != 0)
		return;
	struct tk_reader r = bytes_of(search, symbol);
	for (size_t scale = 0, count = r.len / TK_V8_SCALES; scale < TK_V8_SCALES; scale++) {
		for (size_t i = 0; i < TK_MIN(count, sizeof(*layout->bytecode_sizes)); i++)
			layout->bytecode_sizes[scale][i] = tk_read_u8(&r);
	}
}

static bool fill(struct tk_v8_layout *layout, const struct tk_elf *elf, struct tk_error *err)
{
	tk_auto(search_clear) struct search search = { elf, layout };
	const struct tk_section *exported = tk_elf_section_of_type(elf, SHT_DYNSYM);

	if (elf->machine != tk_arch_host()->machine || elf->word_size != sizeof(uint64_t))
		return tk_fail(err, 0, "it is not built for this CPU");
	for (size_t i = 0; i < TK_COUNT(rows); i++)
		layout->at[i] = rows[i].usual;
	tk_each_symbol(elf, exported, "v8dbg_", take_value, &search);
	for (size_t i = 0; i < TK_COUNT(rows); i++) {
		if (layout->at[i] == TK_V8_REQUIRED || labs(layout->at[i]) > LARGEST_VALUE)
			return tk_fail(err, 0, "its V8 does not export v8dbg_%s, as that of Node 18 to 24 does",
			               rows[i].symbol);
	}
	if (layout->at[TK_V8_TAGGED_SIZE] != sizeof(uint64_t))
		return tk_fail(err, 0, "its V8 compresses pointers");
	tk_each_symbol(elf, tk_elf_section_of_type(elf, SHT_SYMTAB) ?: exported, "_ZN2v88internal",
	               take_internal, &search);
	return true;
}

struct tk_v8_layout *tk_v8_layout_of(const struct tk_elf *elf, struct tk_error *err)
{
	tk_auto_free struct tk_v8_layout *layout = calloc(1, sizeof(*layout));

	return (layout || tk_fail_memory(err)) && fill(layout, elf, err) ? tk_move(layout) : NULL;
}
