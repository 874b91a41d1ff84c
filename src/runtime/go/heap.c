#include "runtime/go/heap.h"

#include "base/text.h"

#define WORD sizeof(uint64_t)
#define FIRST_RATE (512 * TK_KIB)
#define MEMORY_PROFILE 1
#define MOST_FRAMES 1100
/* Go keeps this many frames before 1.23, and more from then on. */
#define OLD_DEPTH 32
#define MOST_COUNT (UINT64_C(1) << 48)

struct header {
	uint64_t next_in_hash, next, type, hash, size, frame_count;
};

/* The first is published. The runtime adds each of the others to it in turn. */
struct cycles {
	struct {
		uint64_t allocs, frees, bytes, freed_bytes;
	} at[4];
};

static bool read_header(const struct tk_remote *remote, uint64_t mem_addr, struct header *header)
{
	return tk_remote_read(remote, mem_addr, header, sizeof(*header)) &&
	       header->type == MEMORY_PROFILE && header->size && header->size < MOST_COUNT &&
	       header->frame_count <= MOST_FRAMES;
}

/* Whatever it is by now, the file has its first value. */
static bool is_rate(const struct tk_go_search *search, uint64_t mem_addr)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (!tk_elf_read_loaded(search->module->elf, mem_addr - search->bias, WORD, &bytes, NULL))
		return false;
	struct tk_reader r = tk_buffer_reader(&bytes);
	return tk_read_u64(&r) == FIRST_RATE;
}

static bool is_wanted(const struct tk_go_search *search, uint64_t mem_addr)
{
	return mem_addr == search->wanted_mem_addr;
}

/* Go 1.19 gives it that value only as it starts. There it is the one variable that taking a sample,
 * making an allocator's cache and reading GODEBUG all use. */
static bool is_old_rate(const struct tk_go_search *search, uint64_t mem_addr)
{
	struct tk_go_search again = *search;
	uint64_t rate = tk_remote_word(search->remote, mem_addr);

	again.wanted_mem_addr = mem_addr;
	return mem_addr % WORD == 0 && rate < MOST_COUNT &&
	       tk_go_find_operand(&again, "runtime.allocmcache", is_wanted) &&
	       tk_go_find_operand(&again, "runtime.parsedebugvars", is_wanted);
}

static bool is_list(const struct tk_go_search *search, uint64_t mem_addr)
{
	return read_header(search->remote, tk_remote_word(search->remote, mem_addr),
	                   &(struct header){ 0 });
}

bool tk_go_find_heap(const struct tk_vm *vm, const struct tk_remote *remote,
                     struct tk_go_heap_places *places)
{
	struct tk_go_search search = { vm->module, remote, vm->bias };

	if (!places->rate_mem_addr)
		places->rate_mem_addr = tk_go_find_operand(&search, "runtime.profilealloc", is_rate)
		                            ?: tk_go_find_operand(&search, "runtime.nextSample", is_rate)
 ?: tk_go_find_operand(&search, "runtime.profilealloc", is_old_rate);
	if (!places->list_mem_addr && places->rate_mem_addr &&
	    tk_remote_word(remote, places->rate_mem_addr))
		places->list_mem_addr = tk_go_find_operand(&search, "runtime.stkbucket", is_list);
	return places->rate_mem_addr;
}

/* An inlined call has an address of its own in the list, after that of its innermost frame. Ours
 * stands for them all. The runtime's own functions at the leaf are left out, as pprof does. */
static bool take_stack(const struct tk_vm *vm, const uint64_t *mem_addrs, size_t count,
                       tk_mem_addrs *stack)
{
	const struct tk_go *table = tk_module_go(vm->module);
	uint64_t inlining_elf_addr = 0; /* of the function that the last was inlined into */
	size_t first = 0;
	bool is_in_runtime = true;

	for (size_t i = 0; i < count; i++) {
		uint64_t elf_addr = mem_addrs[i] - 1 - vm->bias;
		struct tk_go_function function = { "" };
		struct tk_source_frames frames;

		frames.len = 0;
		if (tk_go_find(table, elf_addr, &function))
			tk_go_source(table, &function, elf_addr, &frames);
		bool is_repeated = inlining_elf_addr && function.start_elf_addr == inlining_elf_addr;
		inlining_elf_addr = frames.len > 1 ? function.start_elf_addr : 0;
		if (is_repeated)
			continue;
		if (is_in_runtime && !tk_starts_with(function.name, "runtime.") &&
		    !tk_starts_with(function.name, "internal/runtime/")) {
			is_in_runtime = false;
			first = stack->len;
		}
		if (!tk_vec_push(stack, mem_addrs[i]))
			return false;
	}
	if (!stack->len)
		return true;
	stack->len -= first;
	memmove(stack->at, stack->at + first, stack->len * WORD);
	stack->at[0]--;
	return true;
}

static bool reaches_entry(const struct tk_vm *vm, uint64_t mem_addr)
{
	struct tk_go_function function;

	return tk_go_find(tk_module_go(vm->module), mem_addr - 1 - vm->bias, &function) &&
	       function.outermost;
}

bool tk_go_read_bucket(const struct tk_vm *vm, const struct tk_remote *remote, uint64_t mem_addr,
                       struct tk_go_bucket *bucket)
{
	uint64_t mem_addrs[MOST_FRAMES];
	struct header header;

	if (!read_header(remote, mem_addr, &header) ||
	    !tk_remote_read(remote, mem_addr + sizeof(header), mem_addrs, header.frame_count * WORD))
		return false;
	size_t count = header.frame_count;
	*bucket = (struct tk_go_bucket){ mem_addr, header.next,
		                             mem_addr + sizeof(header) + count * WORD, header.size,
		                             .is_cut = count >= OLD_DEPTH &&
		                                       !reaches_entry(vm, mem_addrs[count - 1]) };
	return take_stack(vm, mem_addrs, count, &bucket->stack);
}

static struct tk_go_counts add_up(const struct cycles *cycles)
{
	struct tk_go_counts counts = { .live = cycles->at[0].allocs -
		                                   TK_MIN(cycles->at[0].allocs, cycles->at[0].frees) };

	for (size_t i = 0; i < TK_COUNT(cycles->at); i++)
		counts.allocated += cycles->at[i].allocs;
	return counts;
}

/* A cycle that is being published is in two places for a moment, so the published one must be the
 * same at a second look. */
bool tk_go_count_bucket(const struct tk_remote *remote, const struct tk_go_bucket *bucket,
                        uint64_t allocated, uint64_t live, struct tk_go_counts *counts)
{
	struct cycles first;
	struct cycles second;

	if (!tk_remote_read(remote, bucket->counts_mem_addr, &first, sizeof(first)))
		return false;
	*counts = add_up(&first);
	if ((counts->allocated == allocated && counts->live == live) ||
	    !tk_remote_read(remote, bucket->counts_mem_addr, &second, sizeof(second)))
		return false;
	counts->allocated = TK_MIN(counts->allocated, add_up(&second).allocated);
	return memcmp(first.at, second.at, sizeof(*first.at)) == 0 && counts->allocated < MOST_COUNT;
}
