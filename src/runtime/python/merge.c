/* From a sample of a Python process to its whole stack. */
#include "base/text.h"
#include "runtime/python/interleave.h"
#include "runtime/python/name_cache.h"
#include "unwind/walk.h"

enum label {
	UNKNOWN,
	JIT,
	GC,
	GIL,
	LABEL_COUNT
};

struct python {
	struct tk_guide guide;
	struct tk_python_name_cache names;
	struct tk_python_interleaver interleaver;
	struct tk_routine labels[LABEL_COUNT];
	/* Of the sample in hand. */
	struct tk_guide *other_code;
	struct tk_vm_thread thread;
	const struct tk_python_frame *frames;
};

/* The innermost call of the loop that is above this frame. */
static uint64_t loop_above(const struct python *python, uint64_t sp)
{
	for (size_t i = 0; i < python->thread.frame_count; i++) {
		if (!python->frames[i].name_mem_addr && python->frames[i].mem_addr > sp)
			return python->frames[i].mem_addr;
	}
	return UINT64_MAX;
}

/* Steps from the JIT's code, or a trampoline for perf, to the interpreter that called it. Neither
 * need keep a frame pointer. */
static bool search_for_loop(const struct python *python, struct tk_walk *walk, uint64_t sp,
                            struct tk_cursor *caller)
{
	enum {
		WORD = 8,
		LARGEST_FRAME = 512
	};
	uint64_t end = TK_MIN(sp + LARGEST_FRAME, loop_above(python, sp));
	uint64_t word;

	/* A return address lies 8 bytes off the stack's alignment. */
	for (uint64_t at = sp | WORD;
	     at < end && tk_memory_read(&walk->snapshot->stack, at, WORD, &word);
	     at += 2 * (uint64_t)WORD) {
		uint32_t id = tk_walk_find_site(walk, word, true);

		if (tk_walk_site(walk, id)->module != python->interleaver.interpreter)
			continue;
		const struct tk_site *site = tk_sites_checked(walk->sites, id);
		if (!site->call.found || site->call.target_elf_addr)
			continue;
		*caller = (struct tk_cursor){ .site = id, .is_return = true };
		tk_regs_set(&caller->regs, walk->arch->sp_reg, at + WORD);
		tk_regs_set(&caller->regs, walk->arch->pc_reg, caller->regs.pc = word & walk->address_mask);
		return true;
	}
	return false;
}

static enum tk_stop leave_generated_code(struct tk_guide *guide, struct tk_walk *walk,
                                         const struct tk_cursor *frame, struct tk_cursor *caller)
{
	const struct python *python = (const struct python *)guide;
	enum tk_stop stop =
		python->other_code->leave_generated_code(python->other_code, walk, frame, caller);

	return stop == TK_STOP_UNKNOWN_CODE && python->interleaver.layout->minor >= 12 &&
	               search_for_loop(python, walk, frame->regs.at[walk->arch->sp_reg], caller)
	           ? TK_STOP_NONE
	           : stop;
}

static struct tk_generated *generated_at(struct tk_guide *guide, uint64_t mem_addr)
{
	struct tk_guide *other = ((const struct python *)guide)->other_code;

	return other->generated_at(other, mem_addr);
}

void *tk_python_open(const struct tk_vm *vm, const struct tk_remote *remote, struct tk_map *cache)
{
	static const struct tk_routine labels[LABEL_COUNT] = {
		[UNKNOWN] = { "[unknown Python function]", .kind = TK_KIND_PYTHON,
		              .flags = TK_FUNCTION_UNNAMED },
		[JIT] = { "[jit]", .kind = TK_KIND_JIT, .flags = TK_FUNCTION_PLUMBING },
		[GC] = { "[garbage collection]", .kind = TK_KIND_RUNTIME_STATE },
		[GIL] = { "[waiting for GIL]", .kind = TK_KIND_RUNTIME_STATE },
	};
	struct python *python = calloc(1, sizeof(*python));

	if (!python)
		return NULL;
	memcpy(python->labels, labels, sizeof(labels));
	python->guide.leave_generated_code = leave_generated_code;
	python->guide.generated_at = generated_at;
	python->names.heap = (struct tk_python_heap){ vm->layout, *remote };
	python->interleaver =
		(struct tk_python_interleaver){ vm->module, vm->layout, cache, &python->labels[JIT],
		                                &python->labels[GC] };
	return python;
}

void tk_python_close(void *state)
{
	struct python *python = state;

	tk_python_name_cache_clear(&python->names);
	tk_vec_clear(&python->interleaver.steps);
	free(python);
}

/* Returns whether any went without a name, or -1 when memory runs out. */
static int list_steps(struct python *python)
{
	struct tk_python_step step = { 0 };
	bool has_unknown = false;

	python->interleaver.steps.len = 0;
	for (size_t i = python->thread.frame_count; i--;) {
		const struct tk_python_frame *frame = &python->frames[i];

		if (!frame->name_mem_addr) {
			step.loop_mem_addr = frame->mem_addr;
			continue;
		}
		step.frame = tk_python_name_frame(&python->names, frame);
		has_unknown |= !step.frame.routine;
		step.frame.routine = step.frame.routine ?: &python->labels[UNKNOWN];
		if (!tk_vec_push(&python->interleaver.steps, step))
			return -1;
	}
	return has_unknown;
}

static const char *thread_name(struct python *python, uint64_t time_ns)
{
	const struct tk_routine *root =
		python->interleaver.steps.len ? python->interleaver.steps.at[0].frame.routine : NULL;

	return python->thread.name && root && root->file && tk_ends_with(root->name, "_bootstrap") &&
	               tk_ends_with(root->file, "threading.py")
	           ? tk_python_name_thread(&python->names, &python->thread, time_ns)
	           : "";
}

static bool has_gone(const struct python *python, const struct tk_vm *vm)
{
	return !tk_python_main_interpreter(vm, &python->names.heap.remote);
}

bool tk_python_unwind(void *state, const struct tk_vm_sample *sample, struct tk_merged *merged)
{
	struct python *python = state;
	const struct tk_vm_thread *thread = &python->thread;
	struct tk_python_interleaver *interleaver = &python->interleaver;

	python->frames =
		tk_vm_take_copy(&sample->snapshot->managed, sizeof(*python->frames), &python->thread);
	/* Another runtime in the process may have had its recipe followed. */
	if (thread->vm_mem_addr != sample->vm->recipe.vm_mem_addr)
		python->thread = (struct tk_vm_thread){ 0 };
	if (thread->flags & TK_VM_IS_TORN)
		python->thread.frame_count = 0;
	python->other_code = sample->other_code;
	sample->unwinder->frames.len = 0;
	merged->stop = thread->flags & TK_VM_IS_TASK ? TK_STOP_COMPLETE
	                                             : tk_unwind(sample->unwinder, sample->space,
	                                                         sample->snapshot, &python->guide);
	if (merged->stop == TK_STOP_NO_USER_STACK)
		return true;
	tk_python_name_cache_begin(&python->names, sample->time_ns);
	int has_unknown = list_steps(python);
	if (has_unknown < 0)
		return false;
	merged->thread_name = thread_name(python, sample->time_ns);
	if (thread->flags & (TK_VM_IS_CUT | TK_VM_IS_TORN))
		merged->stop = thread->flags & TK_VM_IS_CUT ? TK_STOP_TOO_DEEP : TK_STOP_HALF_LINKED;
	interleaver->state = sample->reason == TK_REASON_INTERPRETER_LOCK ? &python->labels[GIL]
	                     : thread->flags & TK_VM_IN_GC                ? &python->labels[GC]
	                                                                  : NULL;
	if (!tk_python_interleave(interleaver, sample->unwinder, merged))
		return false;
	if (!thread->vm_mem_addr && tk_python_is_in_loop(interleaver, sample->unwinder))
		merged->stop = TK_STOP_NO_RECIPE;
	if (has_unknown && has_gone(python, sample->vm))
		merged->stop = TK_STOP_EXITED;
	return true;
}
