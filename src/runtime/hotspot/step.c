/* At a call there is one way to the caller. Elsewhere a frame can be half made, so the likely ways
 * are tried in turn, and each must lead to a sound caller. */
#include "runtime/hotspot/step.h"

#include "base/text.h"

#define WORD UINT64_C(8)
#define LARGEST_STUB_FRAME (8 * TK_KIB)
#define LARGEST_SPILL 1024

struct stepper {
	struct tk_hotspot *jvm;
	const struct tk_hotspot_arch *arch;
	struct tk_walk *walk;
	const struct tk_regs *regs;
	struct tk_hotspot_link here;
	bool is_return;
	bool may_be_called_by_c;
	bool ran_out; /* of the copied stack */
	struct tk_hotspot_link caller;
};

static uint64_t word_at(struct stepper *s, uint64_t mem_addr)
{
	uint64_t word = 0;

	s->ran_out |= !tk_memory_read(&s->walk->snapshot->stack, mem_addr, WORD, &word);
	return word;
}

static uint64_t slot(struct stepper *s, uint64_t fp, int index)
{
	return word_at(s, fp + (uint64_t)index * WORD);
}

static uint64_t reg(const struct stepper *s, unsigned number)
{
	return tk_regs_has(s->regs, number) ? s->regs->at[number] : 0;
}

static bool is_generated(const struct stepper *s, uint64_t pc)
{
	return pc - s->jvm->guide.code_mem_addr < s->jvm->guide.code_size;
}

static struct tk_hotspot_spot *spot_at(const struct stepper *s, uint64_t pc, bool is_return)
{
	return is_generated(s, pc) ? tk_hotspot_spot_at(&s->jvm->cache, &s->jvm->vm, pc, is_return)
	                           : NULL;
}

/* For a frame whose return address is there, with the caller's frame pointer below it. */
static struct tk_hotspot_link framed_at(struct stepper *s, uint64_t mem_addr)
{
	return (struct tk_hotspot_link){ word_at(s, mem_addr), mem_addr + WORD,
		                             word_at(s, mem_addr - WORD) };
}

/* For one that has left the frame pointer alone. */
static struct tk_hotspot_link bare_at(struct stepper *s, uint64_t mem_addr)
{
	return (struct tk_hotspot_link){ word_at(s, mem_addr), mem_addr + WORD, s->here.fp };
}

/* For one that has not saved the return address either, and has `size` bytes apart from that. */
static struct tk_hotspot_link unsaved(struct stepper *s, uint64_t size)
{
	if (!tk_arch_has_link(s->arch->cpu))
		return bare_at(s, s->here.sp + size);
	return (struct tk_hotspot_link){ reg(s, s->arch->cpu->link_reg), s->here.sp + size,
		                             s->here.fp };
}

/* The interpreter moves its caller's sp, to make room for its variables. On some CPUs an
 * interpreted caller has set aside more than it uses, and the frame overlaps that. */
static struct tk_hotspot_link interpreted_caller(struct stepper *s, uint64_t fp)
{
	uint64_t caller_sp = slot(s, fp, TK_HOTSPOT_CALLER_SP_SLOT);

	return (struct tk_hotspot_link){ slot(s, fp, 1), TK_MAX(caller_sp, fp + 2 * WORD),
		                             slot(s, fp, 0) };
}

/* NULL unless an interpreted frame is there. */
static struct tk_hotspot_method *method_of_frame(struct stepper *s, uint64_t fp)
{
	if (fp % WORD || fp < s->here.sp || !is_generated(s, slot(s, fp, 1)) ||
	    slot(s, fp, TK_HOTSPOT_CALLER_SP_SLOT) <= fp - s->arch->most_overlap)
		return NULL;
	return tk_hotspot_method_at(&s->jvm->methods, &s->jvm->vm, slot(s, fp, TK_HOTSPOT_METHOD_SLOT));
}

/* A deoptimised frame returns to a handler among its method's stubs, and keeps the real address. */
static uint64_t original_pc(struct stepper *s, const struct tk_hotspot_spot *spot,
                            struct tk_hotspot_link link)
{
	const struct tk_hotspot_blob *blob = spot->blob;

	if (!blob->method_mem_addr || spot->is_safepoint || link.pc < blob->stubs_mem_addr)
		return link.pc;
	uint64_t pc = word_at(s, link.sp + blob->original_pc_offset);
	return pc - blob->mem_addr < blob->size ? pc : link.pc;
}

static bool is_barrier(const struct tk_hotspot_spot *spot)
{
	return !spot->shape.follows_call && strstr(spot->blob->routine.name, "(continuation");
}

/* Whether a call can return there. It also looks at `depth` compiled callers. */
static bool is_sound(struct stepper *s, struct tk_hotspot_link link, int depth)
{
	if (!is_generated(s, link.pc)) {
		const struct tk_site *site =
			tk_sites_checked(s->walk->sites, tk_walk_find_site(s->walk, link.pc, true));

		return s->may_be_called_by_c && site->module && site->can_be_returned_to;
	}
	if (link.pc == s->jvm->call_stub_return_mem_addr)
		return link.fp > s->here.sp;
	if (tk_hotspot_interpreter_has(&s->jvm->interpreter, link.pc))
		return !depth || !link.fp || method_of_frame(s, link.fp);
	const struct tk_hotspot_spot *spot = spot_at(s, link.pc, true);
	if (!spot || link.sp % WORD || link.sp < s->here.sp ||
	    !(spot->is_safepoint || spot->shape.follows_call || is_barrier(spot) ||
	      original_pc(s, spot, link) != link.pc))
		return false;
	if (!depth || !spot->blob->method_mem_addr || spot->shape.offset)
		return true;
	return is_sound(s, framed_at(s, link.sp + spot->blob->frame_size - WORD), depth - 1);
}

static bool takes(struct stepper *s, struct tk_hotspot_link link, int depth)
{
	link.pc &= s->walk->address_mask;
	s->caller = link;
	return is_sound(s, link, depth);
}

static bool by_shape(struct stepper *s, const struct tk_hotspot_shape *shape)
{
	uint64_t mem_addr = s->here.sp + shape->offset;

	if (shape->form == TK_FRAME_BY_FP)
		return s->here.fp >= s->here.sp && takes(s, framed_at(s, s->here.fp + WORD), 1);
	return shape->form == TK_FRAME_BY_SP &&
	       takes(s, shape->saved_fp ? framed_at(s, mem_addr) : unsaved(s, shape->offset), 1);
}

static bool by_size(struct stepper *s, const struct tk_hotspot_blob *blob, uint64_t extra,
                    int depth)
{
	return blob->frame_size &&
	       takes(s, framed_at(s, s->here.sp + extra + blob->frame_size - WORD), depth);
}

static struct tk_hotspot_guesses no_guesses(const struct stepper *s)
{
	return (struct tk_hotspot_guesses){ s->regs, &s->walk->snapshot->stack, s->here, s->is_return };
}

static bool by_guesses(struct stepper *s, const struct tk_hotspot_guesses *guesses)
{
	for (size_t i = 0; i < guesses->count; i++) {
		if (takes(s, guesses->at[i], guesses->count > 1 ? 2 : 1))
			return true;
	}
	return false;
}

static bool leave_adapter(struct stepper *s)
{
	struct tk_hotspot_guesses guesses = no_guesses(s);

	s->arch->guess_in_adapter(&guesses);
	return by_guesses(s, &guesses);
}

static bool leave_method(struct stepper *s, const struct tk_hotspot_spot *spot)
{
	const struct tk_hotspot_blob *blob = spot->blob;
	const struct tk_hotspot_shape *shape = &spot->shape;

	if (spot->is_safepoint && by_size(s, blob, 0, 0))
		return true;
	/* Its stubs lead from its own calls to their callees. */
	if (!s->is_return && s->here.pc >= blob->stubs_mem_addr && takes(s, unsaved(s, 0), 1))
		return true;
	if (by_shape(s, shape) ||
	    (shape->form == TK_FRAME_WHOLE && shape->offset && by_size(s, blob, shape->offset, 1)) ||
	    by_size(s, blob, 0, 1) || (!s->is_return && takes(s, unsaved(s, 0), 1)))
		return true;
	/* The wrapper of a native method keeps a frame pointer. */
	if (tk_starts_with(blob->routine.name, "native"))
		return s->here.fp >= s->here.sp && takes(s, framed_at(s, s->here.fp + WORD), 1);
	for (uint64_t extra = WORD; !s->ran_out && extra < LARGEST_SPILL; extra += WORD) {
		if (by_size(s, blob, extra, 3))
			return true;
	}
	return false;
}

/* Looks for a call that leads into the blob, up to where the frame pointer says. An entry barrier
 * keeps one word more. */
static bool by_search(struct stepper *s, const struct tk_hotspot_blob *blob)
{
	uint64_t word;

	for (uint64_t at = s->here.sp;
	     at - s->here.sp < LARGEST_STUB_FRAME && at != s->here.fp + 3 * WORD &&
	     tk_memory_read(&s->walk->snapshot->stack, at, WORD, &word);
	     at += WORD) {
		struct tk_hotspot_spot *spot =
			tk_hotspot_interpreter_has(&s->jvm->interpreter, word) ? NULL : spot_at(s, word, true);

		if (spot && spot->is_safepoint && !spot->shape.follows_call)
			spot->shape.callee_mem_addr =
				tk_hotspot_study_code(s->arch, &s->jvm->vm, spot->blob, word, true).callee_mem_addr;
		if (!spot || spot->blob == blob ||
		    spot->shape.callee_mem_addr - blob->mem_addr >= blob->size)
			continue;
		struct tk_hotspot_link link = bare_at(s, at);
		if (link.fp >= s->here.sp && link.fp < at)
			link.fp = word_at(s, link.fp);
		if (takes(s, link, 2))
			return true;
	}
	return false;
}

/* A stub that keeps no frame pointer would pass an interpreted caller's off as its own. */
static bool by_frame_pointer(struct stepper *s)
{
	return s->here.fp - s->here.sp < LARGEST_STUB_FRAME && !method_of_frame(s, s->here.fp) &&
	       takes(s, framed_at(s, s->here.fp + WORD), 1);
}

/* A stub that calls nothing may have no frame at all. */
static bool by_link(struct stepper *s, const struct tk_hotspot_blob *blob)
{
	struct tk_hotspot_link link = unsaved(s, 0);

	return link.pc - blob->mem_addr >= blob->size && is_generated(s, link.pc) && takes(s, link, 2);
}

static bool leave_stub(struct stepper *s, const struct tk_hotspot_spot *spot)
{
	const struct tk_hotspot_blob *blob = spot->blob;
	const char *name = blob->routine.name;

	if (strstr(name, "adapters"))
		return leave_adapter(s) || (s->is_return && by_shape(s, &spot->shape));
	if (!s->is_return && (tk_starts_with(name, "vtable") || tk_starts_with(name, "InlineCache")) &&
	    takes(s, unsaved(s, 0), 1))
		return true;
	s->may_be_called_by_c = !blob->frame_size;
	if ((s->is_return && by_size(s, blob, 0, 1)) || by_shape(s, &spot->shape) ||
	    (!s->is_return && tk_arch_has_link(s->arch->cpu) && by_link(s, blob)) ||
	    by_search(s, blob) || by_frame_pointer(s) || by_size(s, blob, 0, 2))
		return true;
	return !s->is_return && takes(s, unsaved(s, 0), 2);
}

static bool is_in_run(struct stepper *s, struct tk_hotspot_link link)
{
	struct tk_hotspot_method *method = NULL;
	struct tk_hotspot_spot *spot;

	if (tk_hotspot_interpreter_has(&s->jvm->interpreter, link.pc)) {
		method = method_of_frame(s, link.fp);
	} else if ((spot = spot_at(s, link.pc, true)) && spot->is_safepoint) {
		tk_hotspot_read_scopes(spot, true, &s->jvm->methods, &s->jvm->vm);
		if (spot->scopes.len)
			method = tk_hotspot_method_at(&s->jvm->methods, &s->jvm->vm,
			                              spot->scopes.at[0].method_mem_addr);
	}
	return method && strcmp(method->routine.name, "jdk.internal.vm.Continuation.run") == 0;
}

/* Under a virtual thread's frames lie their arguments, and then the frame that entered them. */
static bool leave_barrier(struct stepper *s)
{
	for (uint64_t size = WORD; !s->ran_out && size < LARGEST_STUB_FRAME; size += WORD) {
		if (is_in_run(s, s->caller = framed_at(s, s->here.sp + size)))
			return true;
	}
	return false;
}

/* A sleeper's frame pointer is known only if some callee has saved it. */
static uint64_t search_interpreted(struct stepper *s)
{
	for (uint64_t fp = s->here.sp - TK_HOTSPOT_METHOD_SLOT * WORD;
	     !s->ran_out && fp - s->here.sp < LARGEST_STUB_FRAME; fp += WORD) {
		if (method_of_frame(s, fp) && is_sound(s, interpreted_caller(s, fp), 2))
			return fp;
	}
	return 0;
}

/* False if the frame is whole, and so like any other. */
static bool leave_edge(struct stepper *s, struct tk_hotspot_frame *found, bool *is_left)
{
	struct tk_hotspot_interpreter *interpreter = &s->jvm->interpreter;
	const struct tk_hotspot_entry *entry = tk_hotspot_entry_at(interpreter, s->here.pc);

	if (s->is_return && !entry)
		return false;
	struct tk_hotspot_guesses guesses = no_guesses(s);
	if (!s->is_return)
		s->arch->guess_in_exit(&guesses, interpreter);
	if ((*is_left = by_guesses(s, &guesses)))
		return true;
	guesses.count = 0;
	if (!entry || !s->arch->guess_in_entry(&guesses, interpreter, entry))
		return false;
	found->method =
		tk_hotspot_method_at(&s->jvm->methods, &s->jvm->vm, reg(s, s->arch->method_reg));
	found->bytecode_mem_addr = found->method ? found->method->code_mem_addr : 0;
	*is_left = by_guesses(s, &guesses);
	return true;
}

static bool leave_interpreter(struct stepper *s, struct tk_hotspot_frame *found)
{
	const struct tk_hotspot_arch *arch = s->arch;
	bool is_left;

	if (leave_edge(s, found, &is_left))
		return is_left;
	uint64_t fp = s->here.fp ?: search_interpreted(s);
	if (!(found->method = method_of_frame(s, fp)))
		return false;
	found->bytecode_mem_addr = reg(s, arch->bytecode_reg);
	if (s->is_return ||
	    found->bytecode_mem_addr - found->method->code_mem_addr >= found->method->code_size)
		found->bytecode_mem_addr =
			slot(s, fp,
		         tk_jvm_has(&s->jvm->vm, TK_JVM_ONE_HEAP) ? arch->bytecode_slot_of_jdk_8
		                                                  : arch->bytecode_slot);
	return takes(s, interpreted_caller(s, fp), 0);
}

static bool leave(struct stepper *s, struct tk_hotspot_frame *found)
{
	if (s->is_return && s->here.pc == s->jvm->call_stub_return_mem_addr) {
		found->role = TK_HOTSPOT_CALL_STUB;
		s->may_be_called_by_c = true;
		return takes(s, framed_at(s, s->here.fp + WORD), 0);
	}
	if (tk_hotspot_interpreter_has(&s->jvm->interpreter, s->here.pc)) {
		found->role = TK_HOTSPOT_INTERPRETED;
		return leave_interpreter(s, found);
	}
	struct tk_hotspot_spot *spot = spot_at(s, s->here.pc, s->is_return);
	uint64_t pc = spot && s->is_return ? original_pc(s, spot, s->here) : s->here.pc;
	if (!spot || (pc != s->here.pc && !(spot = spot_at(s, pc, true))))
		return false;
	/* For a return address that is no safepoint, the call itself tells. */
	*found = (struct tk_hotspot_frame){ TK_HOTSPOT_BLOB, spot,
		                                pc - (s->is_return && !spot->is_safepoint) };
	if (spot->blob->method_mem_addr)
		return leave_method(s, spot);
	if (!s->is_return || !is_barrier(spot))
		return leave_stub(s, spot);
	found->role = TK_HOTSPOT_BARRIER;
	return leave_barrier(s);
}

enum tk_stop tk_hotspot_step(struct tk_hotspot *jvm, struct tk_walk *walk,
                             const struct tk_cursor *frame, struct tk_hotspot_frame *found,
                             struct tk_cursor *caller)
{
	const struct tk_arch *cpu = walk->arch;
	struct stepper s = { jvm, TK_OF_HOST(tk_hotspot), walk, &frame->regs,
		                 .is_return = frame->is_return };

	s.here = (struct tk_hotspot_link){ frame->regs.pc, reg(&s, cpu->sp_reg), reg(&s, cpu->fp_reg) };
	if (!leave(&s, found))
		return s.ran_out && walk->snapshot->stack_is_cut ? TK_STOP_TOO_DEEP : TK_STOP_IN_TRANSIT;
	*caller = (struct tk_cursor){ frame->regs, tk_walk_find_site(walk, s.caller.pc, true),
		                          .is_return = true };
	/* Stubs keep the interpreter's registers. */
	caller->regs.known &= found->role == TK_HOTSPOT_BLOB && !found->spot->blob->method_mem_addr
	                          ? UINT64_C(1) << s.arch->method_reg | UINT64_C(1)
	                                                                    << s.arch->bytecode_reg
	                          : 0;
	tk_regs_set(&caller->regs, cpu->sp_reg, s.caller.sp);
	tk_regs_set(&caller->regs, cpu->pc_reg, caller->regs.pc = s.caller.pc);
	if (s.caller.fp)
		tk_regs_set(&caller->regs, cpu->fp_reg, s.caller.fp);
	if (caller->site != TK_SITE_ANONYMOUS)
		tk_walk_settle_sp(walk, caller);
	return TK_STOP_NONE;
}
