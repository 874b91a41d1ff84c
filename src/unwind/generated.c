/* The methods come in this order: a frame pointer that nothing speaks against; following the code
 * to its return; a frame pointer that may be a caller's; and searching the stack. */
#include "unwind/generated.h"

#include "base/clock.h"
#include "unwind/unwind.h"
#include "unwind/walk.h"

#define SLOT 8
#define CALL_ALIGNMENT 16
#define TRUST_NS TK_SECOND
#define MAX_PROVEN_FRAME (16 * TK_KIB)
#define MAX_UNPROVEN_FRAME 512
#define FRAMES_TO_CHECK 8
#define FRAMES_OF_LIBC 3 /* outside main */

/* A value of generated->known is these bits, and above them the id of a rule. */
enum {
	WAS_READ = 1,
	FOLLOWS_NO_CALL = 2,
	FLAG_BITS = 2,
};

/* Reads only code that no binary holds. */
struct reader {
	struct tk_remote base;
	const struct tk_remote *remote;
	const struct tk_space *space;
};

void tk_generated_clear(struct tk_generated *generated)
{
	tk_map_clear(&generated->known);
	tk_table_clear(&generated->rules);
}

void tk_generated_age(struct tk_generated *generated, uint64_t mem_addr, uint64_t time_ns)
{
	uint8_t byte;

	if (time_ns < generated->since_ns + TRUST_NS)
		return;
	generated->since_ns = time_ns;
	/* Once the process has exited, nothing can be learnt again. */
	if (generated->known.len && tk_remote_read(&generated->remote, mem_addr, &byte, 1))
		tk_generated_clear(generated);
}

static size_t read_code(const struct tk_remote *base, uint64_t mem_addr, uint8_t *bytes, size_t len)
{
	const struct reader *reader = (const struct reader *)base;
	const struct tk_mapping *mapping = tk_space_find(reader->space, mem_addr);

	if (!mapping || (mapping->module && mapping->module->elf))
		return 0;
	return reader->remote->read(reader->remote, mem_addr, bytes, len);
}

static uint64_t analyse(const struct tk_walk *walk, struct tk_generated *generated,
                        const struct tk_cursor *frame)
{
	struct reader reader = { { read_code }, &generated->remote, walk->space };
	tk_auto(tk_code_clear) struct tk_code code = { .remote = &reader.base };
	uint64_t pc = frame->regs.pc;
	uint64_t key = pc << 1 | frame->is_return;
	uint64_t known = tk_map_get(&generated->known, key);
	struct tk_rule rule;

	if (known)
		return known;
	known = WAS_READ;
	if (frame->is_return && tk_code_at(&code, pc, 1).len &&
	    !walk->arch->call_before(&code, pc).found)
		known |= FOLLOWS_NO_CALL;
	else if (walk->arch->epilogue_rule(&code, pc, frame->is_return, &rule))
		known |= (uint64_t)tk_table_intern(&generated->rules, &rule) << FLAG_BITS;
	tk_map_put(&generated->known, key, known);
	return known;
}

static bool is_in_binary(const struct tk_site *site)
{
	return site->module && site->module->elf;
}

/* The rule that the function which this return address has called leaves behind as it jumps through
 * a pointer, as an interpreter does. 0 if it never does. */
static uint32_t rule_after_dispatch(struct tk_walk *walk, uint32_t id)
{
	const struct tk_site *site = tk_sites_checked(walk->sites, id);
	uint64_t known = tk_map_get(&walk->unwinder->dispatches, id);
	struct tk_rule rule;

	if (known || !site->call.target_elf_addr)
		return known ? (uint32_t)(known - 1) : 0;
	tk_code_use(&walk->sites->code, site->module->elf);
	if (walk->arch->dispatch_rule(&walk->sites->code, site->call.target_elf_addr, &rule))
		known = tk_table_intern(&walk->sites->rules, &rule);
	tk_map_put(&walk->unwinder->dispatches, id, known + 1);
	return (uint32_t)known;
}

/* Whether the call before that return address can have led to the frame's code. */
static bool can_enter(struct tk_walk *walk, const struct tk_cursor *frame, uint32_t id)
{
	const struct tk_site *site = tk_sites_checked(walk->sites, id);

	return !is_in_binary(site) || tk_walk_site(walk, frame->site)->module ||
	       !site->call.target_elf_addr || rule_after_dispatch(walk, id);
}

static bool holds_return_address(struct tk_walk *walk, uint64_t start, uint64_t end)
{
	for (uint64_t at = start, word; at < end; at += SLOT) {
		if (at - start > MAX_UNPROVEN_FRAME ||
		    (tk_memory_read(&walk->snapshot->stack, at, SLOT, &word) &&
		     tk_sites_checked(walk->sites, tk_walk_find_site(walk, word, true))
		         ->can_be_returned_to))
			return true;
	}
	return false;
}

static bool leave_by_analysis(struct tk_walk *walk, struct tk_generated *generated,
                              const struct tk_cursor *frame, struct tk_cursor *caller)
{
	uint64_t rule = analyse(walk, generated, frame) >> FLAG_BITS;

	if (!rule || tk_walk_try(walk, &generated->rules.at[rule], frame, caller) ||
	    !can_enter(walk, frame, caller->site))
		return false;
	struct tk_site *site = tk_walk_site(walk, caller->site);
	if (!is_in_binary(site))
		return !(analyse(walk, generated, caller) & FOLLOWS_NO_CALL);
	site->calls_generated_code |= frame->site == TK_SITE_ANONYMOUS;
	return true;
}

/* One step by CFI, to a call that can lead here. TK_STOP_UNKNOWN_CODE for a frame without CFI. */
static enum tk_stop step_with_check(struct tk_walk *walk, struct tk_cursor *frame)
{
	const struct tk_site site = *tk_walk_site(walk, frame->site);
	struct tk_cursor caller;

	if (site.method == TK_METHOD_ENTRY)
		return TK_STOP_COMPLETE;
	if (site.method != TK_METHOD_TABLE || !site.function_offset)
		return TK_STOP_UNKNOWN_CODE;
	enum tk_stop stop = tk_walk_try(walk, &walk->sites->rules.at[site.rule], frame, &caller);
	if (stop == TK_STOP_NO_REGISTER)
		stop = tk_walk_without_frame_pointer(walk, frame, &caller);
	if (stop)
		return stop;
	if (!tk_walk_may_call(walk, caller.site, frame->site) &&
	    !rule_after_dispatch(walk, caller.site))
		return TK_STOP_NO_RULE;
	*frame = caller;
	return TK_STOP_NONE;
}

/* Why that many steps could not all be taken, or TK_STOP_NONE. */
static enum tk_stop steps_with_check(struct tk_walk *walk, struct tk_cursor frame, int count)
{
	enum tk_stop stop = TK_STOP_NONE;

	while (!stop && count--)
		stop = step_with_check(walk, &frame);
	return stop;
}

/* A return address that an earlier call has left behind has lost some of its own callers. */
static bool has_true_callers(struct tk_walk *walk, const struct tk_cursor *frame)
{
	enum tk_stop stop = steps_with_check(walk, *frame, FRAMES_TO_CHECK);

	return !stop || stop == TK_STOP_COMPLETE || stop == TK_STOP_UNKNOWN_CODE;
}

/* But if the earlier call came from the true caller, its frames lead there unbroken. So where a
 * further call through a pointer is near enough to be that, the frames in between are unknown.
 * libc's call to main, or to a thread's function, is none. */
static bool skip_doubtful_frames(struct tk_walk *walk, uint64_t sp, struct tk_cursor *caller)
{
	const struct tk_module *module = tk_walk_site(walk, caller->site)->module;
	struct tk_cursor outer = *caller;
	bool has_skipped = false;

	for (int i = 0; i < MAX_UNPROVEN_FRAME / SLOT && !step_with_check(walk, &outer) &&
	                outer.regs.at[walk->arch->sp_reg] - sp <= MAX_UNPROVEN_FRAME;
	     i++) {
		const struct tk_site *site = tk_sites_checked(walk->sites, outer.site);

		if (site->call.is_by_register &&
		    (site->module == module ||
		     steps_with_check(walk, outer, FRAMES_OF_LIBC) != TK_STOP_COMPLETE)) {
			*caller = outer;
			has_skipped = true;
		}
	}
	return !has_skipped || tk_vec_push(&walk->unwinder->frames, (struct tk_unwound){ .sp = sp });
}

/* Takes the word at `at` for the return address. Of the registers, it knows only those that a
 * native function has saved there before it jumped to the code. */
static bool return_through(struct tk_walk *walk, const struct tk_cursor *frame, uint64_t at,
                           uint32_t rule_id, struct tk_cursor *caller)
{
	unsigned sp_reg = walk->arch->sp_reg;
	bool has_record = tk_arch_has_link(walk->arch);
	struct tk_cursor bare = { { frame->regs.pc }, frame->site, true };
	struct tk_rule rule;

	walk->arch->frame_size_rule(has_record ? SLOT : 0, has_record, &rule);
	if (rule_id)
		rule = walk->sites->rules.at[rule_id];
	uint64_t slot = tk_rule_return_slot(&rule, sp_reg, at);
	tk_regs_set(&bare.regs, sp_reg, at - (slot - at));
	if (!slot || bare.regs.at[sp_reg] < frame->regs.at[sp_reg] ||
	    tk_walk_try(walk, &rule, &bare, caller))
		return false;
	if (!rule_id)
		tk_walk_settle_sp(walk, caller);
	return has_true_callers(walk, caller);
}

/* A link register that names a native call through a pointer has seen no call since. */
static bool return_by_link(struct tk_walk *walk, const struct tk_cursor *frame,
                           struct tk_cursor *caller)
{
	struct tk_rule rule;

	walk->arch->entry_rule(&rule);
	if (tk_walk_try(walk, &rule, frame, caller) ||
	    !tk_walk_site(walk, caller->site)->call.is_by_register)
		return false;
	tk_walk_settle_sp(walk, caller);
	return has_true_callers(walk, caller);
}

/* Finds the nearest native call that has been proved to enter generated code, or that could. */
static bool search(struct tk_walk *walk, const struct tk_cursor *frame, bool wants_proof,
                   struct tk_cursor *caller)
{
	uint64_t sp = frame->regs.at[walk->arch->sp_reg];
	uint64_t end = sp + (wants_proof ? MAX_PROVEN_FRAME : MAX_UNPROVEN_FRAME);

	for (uint64_t at = sp, word; at < end; at += SLOT) {
		if ((at + SLOT) % CALL_ALIGNMENT ||
		    !tk_memory_read(&walk->snapshot->stack, at, SLOT, &word))
			continue;
		uint32_t id = tk_walk_find_site(walk, word, true);
		const struct tk_site *site = tk_sites_checked(walk->sites, id);
		if (!is_in_binary(site) || (wants_proof && !site->calls_generated_code))
			continue;
		uint32_t rule = rule_after_dispatch(walk, id);
		if ((rule || site->call.is_by_register) && return_through(walk, frame, at, rule, caller))
			return wants_proof || rule || skip_doubtful_frames(walk, sp, caller);
	}
	return false;
}

enum tk_stop tk_walk_leave_generated(struct tk_walk *walk, struct tk_generated *generated,
                                     const struct tk_cursor *frame, struct tk_cursor *caller)
{
	const struct tk_regs *regs = &frame->regs;
	uint64_t sp = regs->at[walk->arch->sp_reg];
	enum tk_stop stop = tk_walk_try_frame_pointer(walk, frame, caller);
	bool is_likely = !stop && can_enter(walk, frame, caller->site);
	bool may_be_leaf = tk_arch_has_link(walk->arch) && !frame->is_return;
	struct tk_cursor other;

	if (stop == TK_STOP_COMPLETE || (is_likely && !may_be_leaf &&
	                                 !holds_return_address(walk, sp, regs->at[walk->arch->fp_reg])))
		return stop;
	/* The frames of a binary that cannot be read would be left out unnoticed. */
	bool may_search = !is_likely && frame->site == TK_SITE_ANONYMOUS &&
	                  !(stop == TK_STOP_NOT_COPIED && walk->snapshot->stack_is_cut &&
	                    regs->at[walk->arch->fp_reg] - sp < MAX_PROVEN_FRAME);
	if (!leave_by_analysis(walk, generated, frame, &other) &&
	    !(may_be_leaf &&
	      (stop || caller->regs.pc != (regs->at[walk->arch->link_reg] & walk->address_mask)) &&
	      return_by_link(walk, frame, &other)) &&
	    !(may_search && (search(walk, frame, true, &other) || search(walk, frame, false, &other))))
		return stop;
	*caller = other;
	return TK_STOP_NONE;
}
