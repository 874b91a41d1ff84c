#include "source/bpf/probes.h"

#if TK_HAVE_BPF

#include <bpf/libbpf.h>

#include "event/bpf_abi.h"
#include "object/exports.h"
#include "object/symbols.h"

/* The kernel takes some 30 ms to remove each probe. */
#define MOST_PROBED 64

static const struct {
	const char *name;
	enum tk_bpf_size size;
	bool calls_another_in_musl;
} functions[] = {
	{ "malloc", TK_BPF_SIZE_FIRST },
	{ "calloc", TK_BPF_SIZE_PRODUCT, true },
	{ "realloc", TK_BPF_SIZE_RESIZED, true },
	{ "aligned_alloc", TK_BPF_SIZE_SECOND },
	{ "memalign", TK_BPF_SIZE_SECOND, true },
	{ "posix_memalign", TK_BPF_SIZE_THIRD, true },
	/* Those of an allocator that has its own. In a static program they call malloc. */
	{ "_Znwm", TK_BPF_SIZE_FIRST },
	{ "_Znam", TK_BPF_SIZE_FIRST },
};

void tk_probes_clear(struct tk_probes *probes)
{
	for (size_t i = 0; i < probes->links.len; i++)
		bpf_link__destroy(probes->links.at[i]);
	for (size_t i = 0; i < probes->probed.len; i++)
		tk_module_release(probes->probed.at[i].module);
	tk_vec_clear(&probes->links);
	tk_vec_clear(&probes->probed);
	tk_events_clear(&probes->warnings);
}

/* False unless it defines malloc. */
static bool find_functions(const struct tk_elf *elf, uint64_t *elf_addrs)
{
	const struct tk_section *table = tk_elf_section_of_type(elf, SHT_SYMTAB);
	tk_auto(tk_exports_clear) struct tk_exports exports = { elf };
	tk_auto(tk_symbols_clear) struct tk_symbols symbols = { 0 };
	bool is_musl = tk_exports_find(&exports, "__dls3");

	for (size_t i = 0; i < TK_COUNT(functions); i++)
		elf_addrs[i] = is_musl && functions[i].calls_another_in_musl
		                   ? 0
		                   : tk_exports_find(&exports, functions[i].name);
	if (*elf_addrs || !table || tk_elf_section(elf, ".dynsym") ||
	    !tk_symbols_add_table(&symbols, elf, table, &(struct tk_error){ 0 }))
		return *elf_addrs;
	for (size_t n = 0; n < symbols.list.len; n++) {
		for (size_t i = 0; *functions[i].name != '_'; i++) {
			if (strcmp(symbols.list.at[n].name, functions[i].name) == 0)
				elf_addrs[i] = symbols.list.at[n].elf_addr;
		}
	}
	return *elf_addrs;
}

static void warn(struct tk_probes *probes, const char *text)
{
	tk_events_add(&probes->warnings, tk_event_new_warning(text));
}

/* Each is for one process. One that children inherited would make their pthread_create fail. */
static void probe(struct tk_probes *probes, pid_t pid, struct tk_module *module)
{
	uint64_t elf_addrs[TK_COUNT(functions)];
	char path[64];

	for (size_t i = 0; i < probes->probed.len; i++) {
		if (probes->probed.at[i].pid == pid && probes->probed.at[i].module == module)
			return;
	}
	if (!module || !module->elf || module->elf->fd < 0 || !find_functions(module->elf, elf_addrs))
		return;
	if (probes->probed.len == MOST_PROBED ||
	    !tk_vec_push(&probes->probed, (struct tk_probed){ pid, module })) {
		warn(probes, "some processes were not probed, since there are too many\nLaunch the command "
		             "without --alloc-probes.");
		return;
	}
	tk_module_hold(module);
	warn(probes, "probes see no frees, so there is no 'live' and no 'peak'. Each call to malloc "
	             "costs the target from 1 to 16 µs");
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", module->elf->fd);
	for (size_t i = 0; i < TK_COUNT(functions); i++) {
		const struct tk_segment *segment = tk_elf_segment_at(module->elf, elf_addrs[i]);
		LIBBPF_OPTS(bpf_uprobe_opts, how, .bpf_cookie = functions[i].size);
		size_t first = 0;

		while (elf_addrs[first] != elf_addrs[i])
			first++;
		if (!elf_addrs[i] || !segment || first < i ||
		    !tk_vec_reserve(&probes->links, probes->links.len + 1))
			continue;
		struct bpf_link *link = bpf_program__attach_uprobe_opts(
			probes->program, pid, path, elf_addrs[i] - segment->elf_addr + segment->file_off, &how);
		if (link)
			probes->links.at[probes->links.len++] = link;
		else if (errno != ESRCH)
			warn(probes, "the kernel refused a probe on malloc\nThat needs CONFIG_UPROBES, and "
			             "CAP_SYS_ADMIN: run takibi with sudo.");
	}
}

void tk_probes_observe(struct tk_probes *probes, const struct tk_event *event)
{
	if (event->type == TK_EVENT_MAP)
		probe(probes, event->pid, event->map.module);
	if (event->type != TK_EVENT_FORK || event->pid == event->parent.pid)
		return;
	for (size_t i = 0, count = probes->probed.len; i < count; i++) {
		if (probes->probed.at[i].pid == event->parent.pid)
			probe(probes, event->pid, probes->probed.at[i].module);
	}
}

/* The BPF program keeps no count, and takes each call with the chance size / interval. */
void tk_probes_weigh(struct tk_sample_event *sample, uint64_t interval, uint64_t seed)
{
	uint64_t size = sample->weight;

	sample->weight = TK_MAX(size, interval);
	sample->allocation.objects =
		size && size < interval ? (interval + tk_random_from(seed) % size) / size : 1;
	sample->snapshot.kernel.len = 0;
}

#endif
