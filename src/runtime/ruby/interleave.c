#include "runtime/ruby/interleave.h"

/* In the cache, for the start of a function or, for the last, a return address. */
enum role {
	NO_ROLE,
	LOOP,
	EXEC,
	CALLS_C_METHODS,
	JIT, /* not in the cache */
};

struct tk_ruby_native {
	uint32_t site;
	uint8_t role;
	bool is_anchor; /* the outermost of a run of EXEC, which has a part that handles exceptions */
	bool is_foreign;
	uint64_t function_mem_addr;
};

struct interleaving {
	struct tk_ruby_interleaver *interleaver;
	struct tk_unwinder *unwinder;
	struct tk_merged *merged;
	size_t next;       /* of the natives, the first that is not yet placed */
	size_t first_free; /* the first that no C method has claimed */
};

void tk_ruby_interleaver_clear(struct tk_ruby_interleaver *interleaver)
{
	tk_vec_clear(&interleaver->steps);
	tk_vec_clear(&interleaver->natives);
}

void tk_ruby_learn_handler(struct tk_ruby_interleaver *interleaver, struct tk_module *module,
                           uint64_t elf_addr)
{
	struct tk_fde fde;

	if (tk_module_find_cfi(module, elf_addr, &fde))
		tk_map_put(interleaver->cache, tk_cache_key(module, fde.start_elf_addr), LOOP);
}

static uint64_t function_key(const struct tk_site *site)
{
	return tk_cache_key(site->module, site->next_elf_addr - site->function_offset);
}

static enum role role_of(const struct tk_ruby_interleaver *interleaver, const struct tk_site *site)
{
	if (!site->module)
		return JIT;
	return site->module == interleaver->interpreter
	           ? tk_map_get(interleaver->cache, function_key(site))
	           : NO_ROLE;
}

bool tk_ruby_runs_jit_code(const struct tk_ruby_interleaver *interleaver,
                           const struct tk_unwinder *unwinder)
{
	for (size_t i = 0; i < unwinder->frames.len; i++) {
		enum role role =
			role_of(interleaver, &unwinder->sites.list.at[unwinder->frames.at[i].site]);

		if (role == JIT || role == LOOP)
			return role == JIT;
	}
	return false;
}

static const struct tk_site *site_of(const struct interleaving *w, size_t native)
{
	return &w->unwinder->sites.list.at[w->interleaver->natives.at[native].site];
}

/* Returns the count of anchors. */
static size_t survey(struct interleaving *w)
{
	struct tk_ruby_interleaver *interleaver = w->interleaver;
	const struct tk_unwinder *unwinder = w->unwinder;
	size_t count = unwinder->frames.len;
	size_t anchors = 0;

	for (size_t i = 0; i < count; i++) {
		const struct tk_unwound *frame = &unwinder->frames.at[i];
		const struct tk_site *site = &unwinder->sites.list.at[frame->site];
		struct tk_ruby_native *native = &interleaver->natives.at[count - 1 - i];

		*native = (struct tk_ruby_native){ frame->site, role_of(interleaver, site) };
		native->is_foreign = site->module && site->module != interleaver->interpreter;
		native->function_mem_addr = frame->mem_addr - site->function_offset;
		if (i && native[1].role == LOOP && site->module == interleaver->interpreter &&
		    !native->role)
			tk_map_put(interleaver->cache, function_key(site), native->role = EXEC);
	}
	for (size_t i = 0; i < count; i++) {
		struct tk_ruby_native *native = &interleaver->natives.at[i];

		/* It may have been learnt just now, further out. */
		if (!native->role && !native->is_foreign)
			native->role = role_of(interleaver, site_of(w, i));
		native->is_anchor = native->role == EXEC && !(i && native[-1].role == EXEC);
		anchors += native->is_anchor;
	}
	return anchors;
}

/* There is room for all. */
static void add(struct interleaving *w, struct tk_routine *routine, uint32_t site, uint32_t line)
{
	w->merged->frames.at[w->merged->frames.len++] = (struct tk_merged_frame){ routine, site, line };
}

static void place_natives_before(struct interleaving *w, size_t end)
{
	for (; w->next < end; w->next++) {
		const struct tk_ruby_native *native = &w->interleaver->natives.at[w->next];

		add(w, native->role == JIT ? w->interleaver->jit : NULL, native->site, 0);
	}
	w->first_free = TK_MAX(w->first_free, w->next);
}

/* Or the end. */
static size_t next_anchor(const struct interleaving *w)
{
	size_t i = w->next;

	while (i < w->interleaver->natives.len && !w->interleaver->natives.at[i].is_anchor)
		i++;
	return i;
}

static void enter(struct interleaving *w, size_t anchor)
{
	const struct tk_ruby_native *natives = w->interleaver->natives.at;
	size_t end = anchor + 1;

	while (end < w->interleaver->natives.len && natives[end].role && !natives[end].is_anchor)
		end++;
	place_natives_before(w, end);
}

static uint64_t call_key(const struct interleaving *w, size_t native)
{
	return tk_cache_key(w->interleaver->interpreter, site_of(w, native)->next_elf_addr);
}

static bool calls_c_methods(const struct interleaving *w, size_t native)
{
	return site_of(w, native)->module == w->interleaver->interpreter &&
	       tk_map_get(w->interleaver->cache, call_key(w, native)) == CALLS_C_METHODS;
}

static void learn_call(struct interleaving *w, size_t native)
{
	if (site_of(w, native)->module == w->interleaver->interpreter && !calls_c_methods(w, native) &&
	    tk_sites_checked(&w->unwinder->sites, w->interleaver->natives.at[native].site)
	        ->call.is_by_register)
		tk_map_put(w->interleaver->cache, call_key(w, native), CALLS_C_METHODS);
}

/* The native frame that a C method goes before. Its own function is gone from the stack if that
 * ended in a jump, and then the call that led to it must tell. */
static size_t find_c_method(struct interleaving *w, const struct tk_ruby_step *step,
                            size_t methods_left, bool follows_c_method)
{
	const struct tk_ruby_native *natives = w->interleaver->natives.at;
	size_t end = next_anchor(w);
	size_t after_first_call = 0;
	size_t calls = 0;
	size_t i;

	for (i = w->first_free; i < end; i++) {
		if (i && natives[i].function_mem_addr == step->function_mem_addr) {
			learn_call(w, i - 1);
			w->first_free = i + 1;
			return i;
		}
	}
	for (i = w->next; i < end; i++) {
		if (calls_c_methods(w, i) && !calls++)
			after_first_call = i + 1;
	}
	if (calls >= methods_left)
		return after_first_call;
	/* An extension can call a method only through the interpreter. */
	for (i = w->next; follows_c_method && i < end && natives[i].is_foreign;)
		i++;
	return i;
}

static size_t count_c_methods(const struct tk_ruby_interleaver *interleaver, size_t first)
{
	size_t end = first;

	while (end < interleaver->steps.len && interleaver->steps.at[end].is_c)
		end++;
	return end - first;
}

static void place_steps(struct interleaving *w, size_t unpaired)
{
	const struct tk_ruby_interleaver *interleaver = w->interleaver;
	bool is_paired = !unpaired;

	for (size_t i = 0; i < interleaver->steps.len; i++) {
		const struct tk_ruby_step *step = &interleaver->steps.at[i];

		if (step->is_entry && unpaired) {
			unpaired--;
		} else if (step->is_entry) {
			size_t anchor = next_anchor(w);

			is_paired = true;
			if (anchor < interleaver->natives.len)
				enter(w, anchor);
			else if (i && i + 1 == interleaver->steps.len)
				break; /* it has been pushed, and has yet to start */
		} else if (step->is_c &&
		           (is_paired || i + count_c_methods(interleaver, i) == interleaver->steps.len)) {
			place_natives_before(
				w, find_c_method(w, step, count_c_methods(interleaver, i), i && step[-1].is_c));
		}
		add(w, step->routine, 0, step->line);
	}
}

bool tk_ruby_interleave(struct tk_ruby_interleaver *interleaver, struct tk_unwinder *unwinder,
                        enum tk_interleave_order how, struct tk_merged *merged)
{
	struct interleaving w = { interleaver, unwinder, merged };
	size_t entries = 0;

	if (!tk_vec_resize(&interleaver->natives, unwinder->frames.len) ||
	    !tk_vec_reserve(&merged->frames,
	                    merged->frames.len + unwinder->frames.len + interleaver->steps.len + 1))
		return false;
	size_t anchors = survey(&w);
	for (size_t i = 0; i < interleaver->steps.len; i++)
		entries += interleaver->steps.at[i].is_entry;
	for (; how == TK_INTERLEAVE_LEAF_ONLY && anchors; anchors--)
		w.first_free = w.next = next_anchor(&w) + 1;
	for (; how == TK_INTERLEAVE_FROM_LEAF && anchors > entries; anchors--)
		enter(&w, next_anchor(&w));
	place_steps(&w, how == TK_INTERLEAVE_FROM_ROOT ? 0 : entries - anchors);
	if (interleaver->state)
		add(&w, interleaver->state, 0, 0);
	place_natives_before(&w, interleaver->natives.len);
	return true;
}
