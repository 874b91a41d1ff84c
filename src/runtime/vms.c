#include "runtime/vms.h"

#include "base/clock.h"
#include "process/mapped.h"
#include "process/permissions.h"

#define PATIENCE_NS (4 * TK_MS)
/* At first most of its code is new to us, and a booting program collects garbage often. */
#define EARLY_PATIENCE_NS (1 * TK_MS)
#define YOUTH_NS (3 * TK_SECOND)
/* A program can have a runtime's library, and start it much later or never. */
#define QUICK_START_NS (200 * TK_MS)
#define LONGEST_PROBE_INTERVAL_NS TK_SECOND
/* One that is half set up does not fit, and on a slow machine that can last for seconds. */
#define LONGEST_MISFIT_NS (10 * TK_SECOND)
#define SHORTEST_MISFIT_TO_TELL_NS (500 * TK_MS)
#define SWEEP_INTERVAL_NS (500 * TK_MS)

#define FOR_EACH_OF(process_vm, first) \
	for (struct tk_process_vm * (process_vm) = (first); process_vm; \
	     (process_vm) = (process_vm)->next)
#define FOR_EACH(process_vm, vms) \
	for (size_t slot_ = 0; slot_ < (vms)->by_pid.cap; slot_++) \
		FOR_EACH_OF (process_vm, tk_map_pointer((vms)->by_pid.slots[slot_].value))

/* NULL withdraws the process's recipe. */
static void set_recipe(struct tk_vms *vms, pid_t pid, const struct tk_vm *vm)
{
	if (vm ? !vm->recipe.vm_mem_addr : !vms->has_set_recipes)
		return;
	vms->has_set_recipes = true;
	(void)tk_vec_push(&vms->changes, vm ? (struct tk_recipe_change){ pid, vm->runtime, vm->recipe }
	                                    : (struct tk_recipe_change){ pid });
}

/* Returns the next. */
static struct tk_process_vm *free_process_vm(struct tk_process_vm *process_vm)
{
	struct tk_process_vm *next = process_vm->next;

	if (process_vm->wait_state && process_vm->vm.runtime->end_waits)
		process_vm->vm.runtime->end_waits(process_vm->wait_state);
	tk_module_release(process_vm->vm.module);
	tk_vec_clear(&process_vm->threads);
	free(process_vm->misfit);
	free(process_vm);
	return next;
}

void tk_vms_clear(struct tk_vms *vms)
{
	for (size_t i = 0; i < vms->by_pid.cap; i++) {
		for (struct tk_process_vm *at = tk_map_pointer(vms->by_pid.slots[i].value); at;)
			at = free_process_vm(at);
	}
	tk_map_clear(&vms->by_pid);
	tk_map_clear(&vms->cache);
	free(vms->copy_space);
	tk_vec_clear(&vms->changes);
	tk_events_clear(&vms->warnings);
	*vms = (struct tk_vms){ 0 };
}

static struct tk_process_vm *first_of(const struct tk_vms *vms, pid_t pid)
{
	return tk_map_get_pointer(&vms->by_pid, (uint64_t)pid);
}

struct tk_process_vm *tk_vms_find(const struct tk_vms *vms, pid_t pid)
{
	FOR_EACH_OF (process_vm, first_of(vms, pid)) {
		if (process_vm->vm.recipe.vm_mem_addr && process_vm->vm.runtime->has_recipes)
			return process_vm;
	}
	return NULL;
}

/* A sampler follows one recipe in each process, and one for frames comes first. NULL for none. */
static const struct tk_vm *vm_to_follow(const struct tk_vms *vms, pid_t pid)
{
	FOR_EACH_OF (process_vm, tk_vms_find(vms, pid) ?: first_of(vms, pid)) {
		if (process_vm->vm.recipe.vm_mem_addr)
			return &process_vm->vm;
	}
	return NULL;
}

const struct tk_vm *tk_vms_find_for_stacks(struct tk_vms *vms, pid_t pid)
{
	FOR_EACH_OF (process_vm, first_of(vms, pid)) {
		if (process_vm->vm.runtime->copy_stacks && tk_vms_is_ready(vms, process_vm))
			return &process_vm->vm;
	}
	return NULL;
}

bool tk_vms_missed_stacks(const struct tk_vms *vms, pid_t pid, uint64_t time_ns)
{
	FOR_EACH_OF (process_vm, first_of(vms, pid)) {
		if (process_vm->vm.runtime->always_switches_stacks && time_ns < process_vm->since_ns)
			return true;
	}
	return false;
}

struct tk_process_vm *tk_vms_find_runtime(const struct tk_vms *vms, pid_t pid,
                                          const struct tk_runtime *runtime)
{
	FOR_EACH_OF (process_vm, first_of(vms, pid)) {
		if (process_vm->vm.runtime == runtime)
			return process_vm;
	}
	return NULL;
}

static void refuse(struct tk_vms *vms, struct tk_process_vm *process_vm, struct tk_error *why)
{
	process_vm->vm.presence = TK_RUNTIME_REFUSED;
	/* Its frames are there without it. */
	if (process_vm->vm.runtime->is_linked_in) {
		process_vm->misfit = process_vm->misfit ?: strdup(why->message);
		return;
	}
	tk_error_wrap(why, "no %s frames for %s", process_vm->vm.runtime->name,
	              process_vm->vm.module->path);
	tk_events_add(&vms->warnings, tk_event_new_warning(why->message));
}

/* For one that will be probed no more. */
static void give_up_on(struct tk_vms *vms, struct tk_process_vm *process_vm)
{
	struct tk_error why;

	if (process_vm->vm.presence != TK_RUNTIME_STARTING || !process_vm->misfit)
		return;
	tk_error_set(&why, 0, "%s", process_vm->misfit);
	refuse(vms, process_vm, &why);
}

void tk_vms_finish(struct tk_vms *vms)
{
	FOR_EACH (process_vm, vms)
		give_up_on(vms, process_vm);
}

/* Forgets that runtime of the process, or all for NULL. */
static void forget(struct tk_vms *vms, pid_t pid, const struct tk_runtime *runtime)
{
	struct tk_process_vm *first = first_of(vms, pid);

	if (!first)
		return;
	for (struct tk_process_vm **link = &first; *link;) {
		if (runtime && (*link)->vm.runtime != runtime) {
			link = &(*link)->next;
			continue;
		}
		give_up_on(vms, *link);
		if ((*link)->vm.runtime->has_recipes || (*link)->vm.recipe.vm_mem_addr)
			set_recipe(vms, pid, NULL);
		*link = free_process_vm(*link);
	}
	if (first)
		tk_map_put_pointer(&vms->by_pid, (uint64_t)pid, first);
	else
		tk_map_remove(&vms->by_pid, (uint64_t)pid);
}

static bool is_awaited(const struct tk_vm *vm)
{
	return vm->presence == TK_RUNTIME_STARTING &&
	       (!vm->runtime->is_linked_in || vm->runtime->always_switches_stacks);
}

static void add_process_vm(struct tk_vms *vms, pid_t pid, const struct tk_vm *vm)
{
	struct tk_process_vm *process_vm = malloc(sizeof(*process_vm));

	forget(vms, pid, vm->runtime);
	struct tk_process_vm *others = first_of(vms, pid);
	if (!process_vm || !tk_map_put_pointer(&vms->by_pid, (uint64_t)pid, process_vm)) {
		free(process_vm);
		return;
	}
	*process_vm = (struct tk_process_vm){ *vm, tk_remote_of(pid), tk_now_ns(), .next = others };
	tk_module_hold(vm->module);
	vms->starting_count += is_awaited(vm);
}

static void read_epoch(struct tk_process_vm *process_vm)
{
	struct tk_vm *vm = &process_vm->vm;
	uint32_t epoch;

	if (!vm->epoch_mem_addr ||
	    !tk_remote_read(&process_vm->remote, vm->epoch_mem_addr, &epoch, sizeof(epoch)) ||
	    epoch == vm->epoch)
		return;
	vm->epoch = epoch;
	vm->epoch_since_ns = tk_now_ns();
}

void tk_vms_read_epochs(struct tk_vms *vms)
{
	FOR_EACH (process_vm, vms)
		read_epoch(process_vm);
}

const struct tk_runtime *tk_vms_runtime_with_recipes(const struct tk_vms *vms)
{
	FOR_EACH (process_vm, vms) {
		if (process_vm->vm.runtime->has_recipes)
			return process_vm->vm.runtime;
	}
	return NULL;
}

static void probe(struct tk_vms *vms, struct tk_process_vm *process_vm)
{
	struct tk_vm *vm = &process_vm->vm;
	pid_t pid = process_vm->remote.pid;
	struct tk_error why = { 0 };

	if (vm->runtime->has_recipes && vms->is_on_trial)
		return;
	if (vm->runtime->has_recipes && vms->blind_sampler &&
	    !(vms->seen_anyway && tk_map_get(vms->seen_anyway, (uint64_t)pid))) {
		tk_error_set(&why, 0, "the %s sampler cannot copy them", vms->blind_sampler);
		tk_error_advise(&why, "Use --sampler ptrace, or run takibi with sudo.");
		refuse(vms, process_vm, &why);
		return;
	}
	if (!process_vm->probed_ns && !tk_may_trace(tk_proc_live_thread(pid), false, &why) &&
	    why.code != ESRCH) {
		refuse(vms, process_vm, &why);
		return;
	}
	why = (struct tk_error){ 0 };
	vm->runtime->probe(vm, &process_vm->remote, &vms->cache, &why);
	if (vm->presence == TK_RUNTIME_READY && vm->recipe.vm_mem_addr)
		set_recipe(vms, pid, vm_to_follow(vms, pid));
	read_epoch(process_vm);
	process_vm->probed_ns = tk_now_ns();
	if (*why.message && !process_vm->misfit_ns)
		process_vm->misfit_ns = process_vm->probed_ns;
	/* Earlier it may be half set up, and later half gone. */
	if (*why.message && !process_vm->misfit &&
	    process_vm->probed_ns - process_vm->misfit_ns > SHORTEST_MISFIT_TO_TELL_NS)
		process_vm->misfit = strdup(why.message);
	if (vm->presence == TK_RUNTIME_REFUSED ||
	    (*why.message && process_vm->probed_ns - process_vm->misfit_ns > LONGEST_MISFIT_NS))
		refuse(vms, process_vm, &why);
}

static bool is_due(const struct tk_process_vm *process_vm, uint64_t now_ns)
{
	uint64_t age_ns = now_ns - process_vm->since_ns;

	return age_ns < QUICK_START_NS ||
	       now_ns - process_vm->probed_ns > TK_MIN(age_ns / 16, LONGEST_PROBE_INTERVAL_NS);
}

bool tk_vms_is_ready(struct tk_vms *vms, struct tk_process_vm *process_vm)
{
	if (process_vm->vm.presence == TK_RUNTIME_STARTING && is_due(process_vm, tk_now_ns()))
		probe(vms, process_vm);
	return process_vm->vm.presence == TK_RUNTIME_READY;
}

/* Whether other threads carry a process on, whose first has had time to finish exiting. */
static bool outlives_first_thread(pid_t pid)
{
	struct tk_proc_status status;

	return tk_proc_status(pid, &status) && status.state == 'Z' && status.threads > 1;
}

/* No event says which thread is a process's last. */
static void forget_the_ended(struct tk_vms *vms)
{
	tk_auto(tk_vec_clear) tk_pids ended = { 0 };
	uint64_t now_ns = tk_now_ns();

	if (now_ns < vms->next_sweep_ns)
		return;
	vms->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
	for (size_t i = 0; i < vms->by_pid.cap; i++) {
		const struct tk_process_vm *process_vm = tk_map_pointer(vms->by_pid.slots[i].value);

		if (process_vm && (process_vm->first_exit_ns || process_vm->remote.other_tid) &&
		    now_ns - process_vm->first_exit_ns > SWEEP_INTERVAL_NS &&
		    !outlives_first_thread(process_vm->remote.pid))
			(void)tk_vec_push(&ended, process_vm->remote.pid);
	}
	for (size_t i = 0; i < ended.len; i++)
		forget(vms, ended.at[i], NULL);
}

void tk_vms_probe(struct tk_vms *vms)
{
	size_t count = 0;

	forget_the_ended(vms);
	if (!vms->starting_count)
		return;
	FOR_EACH (process_vm, vms) {
		if (is_awaited(&process_vm->vm) && is_due(process_vm, tk_now_ns()))
			probe(vms, process_vm);
		count += is_awaited(&process_vm->vm);
	}
	vms->starting_count = count;
}

uint64_t tk_vms_patience_ns(const struct tk_vms *vms, bool meets_new_code)
{
	uint64_t patience_ns = UINT64_MAX;
	uint64_t now_ns = tk_now_ns();

	FOR_EACH (process_vm, vms) {
		if (process_vm->vm.presence == TK_RUNTIME_REFUSED ||
		    (process_vm->vm.runtime->is_linked_in && !process_vm->vm.has_labels))
			continue;
		bool is_ready = process_vm->vm.presence == TK_RUNTIME_READY;
		uint64_t youth_ns = process_vm->vm.runtime->has_recipes && meets_new_code ? YOUTH_NS : 0;
		if (now_ns - process_vm->since_ns < (is_ready ? youth_ns : QUICK_START_NS))
			return EARLY_PATIENCE_NS;
		patience_ns = is_ready ? PATIENCE_NS : patience_ns;
	}
	return patience_ns;
}

/* The runtime that the module is, or NULL. */
static const struct tk_runtime *runtime_in(struct tk_module *module)
{
	tk_runtime_recognise(module);
	return module->origin == TK_ORIGIN_EXTENSION ? NULL : module->runtime;
}

static bool is_program(const struct tk_module *module)
{
	return tk_elf_section(module->elf, ".interp");
}

static void observe_map(struct tk_vms *vms, const struct tk_event *event)
{
	struct tk_module *module = event->map.module;
	struct tk_vm vm = { module ? runtime_in(module) : NULL, module };

	if (!vm.runtime || !tk_elf_bias(module->elf, event->map.region.start_mem_addr,
	                                tk_region_file_off(&event->map.region, module->elf), &vm.bias))
		return;
	FOR_EACH_OF (known, first_of(vms, event->pid)) {
		if (known->vm.module == module && known->vm.bias == vm.bias)
			return;
		/* A program that has a runtime linked in can load its library too, which then lies idle. */
		if (known->vm.runtime == vm.runtime && known->vm.module != module &&
		    is_program(known->vm.module))
			return;
	}
	add_process_vm(vms, event->pid, &vm);
}

static void observe_fork(struct tk_vms *vms, const struct tk_event *event)
{
	forget(vms, event->pid, NULL);
	FOR_EACH_OF (parent, first_of(vms, event->parent.pid))
		add_process_vm(vms, event->pid, &parent->vm);
	/* The kernel may have passed on a recipe that was withdrawn from the parent a moment later. */
	set_recipe(vms, event->pid, vm_to_follow(vms, event->pid));
}

/* A program that embeds a runtime can run it on other threads, and let its first one exit. */
static void observe_first_exit(struct tk_vms *vms, pid_t pid)
{
	struct tk_proc_status status;

	if (!first_of(vms, pid) || !tk_proc_status(pid, &status) || status.threads <= 1)
		forget(vms, pid, NULL);
	FOR_EACH_OF (process_vm, first_of(vms, pid))
		process_vm->first_exit_ns = tk_now_ns();
}

/* Of several runtimes, one with a recipe gets the threads that it knows, and another gets the rest.
 * One that is linked in has only labels to add, and comes last. */
static bool is_preferred(const struct tk_vm *vm, const struct tk_runtime *other, uint64_t copied_by)
{
	return !other || other->is_linked_in ||
	       (!vm->runtime->is_linked_in && vm->recipe.vm_mem_addr == copied_by);
}

static void observe_sample(struct tk_vms *vms, struct tk_event *event)
{
	const struct tk_span *managed = &event->sample.snapshot.managed;
	const struct tk_vm_thread *thread = managed->len ? (const void *)managed->bytes : NULL;
	uint64_t copied_by = thread && thread->mem_addr ? thread->vm_mem_addr : 0;

	FOR_EACH_OF (process_vm, first_of(vms, event->pid)) {
		const struct tk_vm *vm = &process_vm->vm;

		if (vm->presence == TK_RUNTIME_STARTING && process_vm->probed_ns < event->time_ns &&
		    is_due(process_vm, tk_now_ns()))
			probe(vms, process_vm);
		/* Before its runtime had run any code, a sample had no such frames to miss. */
		if (vm->presence == TK_RUNTIME_READY &&
		    (vm->had_run || event->time_ns > process_vm->probed_ns) &&
		    is_preferred(vm, event->sample.vm.runtime, copied_by))
			event->sample.vm = *vm;
	}
	/* Of a wait that is over, a runtime can still know the futex. */
	if (event->sample.wait.has_ended && event->sample.wait.futex_mem_addr)
		tk_vms_explain_wait(vms, event->pid, (struct tk_waiter){ 0 }, &event->sample.wait,
		                    &(struct tk_holder){ 0 });
}

void tk_vms_observe(struct tk_vms *vms, struct tk_event *event)
{
	if (tk_sample_has_snapshot(event))
		observe_sample(vms, event);
	else if (event->type == TK_EVENT_MAP)
		observe_map(vms, event);
	else if (event->type == TK_EVENT_FORK && event->pid != event->parent.pid)
		observe_fork(vms, event);
	else if (event->type == TK_EVENT_EXIT && event->tid == event->pid)
		observe_first_exit(vms, event->pid);
	else if (event->type == TK_EVENT_EXEC)
		forget(vms, event->pid, NULL);
}

bool tk_vms_explain_wait(const struct tk_vms *vms, pid_t pid, struct tk_waiter waiter,
                         struct tk_wait *wait, struct tk_holder *holder)
{
	FOR_EACH_OF (process_vm, first_of(vms, pid)) {
		const struct tk_vm *vm = &process_vm->vm;

		if (vm->presence == TK_RUNTIME_READY && vm->runtime->explain_wait &&
		    vm->runtime->explain_wait(&process_vm->wait_state, vm, &process_vm->remote, waiter,
		                              wait, holder))
			return true;
	}
	return false;
}
