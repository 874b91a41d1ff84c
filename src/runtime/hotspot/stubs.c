/* They are in a list of StubCodeDescs, which the tables leave out. */
#include "runtime/hotspot/stubs.h"

#include "runtime/variables.h"

#define CACHE_LIST 1
#define MOST_STUBS 4096

struct description {
	uint64_t next;
	uint64_t group;
	uint64_t name;
	uint64_t words[3]; /* its start and its end, with an index before them in JDK 8 */
};

struct search {
	const struct tk_hotspot_stubs *stubs;
	const struct tk_hotspot_vm *vm;
};

void tk_hotspot_stubs_clear(struct tk_hotspot_stubs *stubs)
{
	for (size_t i = 0; i < stubs->list.len; i++) {
		free(stubs->list.at[i].routine->name);
		free(stubs->list.at[i].routine);
	}
	tk_vec_clear(&stubs->list);
}

/* Returns its start and its end, or NULL. */
static const uint64_t *read_description(const struct search *search, uint64_t mem_addr,
                                        struct description *description)
{
	const struct tk_vm *found_vm = &search->vm->found;
	const struct tk_span *code = &search->stubs->code;
	const uint64_t *range = &description->words[tk_jvm_has(search->vm, TK_JVM_ONE_HEAP)];

	return tk_remote_read(&search->vm->remote, mem_addr, description, sizeof(*description)) &&
	               range[0] - code->mem_addr < code->len &&
	               tk_elf_segment_at(found_vm->module->elf, description->group - found_vm->bias)
	           ? range
	           : NULL;
}

static bool is_list(const void *search, uint64_t mem_addr)
{
	struct description description = { mem_addr };

	for (int i = 0; i < 3; i++) {
		if (!read_description(search, description.next, &description))
			return false;
	}
	return true;
}

static void add_stub(struct tk_hotspot_stubs *stubs, const uint64_t *range, const char *name)
{
	tk_auto_free struct tk_routine *routine = malloc(sizeof(*routine));
	tk_auto_free char *copy = strdup(name);

	if (!routine || !copy || !*name ||
	    !tk_vec_push(&stubs->list, (struct tk_hotspot_stub){ range[0], range[1], routine }))
		return;
	*tk_move(routine) = (struct tk_routine){ tk_move(copy), .kind = TK_KIND_JIT };
}

/* New ones come at the front, and have no end until they are finished. */
static void read_new_stubs(struct tk_hotspot_stubs *stubs, const struct tk_hotspot_vm *vm)
{
	struct search search = { stubs, vm };
	uint64_t key = tk_cache_key(vm->found.module, CACHE_LIST);
	uint64_t elf_addr = tk_map_get(stubs->cache, key) ?: tk_find_variable(&vm->found, &vm->remote, is_list, &search) ?: UINT64_MAX;
	struct description description = { tk_remote_word(&vm->remote, vm->found.bias + elf_addr) };
	uint64_t known = stubs->newest_mem_addr;
	char name[128];

	if (elf_addr != UINT64_MAX || !tk_hotspot_is_gone(vm))
		tk_map_put(stubs->cache, key, elf_addr);
	for (int i = 0; elf_addr != UINT64_MAX && i < MOST_STUBS && description.next != known; i++) {
		uint64_t mem_addr = description.next;
		const uint64_t *range = read_description(&search, mem_addr, &description);

		if (!range)
			break;
		if (range[1] <= range[0])
			continue;
		if (stubs->newest_mem_addr == known)
			stubs->newest_mem_addr = mem_addr;
		add_stub(stubs, range, tk_remote_string(&vm->remote, description.name, name, sizeof(name)));
	}
	if (stubs->newest_mem_addr != known)
		(void)tk_vec_sort_by_key(&stubs->list);
}

static struct tk_routine *look_up(const struct tk_hotspot_stubs *stubs, uint64_t mem_addr)
{
	size_t rank = tk_vec_rank(&stubs->list, mem_addr);

	return rank && mem_addr < stubs->list.at[rank - 1].end_mem_addr
	           ? stubs->list.at[rank - 1].routine
	           : NULL;
}

struct tk_routine *tk_hotspot_stub_at(struct tk_hotspot_stubs *stubs,
                                      const struct tk_hotspot_vm *vm, uint64_t mem_addr)
{
	if (!look_up(stubs, mem_addr) && stubs->list.len < MOST_STUBS)
		read_new_stubs(stubs, vm);
	return look_up(stubs, mem_addr);
}
