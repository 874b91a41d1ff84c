#include "runtime/python/interleave.h"

#include "object/symbols.h"

/* In the cache, for a return address or for the start of a function. */
enum role {
	CALLS_LOOP = 1,
	COLLECTS,
};

/* A key of the cache that is no address. */
#define HAS_READ_SYMBOLS 1

/* By its place from the root. */
static const struct tk_unwound *native_at(const struct tk_unwinder *unwinder, size_t place)
{
	return &unwinder->frames.at[unwinder->frames.len - 1 - place];
}

static const struct tk_site *site_at(const struct tk_unwinder *unwinder, size_t place)
{
	return &unwinder->sites.list.at[native_at(unwinder, place)->site];
}

static uint64_t function_of(const struct tk_python_interleaver *interleaver,
                            const struct tk_site *site)
{
	return site->module == interleaver->interpreter ? site->next_elf_addr - site->function_offset
	                                                : 0;
}

/* The loop's cold part has no name in a stripped file, but it has the hot part's callers. */
static bool is_loop(const struct tk_python_interleaver *interleaver,
                    const struct tk_unwinder *unwinder, size_t place)
{
	const struct tk_site *caller = place ? site_at(unwinder, place - 1) : NULL;
	uint64_t function = function_of(interleaver, site_at(unwinder, place));
	uint64_t key = function && caller && caller->module == interleaver->interpreter
	                   ? tk_cache_key(caller->module, caller->next_elf_addr)
	                   : 0;
	bool is_known = key && tk_map_get(interleaver->cache, key) == CALLS_LOOP;

	if (!function || function != interleaver->layout->loop_elf_addr)
		return is_known;
	if (key && !is_known)
		tk_map_put(interleaver->cache, key, CALLS_LOOP);
	return true;
}

static size_t count_loops(const struct tk_python_interleaver *interleaver,
                          const struct tk_unwinder *unwinder)
{
	size_t count = 0;

	for (size_t place = 0; place < unwinder->frames.len; place++)
		count += is_loop(interleaver, unwinder, place);
	return count;
}

bool tk_python_is_in_loop(const struct tk_python_interleaver *interleaver,
                          const struct tk_unwinder *unwinder)
{
	return count_loops(interleaver, unwinder);
}

/* The innermost call may have yet to link its frame. If more are left over, one of the stacks is
 * cut, or a greenlet's runs on into that of its starter. */
static void pair_in_order(struct tk_python_interleaver *interleaver,
                          const struct tk_unwinder *unwinder, bool is_whole)
{
	size_t loops = count_loops(interleaver, unwinder);
	size_t count = interleaver->steps.len;
	size_t spare_loops = loops > count + is_whole ? loops - count : 0;
	size_t step = !is_whole && count > loops ? count - loops : 0;
	size_t after = 0;

	for (size_t place = 0; place < unwinder->frames.len && step < count; place++) {
		if (!is_loop(interleaver, unwinder, place))
			continue;
		if (spare_loops)
			spare_loops--;
		else
			interleaver->steps.at[step++].after = after = place + 1;
	}
	while (step < count)
		interleaver->steps.at[step++].after = after;
}

/* A variable lies above the sp of its own frame, and below that of the caller's. */
static void pair_by_address(struct tk_python_interleaver *interleaver,
                            const struct tk_unwinder *unwinder, bool is_whole)
{
	size_t place = 0;
	size_t after = 0;

	for (size_t i = 0; i < interleaver->steps.len; i++) {
		struct tk_python_step *step = &interleaver->steps.at[i];
		size_t found = place;

		while (step->loop_mem_addr && found < unwinder->frames.len &&
		       native_at(unwinder, found)->sp - 1 >= step->loop_mem_addr)
			found++;
		if (step->loop_mem_addr && found < unwinder->frames.len &&
		    site_at(unwinder, found)->module == interleaver->interpreter && (found || is_whole))
			after = (place = found) + 1;
		step->after = after;
	}
}

static void note_collector(void *context, __attribute__((unused)) const char *suffix,
                           struct tk_elf_symbol symbol)
{
	const struct tk_python_interleaver *interleaver = context;

	tk_map_put(interleaver->cache, tk_cache_key(interleaver->interpreter, symbol.value), COLLECTS);
}

/* Without a GIL, no flag says which thread collects. */
static bool is_collector(const struct tk_python_interleaver *interleaver,
                         const struct tk_site *site)
{
	struct tk_module *module = interleaver->interpreter;
	uint64_t function = interleaver->layout->is_free_threaded ? function_of(interleaver, site) : 0;

	if (function && !tk_map_get(interleaver->cache, tk_cache_key(module, HAS_READ_SYMBOLS))) {
		tk_map_put(interleaver->cache, tk_cache_key(module, HAS_READ_SYMBOLS), true);
		tk_each_symbol(module->elf, tk_elf_section(module->elf, ".symtab"), "gc_collect_main",
		               note_collector, (void *)interleaver);
	}
	return function && tk_map_get(interleaver->cache, tk_cache_key(module, function)) == COLLECTS;
}

/* The JIT's code is called by the loop, and a trampoline for perf calls the loop. Other generated
 * code, such as Numba's, may have names in a perf map. */
static struct tk_merged_frame merge_native(const struct tk_python_interleaver *interleaver,
                                           const struct tk_unwinder *unwinder, size_t place)
{
	const struct tk_unwound *native = native_at(unwinder, place);
	bool is_leaf = place + 1 == unwinder->frames.len;

	if (native->site == TK_SITE_ANONYMOUS && place && interleaver->layout->minor >= 12 &&
	    site_at(unwinder, place - 1)->module == interleaver->interpreter)
		return (struct tk_merged_frame){ interleaver->generated };
	return (struct tk_merged_frame){ .site = native->site,
		                             .mem_addr = native->mem_addr - !is_leaf };
}

bool tk_python_interleave(struct tk_python_interleaver *interleaver,
                          const struct tk_unwinder *unwinder, struct tk_merged *merged)
{
	const __typeof__(interleaver->steps) *steps = &interleaver->steps;
	struct tk_routine *state = interleaver->state;
	bool ok = true;
	size_t i = 0;

	(interleaver->layout->minor < 11 ? pair_in_order : pair_by_address)(
		interleaver, unwinder, merged->stop == TK_STOP_COMPLETE);
	for (size_t place = 0; ok; place++) {
		bool had_steps = i < steps->len;

		for (; ok && i < steps->len && steps->at[i].after <= place; i++)
			ok = tk_vec_push(&merged->frames, steps->at[i].frame);
		if (state && i == steps->len && (had_steps || place == unwinder->frames.len))
			ok = ok && tk_vec_push(&merged->frames, (struct tk_merged_frame){ tk_move(state) });
		if (place == unwinder->frames.len)
			break;
		if (is_collector(interleaver, site_at(unwinder, place)))
			ok = ok &&
			     tk_vec_push(&merged->frames, (struct tk_merged_frame){ interleaver->collector });
		ok = ok && tk_vec_push(&merged->frames, merge_native(interleaver, unwinder, place));
	}
	return ok;
}
