/* The part of the stacker that makes a stack of a snapshot. */
#include "record/stacks/stacker.h"

/* Builds a stack from its root. Most of it is usually the thread's previous stack. */
struct path {
	struct tk_profile *profile;
	struct tk_task *task;
	size_t depth;
	uint32_t stack;
};

static void descend(struct path *path, uint32_t location)
{
	struct tk_task *task = path->task;

	if (path->depth < task->last_stack.len &&
	    task->last_stack.at[path->depth].location == location) {
		path->stack = task->last_stack.at[path->depth++].stack;
		return;
	}
	path->stack =
		tk_profile_intern(path->profile, stacks, .caller = path->stack, .location = location);
	task->last_stack.len = path->depth;
	if (tk_vec_push(&task->last_stack, (struct tk_path_step){ location, path->stack }))
		path->depth++;
	else
		path->profile->failed = true;
}

static void descend_kernel(struct tk_stacker *stacker, struct path *path,
                           const struct tk_addresses *kernel)
{
	uint64_t base = stacker->live->kernel_base_mem_addr;

	if (!base) {
		descend(path, tk_profile_label_location(path->profile, "[kernel]", TK_KIND_KERNEL,
		                                        TK_FUNCTION_UNNAMED));
		return;
	}
	/* All but the first are return addresses. */
	for (size_t i = kernel->len; i--;)
		descend(path, tk_locate_kernel(&stacker->locator, kernel->at[i] - base - (i > 0)));
}

/* Its lines read "[<0>] NAME+0xOFFSET/0xSIZE", innermost first. */
static void descend_kernel_text(struct tk_stacker *stacker, struct path *path, const char *text)
{
	for (size_t len = strlen(text); len;) {
		const char *before = memrchr(text, '\n', len - 1);
		const char *line = before ? before + 1 : text;
		const char *start = line + strcspn(line, " \n");
		char name[128];

		start += *start == ' ';
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(start, "+\n"), start);
		if (*name && strncmp(name, "0x", 2) != 0)
			descend(path, tk_locate_kernel_function(&stacker->locator, name));
		len = (size_t)(line - text);
	}
}

static uint32_t locate_native(struct tk_stacker *stacker, struct tk_process *process,
                              const struct tk_merged_frame *frame, uint64_t time_ns)
{
	const struct tk_module *module = stacker->unwinder.sites.list.at[frame->site].module;

	/* .NET maps compiled code from files that are not ELF, and names it in its perf map. */
	if (frame->mem_addr && process->jit &&
	    (frame->site == TK_SITE_ANONYMOUS ||
	     (module && !module->elf && tk_jit_has_name(process->jit, frame->mem_addr, time_ns))))
		return tk_jit_locate(process->jit, frame->mem_addr, time_ns);
	return tk_locate_site(&stacker->locator, &stacker->unwinder.sites, frame->site);
}

/* For the innermost frame. If that runs generated code, its location gets the address. */
static uint32_t locate_running(struct tk_stacker *stacker, const struct tk_process *process,
                               const struct tk_event *event, uint32_t frame)
{
	struct tk_generated_code code = stacker->merged.running;
	struct tk_profile *profile = stacker->live->profile;
	uint64_t pc = event->sample.snapshot.regs.pc;

	if (!stacker->keeps_code || pc - code.mem_addr >= code.size || event->sample.allocation.objects)
		return tk_locate_frame(&stacker->locator, frame);
	code.key ^= (uint64_t)process->pid << 1;
	tk_code_copies_count(&stacker->code_copies, profile, process->pid, &code, stacker->live->ticks);
	return tk_profile_intern(profile, locations, .elf_addr = pc, .frame = frame,
	                         .code_key = code.key);
}

uint32_t tk_stacker_add_stack(struct tk_stacker *stacker, struct tk_task *task,
                              const struct tk_event *event, uint32_t root)
{
	const struct tk_snapshot *snapshot = &event->sample.snapshot;
	const struct tk_runtime *runtime = event->sample.vm.runtime;
	const struct tk_merged *merged = &stacker->merged;
	struct tk_locator *locator = &stacker->locator;
	struct path path = { stacker->live->profile, .task = task };

	if (root)
		descend(&path, root);
	if (merged->stop != TK_STOP_COMPLETE)
		descend(&path, tk_locate_stop(locator, merged->stop));
	for (size_t i = 0, outer = 0; i < merged->frames.len; i++) {
		const struct tk_merged_frame *frame = &merged->frames.at[i];

		if (!frame->routine) {
			descend(&path, locate_native(stacker, task->process, frame, event->time_ns));
			continue;
		}
		outer = tk_locator_frame(locator, runtime, frame, frame->is_inlined ? (uint32_t)outer : 0);
		if (i + 1 == merged->frames.len)
			descend(&path, locate_running(stacker, task->process, event, (uint32_t)outer));
		else if (!frame[1].is_inlined)
			descend(&path, tk_locate_frame(locator, (uint32_t)outer));
	}
	if (stacker->keeps_code && task->process->jit && merged->frames.len &&
	    merged->frames.at[merged->frames.len - 1].site == TK_SITE_ANONYMOUS) {
		struct tk_generated_code code =
			tk_jit_code_at(task->process->jit, snapshot->regs.pc, event->time_ns);

		if (code.size)
			tk_code_copies_count(&stacker->code_copies, path.profile, task->process->pid, &code,
			                     stacker->live->ticks);
	}
	if (snapshot->kernel.len)
		descend_kernel(stacker, &path, &snapshot->kernel);
	if (event->sample.kernel_text)
		descend_kernel_text(stacker, &path, event->sample.kernel_text);
	return path.stack;
}

static const struct tk_module *module_of(const struct tk_stacker *stacker,
                                         const struct tk_merged_frame *frame)
{
	return frame->routine ? NULL : stacker->unwinder.sites.list.at[frame->site].module;
}

/* A hook can be called from inside another, with an allocator's frames in between. */
static void trim_hooks(struct tk_stacker *stacker)
{
	enum {
		DEEPEST = 16
	};
	__auto_type frames = &stacker->merged.frames;
	const struct tk_module *hooks =
		stacker->unwinder.frames.len
			? stacker->unwinder.sites.list.at[stacker->unwinder.frames.at[0].site].module
			: NULL;

	for (size_t i = frames->len - TK_MIN(frames->len, DEEPEST); hooks && i < frames->len; i++) {
		if (module_of(stacker, &frames->at[i]) == hooks)
			frames->len = i;
	}
}

/* Those of the VM, if a managed frame or an extension called them. */
static void trim_vm(struct tk_stacker *stacker, const struct tk_module *vm)
{
	__auto_type frames = &stacker->merged.frames;
	size_t len = frames->len;
	bool has_managed = false;

	for (size_t i = 0; i < len; i++)
		has_managed |= frames->at[i].routine && tk_kind_is_managed(frames->at[i].routine->kind);
	while (has_managed &&
	       (frames->at[len - 1].routine ? frames->at[len - 1].routine->kind == TK_KIND_JIT
	                                    : module_of(stacker, &frames->at[len - 1]) == vm))
		len--;
	frames->len = len;
}

void tk_stacker_trim_allocator(struct tk_stacker *stacker, const struct tk_event *event)
{
	uint32_t flags = event->sample.allocation.flags;

	if (flags & TK_ALLOCATION_IS_IN_HOOK)
		trim_hooks(stacker);
	if (flags & (TK_ALLOCATION_IS_COLLECTED | TK_ALLOCATION_IS_OF_VM) && event->sample.vm.runtime)
		trim_vm(stacker, event->sample.vm.module);
}

/* The kernel's copy stops at a page that is not mapped yet, as under a large buffer that is not all
 * used. Reading the page from here maps it, to zeros that take no memory. False if there is none.
 */
static bool map_untouched_pages(pid_t tid, const struct tk_snapshot *snapshot)
{
	enum {
		REACH = 64 * TK_KIB
	};
	uint64_t sp = snapshot->regs.at[tk_arch_host()->sp_reg];
	uint64_t start = sp + (snapshot->stack.count ? snapshot->stack.spans->len : 0);
	uint64_t at = start;
	uint8_t byte;

	while (!snapshot->stack_is_cut && at < sp + REACH && tk_read_memory(tid, at, &byte, 1))
		at = (at | ((uint64_t)getpagesize() - 1)) + 1;
	return at > start;
}

/* More than one in a hundred are too many, apart from a few at the start. */
void tk_stacker_review_copy(struct tk_stacker *stacker, struct tk_process *process,
                            const struct tk_event *event)
{
	enum {
		MENDED_AT_START = 20
	};
	struct tk_copy_counts *counts = &process->copies;
	enum tk_stop stop = stacker->merged.stop;

	counts->all++;
	if (stop != TK_STOP_NOT_COPIED && stop != TK_STOP_TOO_DEEP)
		return;
	if (map_untouched_pages(event->tid, &event->sample.snapshot))
		counts->mended++;
	else
		counts->cut++;
	uint64_t cut = counts->cut + counts->mended - TK_MIN(counts->mended, MENDED_AT_START);
	if (counts->is_reported || cut * 100 <= counts->all + 100)
		return;
	counts->is_reported = true;
	tk_queue_report_cut(stacker->queue, process->pid);
}

/* NULL if the sample has no runtime, or memory runs out. */
static void *runtime_state(struct tk_stacker *stacker, struct tk_process *process,
                           const struct tk_vm *vm)
{
	struct tk_remote remote = tk_remote_of(process->pid);
	size_t i = 0;

	if (!vm->runtime || !vm->runtime->unwind)
		return NULL;
	while (i < process->runtimes.len && process->runtimes.at[i].vm.runtime != vm->runtime)
		i++;
	if (i == process->runtimes.len && !tk_vec_resize(&process->runtimes, i + 1))
		return NULL;
	struct tk_runtime_state *known = &process->runtimes.at[i];
	if (known->state &&
	    (known->vm.recipe.vm_mem_addr != vm->recipe.vm_mem_addr || known->vm.module != vm->module))
		vm->runtime->close(tk_move(known->state));
	if (!known->state)
		*known = (struct tk_runtime_state){ *vm, vm->runtime->open(vm, &remote, &stacker->cache) };
	return known->state;
}

/* For generated code that is no known runtime's. */
struct jit_guide {
	struct tk_guide base;
	struct tk_stacker *stacker;
	struct tk_process *process;
	uint64_t time_ns;
};

struct tk_jit *tk_stacker_jit_of(struct tk_stacker *stacker, struct tk_process *process)
{
	if (!process->jit && stacker->jit_files.open)
		process->jit = tk_jit_new_recorded(stacker->live, process->pid, &process->ancestry,
		                                   stacker->jit_files);
	else if (!process->jit)
		process->jit = tk_jit_new(stacker->live, process->pid, &process->ancestry);
	return process->jit;
}

static enum tk_stop leave_generated_code(struct tk_guide *base, struct tk_walk *walk,
                                         const struct tk_cursor *frame, struct tk_cursor *caller)
{
	const struct jit_guide *guide = (const struct jit_guide *)base;
	struct tk_jit *jit = tk_stacker_jit_of(guide->stacker, guide->process);

	return jit && tk_jit_leave(jit, walk, frame, caller, guide->time_ns) ? TK_STOP_NONE
	                                                                     : TK_STOP_UNKNOWN_CODE;
}

static struct tk_generated *generated_at(struct tk_guide *base, uint64_t mem_addr)
{
	const struct jit_guide *guide = (const struct jit_guide *)base;
	struct tk_jit *jit = tk_stacker_jit_of(guide->stacker, guide->process);

	return jit ? tk_jit_generated(jit, mem_addr, guide->time_ns) : NULL;
}

bool tk_stacker_unwind(struct tk_stacker *stacker, struct tk_process *process,
                       const struct tk_event *event)
{
	struct jit_guide guide = { { .leave_generated_code = leave_generated_code,
		                         .generated_at = generated_at },
		                       stacker,
		                       process,
		                       event->time_ns };
	struct tk_vm_sample sample = {
		&stacker->unwinder, &process->space,   &event->sample.snapshot,   event->time_ns,
		event->tid,         &event->sample.vm, event->sample.wait.reason, &guide.base
	};
	const struct tk_runtime *runtime = event->sample.vm.runtime;
	void *state = runtime_state(stacker, process, &event->sample.vm);
	struct tk_merged *merged = &stacker->merged;
	/* The id of a process that is long gone may be another's. */
	struct tk_remote remote = tk_remote_of(stacker->jit_files.open ? 0 : process->pid);

	tk_space_uncover(&process->space, &remote);
	merged->frames.len = 0;
	merged->thread_name = "";
	merged->warning = NULL;
	merged->running = (struct tk_generated_code){ 0 };
	stacker->own_labels.len = 0;
	if (runtime && runtime->add_labels)
		runtime->add_labels(&sample, process->pid, &stacker->own_labels);
	if (*event->sample.waker_name) {
		merged->stop = TK_STOP_COMPLETE;
		return true;
	}
	if (runtime && state)
		return runtime->unwind(state, &sample, merged);
	merged->stop = tk_unwind(sample.unwinder, sample.space, sample.snapshot, &guide.base);
	for (size_t i = stacker->unwinder.frames.len; i--;) {
		const struct tk_unwound *frame = &stacker->unwinder.frames.at[i];

		if (sample.snapshot->is_chain_only &&
		    stacker->unwinder.sites.list.at[frame->site].method == TK_METHOD_FRAME_POINTER)
			tk_stacker_jit_of(stacker, process);
		/* All but the first are return addresses. */
		if (!tk_vec_push(&merged->frames,
		                 (struct tk_merged_frame){ .site = frame->site,
		                                           .mem_addr = frame->mem_addr - (i > 0) }))
			return false;
	}
	return true;
}
