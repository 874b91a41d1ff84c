#include "runtime/ruby/interleave.h"

/* In the lore, for the start of a function or, for the last, a return address. */
enum role {
	NO_ROLE,
	LOOP,
	EXEC,
	CALLS_C_METHODS,
	JIT, /* not in the lore */
};

struct tk_ruby_native {
	uint32_t site;
	uint8_t role;
	bool is_anchor; /* the outermost of a run of EXEC, which has a part that handles exceptions */
	bool is_foreign;
	uint64_t function_mem_addr;
};

struct weaver {
	struct tk_ruby_loom *loom;
	struct tk_unwinder *unwinder;
	struct tk_merged *merged;
	size_t next;       /* of the natives, the first that is not yet placed */
	size_t first_free; /* the first that no C method has claimed */
	bool failed;
};

void tk_ruby_loom_clear(struct tk_ruby_loom *loom)
{
	tk_vec_clear(&loom->steps);
	tk_vec_clear(&loom->natives);
}

void tk_ruby_learn_handler(struct tk_ruby_loom *loom, struct tk_module *module, uint64_t elf_addr)
{
	struct tk_fde fde;

	if (tk_module_find_cfi(module, elf_addr, &fde))
		tk_map_put(loom->lore, tk_lore_key(module, fde.start_elf_addr), LOOP);
}

static uint64_t function_key(const struct tk_site *site)
{
	return tk_lore_key(site->module, site->next_elf_addr - site->function_offset);
}

static enum role role_of(const struct tk_ruby_loom *loom, const struct tk_site *site)
{
	if (!site->module)
		return JIT;
	return site->module == loom->interpreter ? tk_map_get(loom->lore, function_key(site)) : NO_ROLE;
}

bool tk_ruby_runs_jit_code(const struct tk_ruby_loom *loom, const struct tk_unwinder *unwinder)
{
	for (size_t i = 0; i < unwinder->frames.len; i++) {
		enum role role = role_of(loom, &unwinder->sites.list.at[unwinder->frames.at[i].site]);

		if (role == JIT || role == LOOP)
			return role == JIT;
	}
	return false;
}

static const struct tk_site *site_of(const struct weaver *w, size_t native)
{
	return &w->unwinder->sites.list.at[w->loom->natives.at[native].site];
}

/* Returns the count of anchors. */
static size_t survey(struct weaver *w)
{
	struct tk_ruby_loom *loom = w->loom;
	const struct tk_unwinder *unwinder = w->unwinder;
	size_t count = unwinder->frames.len;
	size_t anchors = 0;

	for (size_t i = 0; i < count; i++) {
		const struct tk_unwound *frame = &unwinder->frames.at[i];
		const struct tk_site *site = &unwinder->sites.list.at[frame->site];
		struct tk_ruby_native *native = &loom->natives.at[count - 1 - i];

		*native = (struct tk_ruby_native){ frame->site, role_of(loom, site) };
		native->is_foreign = site->module && site->module != loom->interpreter;
		native->function_mem_addr = frame->mem_addr - site->function_offset;
		if (i && native[1].role == LOOP && site->module == loom->interpreter && !native->role)
			tk_map_put(loom->lore, function_key(site), native->role = EXEC);
	}
	for (size_t i = 0; i < count; i++) {
		struct tk_ruby_native *native = &loom->natives.at[i];

		/* It may have been learnt just now, further out. */
		if (!native->role && !native->is_foreign)
			native->role = role_of(loom, site_of(w, i));
		native->is_anchor = native->role == EXEC && !(i && native[-1].role == EXEC);
		anchors += native->is_anchor;
	}
	return anchors;
}

static void add(struct weaver *w, struct tk_merged_frame frame)
{
	w->failed |= !tk_vec_push(&w->merged->frames, frame);
}

static void place_natives_before(struct weaver *w, size_t end)
{
	for (; w->next < end; w->next++) {
		const struct tk_ruby_native *native = &w->loom->natives.at[w->next];

		add(w, (struct tk_merged_frame){ native->role == JIT ? w->loom->jit : NULL, native->site });
	}
	w->first_free = TK_MAX(w->first_free, w->next);
}

/* Or the end. */
static size_t next_anchor(const struct weaver *w)
{
	size_t i = w->next;

	while (i < w->loom->natives.len && !w->loom->natives.at[i].is_anchor)
		i++;
	return i;
}

static void enter(struct weaver *w, size_t anchor)
{
	const struct tk_ruby_native *natives = w->loom->natives.at;
	size_t end = anchor + 1;

	while (end < w->loom->natives.len && natives[end].role && !natives[end].is_anchor)
		end++;
	place_natives_before(w, end);
}

static uint64_t call_key(const struct weaver *w, size_t native)
{
	return tk_lore_key(w->loom->interpreter, site_of(w, native)->next_elf_addr);
}

static bool calls_c_methods(const struct weaver *w, size_t native)
{
	return site_of(w, native)->module == w->loom->interpreter &&
	       tk_map_get(w->loom->lore, call_key(w, native)) == CALLS_C_METHODS;
}

static void learn_call(struct weaver *w, size_t native)
{
	if (site_of(w, native)->module == w->loom->interpreter && !calls_c_methods(w, native) &&
	    tk_sites_checked(&w->unwinder->sites, w->loom->natives.at[native].site)
	        ->call.is_by_register)
		tk_map_put(w->loom->lore, call_key(w, native), CALLS_C_METHODS);
}

/* The native frame that a C method goes before. Its own function is gone from the stack if that
 * ended in a jump, and then the call that led to it must tell. */
static size_t find_c_method(struct weaver *w, const struct tk_ruby_step *step, size_t methods_left,
                            bool follows_c_method)
{
	const struct tk_ruby_native *natives = w->loom->natives.at;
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

static size_t count_c_methods(const struct tk_ruby_loom *loom, size_t first)
{
	size_t end = first;

	while (end < loom->steps.len && loom->steps.at[end].is_c)
		end++;
	return end - first;
}

static void place_steps(struct weaver *w, size_t unpaired)
{
	const struct tk_ruby_loom *loom = w->loom;
	bool is_paired = !unpaired;

	for (size_t i = 0; i < loom->steps.len; i++) {
		const struct tk_ruby_step *step = &loom->steps.at[i];

		if (step->is_entry && unpaired) {
			unpaired--;
		} else if (step->is_entry) {
			size_t anchor = next_anchor(w);

			is_paired = true;
			if (anchor < loom->natives.len)
				enter(w, anchor);
			else if (i && i + 1 == loom->steps.len)
				break; /* it has been pushed, and has yet to start */
		} else if (step->is_c && (is_paired || i + count_c_methods(loom, i) == loom->steps.len)) {
			place_natives_before(
				w, find_c_method(w, step, count_c_methods(loom, i), i && step[-1].is_c));
		}
		add(w, (struct tk_merged_frame){ step->routine, .line = step->line });
	}
}

bool tk_ruby_weave(struct tk_ruby_loom *loom, struct tk_unwinder *unwinder, enum tk_weave how,
                   struct tk_merged *merged)
{
	struct weaver w = { loom, unwinder, merged };
	size_t entries = 0;

	if (!tk_vec_resize(&loom->natives, unwinder->frames.len))
		return false;
	size_t anchors = survey(&w);
	for (size_t i = 0; i < loom->steps.len; i++)
		entries += loom->steps.at[i].is_entry;
	for (; how == TK_WEAVE_LEAF_ONLY && anchors; anchors--)
		w.first_free = w.next = next_anchor(&w) + 1;
	for (; how == TK_WEAVE_FROM_LEAF && anchors > entries; anchors--)
		enter(&w, next_anchor(&w));
	place_steps(&w, how == TK_WEAVE_FROM_ROOT ? 0 : entries - anchors);
	if (loom->state)
		add(&w, (struct tk_merged_frame){ loom->state });
	place_natives_before(&w, loom->natives.len);
	return !w.failed;
}
