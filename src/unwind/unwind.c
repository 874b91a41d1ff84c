#include "unwind/unwind.h"

#include "unwind/walk.h"

#define MAX_FRAMES 100000

bool tk_unwinder_init(struct tk_unwinder *unwinder, const struct tk_arch *arch)
{
	*unwinder = (struct tk_unwinder){ 0 };
	return tk_sites_init(&unwinder->sites, arch);
}

void tk_unwinder_use(struct tk_unwinder *unwinder, const struct tk_arch *arch)
{
	unwinder->sites.arch = arch;
}

void tk_unwinder_clear(struct tk_unwinder *unwinder)
{
	tk_sites_clear(&unwinder->sites);
	tk_vec_clear(&unwinder->frames);
	tk_map_clear(&unwinder->reaches);
	tk_map_clear(&unwinder->dispatches);
	tk_map_clear(&unwinder->callers);
}

const char *tk_stop_label(enum tk_stop stop)
{
	static const char *const labels[TK_STOP_COUNT] = {
		[TK_STOP_NO_USER_STACK] = "[no user stack]",
		[TK_STOP_TOO_DEEP] = "[incomplete: stack too deep]",
		[TK_STOP_NOT_COPIED] = "[incomplete: stack not readable]",
		[TK_STOP_NO_RULE] = "[incomplete: no unwind information]",
		[TK_STOP_NO_REGISTER] = "[incomplete: register unknown]",
		[TK_STOP_UNKNOWN_CODE] = "[incomplete: unknown code]",
		[TK_STOP_NO_FILE] = "[incomplete: binary not readable]",
		[TK_STOP_32_BIT] = "[incomplete: 32-bit program]",
		[TK_STOP_NO_RECIPE] = "[incomplete: runtime not yet found]",
		[TK_STOP_EXITED] = "[incomplete: process exited]",
		[TK_STOP_IN_TRANSIT] = "[incomplete: Java frame in transit]",
		[TK_STOP_HALF_LINKED] = "[incomplete: Python frame in transit]",
		[TK_STOP_LOST] = "[incomplete: sample lost]",
		[TK_STOP_IN_KERNEL] = "[incomplete: in the kernel]",
	};

	return labels[stop];
}

uint32_t tk_walk_find_site(struct tk_walk *walk, uint64_t mem_addr, bool is_return)
{
	mem_addr &= walk->address_mask;
	if (walk->guide && mem_addr - walk->guide->code_mem_addr < walk->guide->code_size)
		return TK_SITE_ANONYMOUS;
	if (!walk->mapping || !tk_mapping_has(walk->mapping, mem_addr - is_return))
		walk->mapping = tk_space_find(walk->space, mem_addr - is_return);
	return walk->mapping ? tk_sites_find(walk->sites, walk->mapping, mem_addr, is_return) : 0;
}

/* Only a frame that does not count from sp can have its caller on another stack. */
static bool makes_progress(const struct tk_walk *walk, const struct tk_rule *rule,
                           const struct tk_cursor *frame, const struct tk_cursor *caller)
{
	uint64_t before = frame->regs.at[walk->arch->sp_reg];
	uint64_t after = caller->regs.at[walk->arch->sp_reg];

	if (after == before)
		return !frame->is_return && caller->regs.pc != frame->regs.pc;
	return after > before || rule->signal_frame || rule->cfa_is_expr ||
	       rule->cfa_reg != walk->arch->sp_reg;
}

/* A coroutine's first function is given a null return address. */
static bool is_coroutine_start(const struct tk_walk *walk, const struct tk_regs *caller)
{
	enum {
		MOST_PADDING = 128
	};

	return walk->guide && walk->guide->stack_start_mem_addr && !caller->pc &&
	       walk->guide->stack_start_mem_addr - caller->at[walk->arch->sp_reg] + MOST_PADDING <=
	           2 * (uint64_t)MOST_PADDING;
}

/* musl's entry clears the link register and the frame pointer, and then jumps on. */
static bool is_null_record(const struct tk_walk *walk, const struct tk_rule *rule,
                           const struct tk_regs *caller)
{
	const struct tk_arch *arch = walk->arch;

	return tk_arch_has_link(arch) && !caller->pc && rule->cfa_reg == arch->sp_reg &&
	       !caller->at[arch->fp_reg];
}

static enum tk_stop take_step(struct tk_walk *walk, const struct tk_rule *rule,
                              const struct tk_cursor *frame, struct tk_cursor *caller)
{
	enum tk_stop stop =
		tk_unwind_step(walk->arch, rule, &frame->regs, &walk->snapshot->stack, &caller->regs);

	if (stop)
		return stop;
	caller->regs.pc &= walk->address_mask;
	if (is_coroutine_start(walk, &caller->regs) || is_null_record(walk, rule, &caller->regs))
		return TK_STOP_COMPLETE;
	if (!makes_progress(walk, rule, frame, caller))
		return TK_STOP_NO_RULE;
	caller->is_return = !rule->signal_frame;
	caller->site = tk_walk_find_site(walk, caller->regs.pc, caller->is_return);
	if (!caller->site ||
	    (caller->is_return && !tk_walk_site(walk, caller->site)->can_be_returned_to))
		return TK_STOP_NO_RULE;
	return TK_STOP_NONE;
}

enum tk_stop tk_walk_try(struct tk_walk *walk, const struct tk_rule *rule,
                         const struct tk_cursor *frame, struct tk_cursor *caller)
{
	enum tk_stop stop = take_step(walk, rule, frame, caller);

	if (!stop && caller->is_return &&
	    !tk_sites_checked(walk->sites, caller->site)->can_be_returned_to)
		return TK_STOP_NO_RULE;
	return stop;
}

enum tk_stop tk_walk_try_frame_pointer(struct tk_walk *walk, const struct tk_cursor *frame,
                                       struct tk_cursor *caller)
{
	struct tk_rule rule;

	walk->arch->frame_pointer_rule(&rule);
	enum tk_stop stop = tk_walk_try(walk, &rule, frame, caller);
	if (!stop)
		tk_walk_settle_sp(walk, caller);
	return stop;
}

/* Go's call to C has its frame pointer beside where its sp was. A sleeping thread does not show
 * that register, and on some CPUs the call overwrites it. */
static enum tk_stop leave_cgo_call(struct tk_walk *walk, const struct tk_site *site,
                                   const struct tk_cursor *frame, struct tk_cursor *caller)
{
	int64_t offset = site->is_frameless ? -(int64_t)sizeof(uint64_t) : walk->arch->go_fp_offset;
	struct tk_cursor completed = *frame;

	tk_regs_set(&completed.regs, walk->arch->fp_reg,
	            walk->snapshot->goroutine_sp + (uint64_t)offset);
	enum tk_stop stop = tk_walk_try(walk, &walk->sites->rules.at[site->rule], &completed, caller);
	if (stop || !site->is_frameless)
		return stop;
	/* An older Go's has no frame. It goes on to its caller's caller, as by the frame pointer. */
	const struct tk_site *skipped = tk_walk_site(walk, caller->site);
	completed = *caller;
	return skipped->method == TK_METHOD_GO
	           ? tk_walk_try(walk, &walk->sites->rules.at[skipped->rule], &completed, caller)
	           : TK_STOP_NO_RULE;
}

static enum tk_stop leave_without_binary(struct tk_walk *walk, const struct tk_site *site,
                                         const struct tk_cursor *frame, struct tk_cursor *caller)
{
	struct tk_guide *guide = walk->guide;
	struct tk_generated *generated =
		guide && guide->generated_at ? guide->generated_at(guide, frame->regs.pc) : NULL;
	enum tk_stop stop = generated ? tk_walk_leave_generated(walk, generated, frame, caller)
	                              : tk_walk_try_frame_pointer(walk, frame, caller);

	if (!stop || stop == TK_STOP_COMPLETE)
		return stop;
	if (site->module)
		return TK_STOP_NO_FILE;
	return walk->snapshot->stack_is_cut ? stop : TK_STOP_NO_RULE;
}

static enum tk_stop find_caller(struct tk_walk *walk, const struct tk_cursor *frame,
                                struct tk_cursor *caller)
{
	const struct tk_site site = *tk_walk_site(walk, frame->site);
	enum tk_stop stop = TK_STOP_NO_RULE;

	if (site.method == TK_METHOD_ENTRY ||
	    (site.entry_if_child && walk->arch->is_clone_child(&frame->regs)))
		return TK_STOP_COMPLETE;
	if (walk->guide &&
	    (!site.module || (site.module == walk->guide->module && site.method != TK_METHOD_TABLE))) {
		enum tk_stop told = walk->guide->leave_generated_code(walk->guide, walk, frame, caller);

		if (told != TK_STOP_UNKNOWN_CODE)
			return told;
	}
	if (site.method == TK_METHOD_FRAME_POINTER)
		return leave_without_binary(walk, &site, frame, caller);
	if (site.method == TK_METHOD_TABLE)
		stop = take_step(walk, &walk->sites->rules.at[site.rule], frame, caller);
	else if (site.rule)
		stop = tk_walk_try(walk, &walk->sites->rules.at[site.rule], frame, caller);
	if (stop && site.has_switched_stack && walk->snapshot->goroutine_sp)
		stop = leave_cgo_call(walk, &site, frame, caller);
	if (stop == TK_STOP_NO_REGISTER && !frame->is_return && tk_arch_has_link(walk->arch))
		stop = tk_walk_without_link(walk, frame, caller);
	if (stop == TK_STOP_NO_REGISTER && site.function_offset)
		stop = tk_walk_without_frame_pointer(walk, frame, caller);
	if (!stop || stop == TK_STOP_COMPLETE)
		return stop;
	/* Where a trusted rule points beyond the copy, all that a scan could find is stale. */
	if (site.method == TK_METHOD_GO || (site.method == TK_METHOD_TABLE && stop != TK_STOP_NO_RULE))
		return stop;
	return tk_walk_recover(walk, frame, caller) ? stop : TK_STOP_NONE;
}

static bool add_frame(struct tk_walk *walk, uint32_t site, uint64_t mem_addr, uint64_t sp)
{
	return walk->unwinder->frames.len < MAX_FRAMES &&
	       tk_vec_push(&walk->unwinder->frames, (struct tk_unwound){ site, mem_addr, sp });
}

/* The frame pointer leads from a frameless function to its caller's caller, whose call tells what
 * lies between, unless it is indirect. */
static bool add_skipped_frame(struct tk_walk *walk, uint32_t site, uint64_t mem_addr)
{
	const struct tk_site *from = tk_sites_checked(walk->sites, site);
	uint64_t start_mem_addr = mem_addr - from->next_elf_addr + from->call.target_elf_addr;
	uint32_t skipped =
		from->call.target_elf_addr ? tk_walk_find_site(walk, start_mem_addr, false) : 0;

	return add_frame(walk, skipped, skipped ? start_mem_addr : 0, 0);
}

/* The index after the one place that this return address has in fp_chain, or 0. */
static size_t place_after(const struct tk_addresses *chain, uint64_t mem_addr)
{
	size_t place = 0;

	for (size_t i = 1; i < chain->len; i++) {
		if (chain->at[i] == mem_addr && place)
			return 0;
		place = chain->at[i] == mem_addr ? i + 1 : place;
	}
	return place;
}

/* The index in fp_chain of the return address beside this frame's frame pointer, or 0. */
static size_t place_in_chain(const struct tk_walk *walk, const struct tk_cursor *frame)
{
	const struct tk_snapshot *snapshot = walk->snapshot;
	uint64_t fp = snapshot->regs.at[walk->arch->fp_reg];

	/* Go can keep the first link below sp, where perf's copy does not reach. */
	if (frame->is_return && fp < snapshot->regs.at[walk->arch->sp_reg] &&
	    tk_walk_site(walk, frame->site)->method == TK_METHOD_GO &&
	    place_after(&snapshot->fp_chain, frame->regs.pc))
		return place_after(&snapshot->fp_chain, frame->regs.pc);
	for (size_t i = 1; i < snapshot->fp_chain.len; i++) {
		if (fp == frame->regs.at[walk->arch->fp_reg])
			return i;
		if (!tk_memory_read(&snapshot->stack, fp, sizeof(fp), &fp))
			break;
	}
	return 0;
}

/* Goes on beyond the copied stack, for as long as each frame is known to keep a frame pointer. */
static bool follow_chain(struct tk_walk *walk, const struct tk_cursor *frame)
{
	const struct tk_addresses *chain = &walk->snapshot->fp_chain;
	size_t i = place_in_chain(walk, frame);
	uint32_t site = frame->site;

	/* A guide's code need not keep one, or is named by what its frames hold. */
	if (walk->guide && (walk->guide->code_size || walk->guide->module))
		return false;
	for (; i && i < chain->len; i++) {
		bool skips = tk_walk_site(walk, site)->is_frameless;

		if (!skips && !tk_walk_site(walk, site)->has_frame_pointer)
			return false;
		site = tk_walk_find_site(walk, chain->at[i], true);
		if (!tk_sites_checked(walk->sites, site)->can_be_returned_to ||
		    (skips && !add_skipped_frame(walk, site, chain->at[i])) ||
		    !add_frame(walk, site, chain->at[i], 0))
			return false;
		if (tk_walk_site(walk, site)->method == TK_METHOD_ENTRY)
			return true;
	}
	return false;
}

static enum tk_stop walk_up(struct tk_walk *walk, struct tk_cursor *frame, struct tk_cursor *caller)
{
	for (;;) {
		if (!add_frame(walk, frame->site, frame->regs.pc, frame->regs.at[walk->arch->sp_reg]))
			return TK_STOP_TOO_DEEP;
		enum tk_stop stop = find_caller(walk, frame, caller);
		if (stop == TK_STOP_NOT_COPIED && follow_chain(walk, frame))
			return TK_STOP_COMPLETE;
		if (stop == TK_STOP_NOT_COPIED && walk->snapshot->stack_is_cut)
			return TK_STOP_TOO_DEEP;
		if (stop)
			return stop;
		const struct tk_site *left = tk_walk_site(walk, frame->site);
		if (left->is_frameless && left->has_frame_pointer &&
		    !add_skipped_frame(walk, caller->site, caller->regs.pc))
			return TK_STOP_TOO_DEEP;
		struct tk_cursor *spare = frame;
		frame = caller;
		caller = spare;
	}
}

/* The innermost frame is shown at the sampled instruction, and unwound from after it. */
static enum tk_stop walk_up_precisely(struct tk_walk *walk, struct tk_cursor *frame,
                                      struct tk_cursor *caller)
{
	struct tk_unwound sampled = { frame->site, frame->regs.pc, frame->regs.at[walk->arch->sp_reg] };

	if (tk_walk_pass_instruction(walk, frame) == TK_EFFECT_RETURNS &&
	    !add_frame(walk, sampled.site, sampled.mem_addr, 0))
		return TK_STOP_TOO_DEEP;
	enum tk_stop stop = walk_up(walk, frame, caller);
	if (walk->unwinder->frames.len)
		walk->unwinder->frames.at[0] = sampled;
	tk_walk_learn_callers(walk);
	return stop;
}

/* Nothing can be checked, except that a chain which has left all code has ended. */
static enum tk_stop list_chain(struct tk_walk *walk)
{
	const struct tk_addresses *chain = &walk->snapshot->fp_chain;
	__auto_type frames = &walk->unwinder->frames;

	for (size_t i = 0; i < chain->len; i++) {
		if (!add_frame(walk, tk_walk_find_site(walk, chain->at[i], i > 0), chain->at[i], 0))
			return TK_STOP_TOO_DEEP;
	}
	while (frames->len > 1 && !frames->at[frames->len - 1].site)
		frames->len--;
	return walk->snapshot->stack_is_cut && frames->len == chain->len ? TK_STOP_TOO_DEEP
	                                                                 : TK_STOP_COMPLETE;
}

enum tk_stop tk_unwind(struct tk_unwinder *unwinder, const struct tk_space *space,
                       const struct tk_snapshot *snapshot, struct tk_guide *guide)
{
	const struct tk_arch *arch = unwinder->sites.arch;
	struct tk_walk walk = { unwinder,
		                    &unwinder->sites,
		                    arch,
		                    space,
		                    snapshot,
		                    guide,
		                    .address_mask = tk_walk_address_mask(arch, space) };
	struct tk_cursor frame = { .regs = snapshot->regs, .is_return = snapshot->is_at_return };
	struct tk_cursor caller;

	unwinder->frames.len = 0;
	if (snapshot->is_chain_only)
		return list_chain(&walk);
	if (snapshot->is_unreadable)
		return TK_STOP_NOT_COPIED;
	if (!tk_regs_has(&frame.regs, arch->sp_reg))
		return TK_STOP_NO_USER_STACK;
	tk_regs_set(&frame.regs, arch->pc_reg, frame.regs.pc);
	frame.site = tk_walk_find_site(&walk, frame.regs.pc, frame.is_return);
	/* Inside exec and exit the registers outlive the memory that they point at. */
	if (snapshot->kernel.len && arch->may_replace_memory(&frame.regs) &&
	    (!frame.site || !snapshot->stack.count))
		return TK_STOP_NO_USER_STACK;
	if (!frame.site)
		return TK_STOP_UNKNOWN_CODE;
	if (snapshot->is_32_bit) {
		add_frame(&walk, frame.site, frame.regs.pc, 0);
		return TK_STOP_32_BIT;
	}
	return (snapshot->is_precise ? walk_up_precisely : walk_up)(&walk, &frame, &caller);
}
