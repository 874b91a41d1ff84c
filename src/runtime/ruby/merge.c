/* From a sample of a Ruby process to its whole stack. */
#include "base/clock.h"
#include "runtime/ruby/arch/arch.h"
#include "runtime/ruby/interleave.h"
#include "runtime/ruby/jit.h"
#include "runtime/ruby/name_cache.h"

/* A step points at a module, which is freed only long after its last mapping has gone. */
#define LONGEST_REUSE_NS (100 * TK_MS)

_Static_assert(TK_MAX_CHUNKS *TK_CHUNK_FRAMES <= UINT16_MAX, "a step has its depth");

enum label {
	UNKNOWN,
	JIT,
	GC,
	GVL,
	FIBER_SWITCH,
	LABEL_COUNT
};

/* The outer frames of the last sample that were named. Its steps serve the next too, as far as that
 * has the same frames, and for as long as their proofs hold. */
struct named_frames {
	TK_VEC(struct tk_vm_frame) list; /* root first */
	uint64_t epoch;
	uint32_t generation;
	uint64_t since_ns;
};

struct ruby {
	struct tk_guide guide;
	struct tk_ruby_name_cache name_cache;
	struct tk_ruby_interleaver interleaver;
	struct tk_routine labels[LABEL_COUNT];
	struct named_frames named;
	/* Of the sample in hand. */
	struct tk_vm_thread thread;
	const struct tk_vm_frame *frames;
};

static enum tk_stop leave_jit(struct tk_guide *guide, struct tk_walk *walk,
                              const struct tk_cursor *frame, struct tk_cursor *caller)
{
	const struct ruby *ruby = (const struct ruby *)guide;

	return ruby->thread.mem_addr &&
	               tk_ruby_leave_jit(TK_OF_HOST(tk_ruby), walk, ruby->interleaver.interpreter,
	                                 &ruby->thread, frame, caller)
	           ? TK_STOP_NONE
	           : TK_STOP_UNKNOWN_CODE;
}

void *tk_ruby_open(const struct tk_vm *vm, const struct tk_remote *remote, struct tk_map *cache)
{
	static const struct tk_routine labels[LABEL_COUNT] = {
		[UNKNOWN] = { "[unknown Ruby method]", .kind = TK_KIND_RUBY, .flags = TK_FUNCTION_UNNAMED },
		[JIT] = { "[jit]", .kind = TK_KIND_JIT, .flags = TK_FUNCTION_PLUMBING },
		[GC] = { "[garbage collection]", .kind = TK_KIND_RUNTIME_STATE },
		[GVL] = { "[waiting for GVL]", .kind = TK_KIND_RUNTIME_STATE },
		[FIBER_SWITCH] = { "[fiber switch]", .kind = TK_KIND_RUNTIME_STATE },
	};
	struct ruby *ruby = calloc(1, sizeof(*ruby));

	if (!ruby)
		return NULL;
	memcpy(ruby->labels, labels, sizeof(labels));
	ruby->guide.leave_generated_code = leave_jit;
	ruby->name_cache.heap = (struct tk_ruby_heap){ *vm, vm->layout, *remote, cache };
	ruby->interleaver = (struct tk_ruby_interleaver){ vm->module, cache, &ruby->labels[JIT] };
	return ruby;
}

void tk_ruby_close(void *state)
{
	struct ruby *ruby = state;

	tk_ruby_name_cache_clear(&ruby->name_cache);
	tk_ruby_interleaver_clear(&ruby->interleaver);
	tk_vec_clear(&ruby->named.list);
	free(ruby);
}

/* Blocks that are written in C show as native frames. The other two kinds only hold a context. */
static bool is_hidden(const struct tk_vm_frame *frame)
{
	uint64_t magic = frame->flags & TK_RUBY_MAGIC_MASK;

	return magic == TK_RUBY_MAGIC_IFUNC || magic == TK_RUBY_MAGIC_DUMMY ||
	       (magic == TK_RUBY_MAGIC_TOP && !frame->pc);
}

static bool is_sound(const struct tk_vm_frame *frame)
{
	switch (frame->flags & TK_RUBY_MAGIC_MASK) {
	case TK_RUBY_MAGIC_METHOD:
	case TK_RUBY_MAGIC_BLOCK:
	case TK_RUBY_MAGIC_CLASS:
	case TK_RUBY_MAGIC_TOP:
	case TK_RUBY_MAGIC_EVAL:
	case TK_RUBY_MAGIC_RESCUE:
		return !(frame->flags & TK_RUBY_IS_C);
	case TK_RUBY_MAGIC_CFUNC:
		return frame->flags & TK_RUBY_IS_C;
	default:
		return false;
	}
}

/* The module is looked up each time: one that has left the space may have been freed. */
static void meet(struct ruby *ruby, struct tk_ruby_code *code, const struct tk_space *space)
{
	const struct tk_vm *vm = &ruby->name_cache.heap.vm;
	const struct tk_mapping *mapping =
		code->function_mem_addr ? tk_space_find(space, code->function_mem_addr) : NULL;

	code->routine.module = mapping ? mapping->module : NULL;
	if (code->handler_mem_addr && !code->routine.function)
		tk_ruby_learn_handler(&ruby->interleaver, vm->module, code->handler_mem_addr - vm->bias);
}

/* Returns the count of frames whose steps are kept. The innermost is never one of them. */
static size_t keep_steps(struct ruby *ruby, uint64_t time_ns)
{
	const struct tk_ruby_name_cache *name_cache = &ruby->name_cache;
	struct named_frames *named = &ruby->named;
	__auto_type steps = &ruby->interleaver.steps;
	size_t count = ruby->thread.frame_count;
	size_t same = 0;

	if (named->epoch != name_cache->epoch || named->generation != name_cache->aging.generation ||
	    time_ns - named->since_ns > LONGEST_REUSE_NS)
		*named = (struct named_frames){ { .at = named->list.at, .cap = named->list.cap },
			                            name_cache->epoch,
			                            name_cache->aging.generation,
			                            time_ns };
	while (same < named->list.len && same + 1 < count &&
	       !memcmp(&named->list.at[same], &ruby->frames[count - 1 - same], sizeof(*ruby->frames)))
		same++;
	while (steps->len && steps->at[steps->len - 1].depth >= same)
		steps->len--;
	return named->list.len = same;
}

static void note_named(struct ruby *ruby, size_t index)
{
	if (index && ruby->named.list.len == ruby->thread.frame_count - 1 - index)
		(void)tk_vec_push(&ruby->named.list, ruby->frames[index]);
}

static bool list_steps(struct ruby *ruby, const struct tk_vm_sample *sample)
{
	bool is_in_jit = tk_ruby_runs_jit_code(&ruby->interleaver, sample->unwinder);
	size_t count = ruby->thread.frame_count;

	for (size_t i = count - keep_steps(ruby, sample->time_ns); i--;) {
		const struct tk_vm_frame *frame = &ruby->frames[i];
		bool has_pc = i || !is_in_jit;

		/* The innermost can be half pushed. */
		if (is_hidden(frame) || (!i && !is_sound(frame))) {
			note_named(ruby, i);
			continue;
		}
		struct tk_ruby_code *code =
			is_sound(frame) ? tk_ruby_name_cache_find(&ruby->name_cache, frame, has_pc) : NULL;
		struct tk_ruby_step step = { &ruby->labels[UNKNOWN], .depth = (uint16_t)(count - 1 - i),
			                         .is_c = frame->flags & TK_RUBY_IS_C };

		step.is_entry = frame->flags & TK_RUBY_IS_FINISH && !step.is_c;
		if (code) {
			meet(ruby, code, sample->space);
			step.routine = &code->routine;
			step.line = has_pc ? tk_ruby_line_at(code, frame->pc) : 0;
			step.function_mem_addr = code->function_mem_addr;
		}
		if (!tk_vec_push(&ruby->interleaver.steps, step))
			return false;
		if (code)
			note_named(ruby, i);
	}
	return true;
}

/* A thread turns to the next fiber's frames a moment before it turns to that fiber's stack. */
static bool is_switching_fibers(const struct tk_vm_thread *thread,
                                const struct tk_unwinder *unwinder)
{
	for (size_t i = 0; i < unwinder->frames.len; i++) {
		if (tk_vm_stack_has(thread->stack_start_mem_addr, thread->stack_size,
		                    unwinder->frames.at[i].sp))
			return false;
	}
	return thread->frame_count && thread->stack_size && unwinder->frames.len;
}

bool tk_ruby_unwind(void *state, const struct tk_vm_sample *sample, struct tk_merged *merged)
{
	struct ruby *ruby = state;
	const struct tk_vm_thread *thread = &ruby->thread;
	enum tk_interleave_order how = TK_INTERLEAVE_FROM_ROOT;

	ruby->frames =
		tk_vm_take_copy(&sample->snapshot->managed, sizeof(*ruby->frames), &ruby->thread);
	ruby->guide.stack_start_mem_addr = thread->stack_start_mem_addr;
	merged->stop = tk_unwind(sample->unwinder, sample->space, sample->snapshot, &ruby->guide);
	if (merged->stop == TK_STOP_NO_USER_STACK)
		return true;
	tk_ruby_name_cache_begin(&ruby->name_cache, thread, sample->time_ns);
	merged->thread_name =
		tk_ruby_name_cache_thread_name(&ruby->name_cache, thread) ?: "[unknown thread]";
	if (!list_steps(ruby, sample))
		return false;
	if (thread->flags & TK_VM_IS_CUT)
		merged->stop = TK_STOP_TOO_DEEP;
	if (merged->stop != TK_STOP_COMPLETE)
		how = TK_INTERLEAVE_FROM_LEAF;
	if (is_switching_fibers(thread, sample->unwinder)) {
		how = TK_INTERLEAVE_LEAF_ONLY;
		merged->stop = TK_STOP_COMPLETE;
		if (!tk_vec_push(&merged->frames, (struct tk_merged_frame){ &ruby->labels[FIBER_SWITCH] }))
			return false;
	}
	if (thread->vm_mem_addr != ruby->name_cache.heap.vm.recipe.vm_mem_addr &&
	    !sample->snapshot->is_unreadable)
		merged->stop = TK_STOP_NO_RECIPE;
	if (ruby->name_cache.is_gone)
		merged->stop = TK_STOP_EXITED;
	ruby->interleaver.state = thread->flags & TK_VM_WAITS_FOR_LOCK ? &ruby->labels[GVL]
	                          : thread->flags & TK_VM_IN_GC        ? &ruby->labels[GC]
	                                                               : NULL;
	return tk_ruby_interleave(&ruby->interleaver, sample->unwinder, how, merged);
}
