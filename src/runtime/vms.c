#include "runtime/vms.h"

#include "base/clock.h"
#include "process/permissions.h"
#include "source/arch/registers.h"
#include "source/sampler.h"

#define PATIENCE_NS (4 * TK_MS)
/* At first most of its code is new to us, and a booting program collects garbage often. */
#define EARLY_PATIENCE_NS (1 * TK_MS)
#define NAMING_NS (20 * TK_MS)
#define YOUTH_NS (3 * TK_SECOND)
/* A program can have a runtime's library, and start it much later or never. */
#define QUICK_START_NS (200 * TK_MS)
#define LONGEST_PROBE_INTERVAL_NS TK_SECOND
/* One that is half set up does not fit, and on a slow machine that can last for seconds. */
#define LONGEST_MISFIT_NS (10 * TK_SECOND)
#define SHORTEST_MISFIT_TO_TELL_NS (500 * TK_MS)
#define SWEEP_INTERVAL_NS (500 * TK_MS)

static void set_recipe(struct tk_residents *residents, pid_t pid, const struct tk_recipe *recipe)
{
	const struct tk_sampler_ops *ops = residents->sampler->ops;

	if (!ops->set_recipe || !(recipe ? recipe->vm_mem_addr : residents->has_set_recipes))
		return;
	residents->has_set_recipes = true;
	ops->set_recipe(residents->sampler, pid, recipe);
}

static void free_host(struct tk_host *host)
{
	if (!host)
		return;
	tk_module_release(host->resident.module);
	tk_vec_clear(&host->threads);
	free(host->misfit);
	free(host);
}

void tk_residents_clear(struct tk_residents *residents)
{
	for (size_t i = 0; i < residents->hosts.cap; i++)
		free_host(tk_map_pointer(residents->hosts.slots[i].value));
	tk_map_clear(&residents->hosts);
	tk_map_clear(&residents->lore);
	free(tk_move(residents->follower));
	tk_events_clear(&residents->warnings);
}

static struct tk_host *host_of(const struct tk_residents *residents, pid_t pid)
{
	return tk_map_get_pointer(&residents->hosts, (uint64_t)pid);
}

struct tk_host *tk_residents_find(const struct tk_residents *residents, pid_t pid)
{
	struct tk_host *host = residents ? host_of(residents, pid) : NULL;

	return host && host->resident.recipe.vm_mem_addr ? host : NULL;
}

static void refuse(struct tk_residents *residents, struct tk_host *host, struct tk_error *why)
{
	host->resident.presence = TK_RUNTIME_REFUSED;
	tk_error_wrap(why, "no %s frames for %s", host->resident.runtime->name,
	              host->resident.module->path);
	tk_events_add(&residents->warnings, tk_event_new_warning(why->message));
}

/* For one that will be probed no more. */
static void give_up_on(struct tk_residents *residents, struct tk_host *host)
{
	struct tk_error why;

	if (host->resident.presence != TK_RUNTIME_STARTING || !host->misfit)
		return;
	tk_error_set(&why, 0, "%s", host->misfit);
	refuse(residents, host, &why);
}

void tk_residents_finish(struct tk_residents *residents)
{
	for (size_t i = 0; i < residents->hosts.cap; i++) {
		if (residents->hosts.slots[i].value)
			give_up_on(residents, tk_map_pointer(residents->hosts.slots[i].value));
	}
}

static void forget(struct tk_residents *residents, pid_t pid)
{
	struct tk_host *host = host_of(residents, pid);

	if (!host)
		return;
	give_up_on(residents, host);
	set_recipe(residents, pid, NULL);
	free_host(host);
	tk_map_remove(&residents->hosts, (uint64_t)pid);
}

static struct tk_host *add_host(struct tk_residents *residents, pid_t pid,
                                const struct tk_resident *resident)
{
	struct tk_host *host = calloc(1, sizeof(*host));

	forget(residents, pid);
	if (!host || !tk_map_put_pointer(&residents->hosts, (uint64_t)pid, host)) {
		free(host);
		return NULL;
	}
	*host = (struct tk_host){ *resident, tk_remote_of(pid), tk_now_ns() };
	tk_module_hold(resident->module);
	residents->starting_count += resident->presence == TK_RUNTIME_STARTING;
	return host;
}

static void read_epoch(struct tk_host *host)
{
	struct tk_resident *resident = &host->resident;
	uint32_t epoch;

	if (!resident->epoch_mem_addr ||
	    !tk_remote_read(&host->remote, resident->epoch_mem_addr, &epoch, sizeof(epoch)) ||
	    epoch == resident->epoch)
		return;
	resident->epoch = epoch;
	resident->epoch_since_ns = tk_now_ns();
}

void tk_residents_read_epochs(struct tk_residents *residents)
{
	for (size_t i = 0; i < residents->hosts.cap; i++) {
		if (residents->hosts.slots[i].value)
			read_epoch(tk_map_pointer(residents->hosts.slots[i].value));
	}
}

bool tk_residents_need_recipes(const struct tk_residents *residents)
{
	for (size_t i = 0; i < residents->hosts.cap; i++) {
		const struct tk_host *host = tk_map_pointer(residents->hosts.slots[i].value);

		if (host && host->resident.runtime->has_recipes)
			return true;
	}
	return false;
}

static void probe(struct tk_residents *residents, struct tk_host *host)
{
	struct tk_resident *resident = &host->resident;
	const struct tk_sampler_ops *ops = residents->sampler->ops;
	pid_t pid = host->remote.pid;
	struct tk_error why = { 0 };

	if (resident->runtime->has_recipes && residents->is_on_trial)
		return;
	if (resident->runtime->has_recipes && !ops->follows_recipes) {
		tk_error_set(&why, 0, "the %s sampler cannot copy them", ops->name);
		tk_error_advise(&why, "Use --sampler ptrace, or run takibi with sudo.");
		refuse(residents, host, &why);
		return;
	}
	if (!host->probed_ns && !tk_may_trace(tk_proc_live_thread(pid), false, &why) &&
	    why.code != ESRCH) {
		refuse(residents, host, &why);
		return;
	}
	why = (struct tk_error){ 0 };
	resident->runtime->probe(resident, &host->remote, &residents->lore, &why);
	if (resident->presence == TK_RUNTIME_READY)
		set_recipe(residents, pid, &resident->recipe);
	read_epoch(host);
	host->probed_ns = tk_now_ns();
	if (*why.message && !host->misfit_ns)
		host->misfit_ns = host->probed_ns;
	/* Earlier it may be half set up, and later half gone. */
	if (*why.message && !host->misfit &&
	    host->probed_ns - host->misfit_ns > SHORTEST_MISFIT_TO_TELL_NS)
		host->misfit = strdup(why.message);
	if (resident->presence == TK_RUNTIME_REFUSED ||
	    (*why.message && host->probed_ns - host->misfit_ns > LONGEST_MISFIT_NS))
		refuse(residents, host, &why);
}

static bool is_due(const struct tk_host *host, uint64_t now_ns)
{
	uint64_t age_ns = now_ns - host->since_ns;

	return age_ns < QUICK_START_NS ||
	       now_ns - host->probed_ns > TK_MIN(age_ns / 16, LONGEST_PROBE_INTERVAL_NS);
}

/* Whether other threads carry a process on, whose first has had time to finish exiting. */
static bool outlives_first_thread(pid_t pid)
{
	struct tk_proc_status status;

	return tk_proc_status(pid, &status) && status.state == 'Z' && status.threads > 1;
}

/* No event says which thread is a process's last. */
static void forget_the_ended(struct tk_residents *residents)
{
	tk_auto(tk_vec_clear) tk_pids ended = { 0 };
	uint64_t now_ns = tk_now_ns();

	if (now_ns < residents->next_sweep_ns)
		return;
	residents->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
	for (size_t i = 0; i < residents->hosts.cap; i++) {
		const struct tk_host *host = tk_map_pointer(residents->hosts.slots[i].value);

		if (host && (host->first_exit_ns || host->remote.other_tid) &&
		    now_ns - host->first_exit_ns > SWEEP_INTERVAL_NS &&
		    !outlives_first_thread(host->remote.pid))
			(void)tk_vec_push(&ended, host->remote.pid);
	}
	for (size_t i = 0; i < ended.len; i++)
		forget(residents, ended.at[i]);
}

void tk_residents_probe(struct tk_residents *residents)
{
	size_t count = 0;

	forget_the_ended(residents);
	for (size_t i = 0; residents->starting_count && i < residents->hosts.cap; i++) {
		struct tk_host *host = tk_map_pointer(residents->hosts.slots[i].value);

		if (host && host->resident.presence == TK_RUNTIME_STARTING && is_due(host, tk_now_ns()))
			probe(residents, host);
		count += host && host->resident.presence == TK_RUNTIME_STARTING;
	}
	residents->starting_count = count;
}

uint64_t tk_residents_patience_ns(const struct tk_residents *residents)
{
	uint64_t patience_ns = UINT64_MAX;
	uint64_t now_ns = tk_now_ns();

	for (size_t i = 0; i < residents->hosts.cap; i++) {
		const struct tk_host *host = tk_map_pointer(residents->hosts.slots[i].value);

		if (!host || host->resident.presence == TK_RUNTIME_REFUSED)
			continue;
		bool is_ready = host->resident.presence == TK_RUNTIME_READY;
		uint64_t youth_ns = host->resident.runtime->has_recipes ? YOUTH_NS : 0;
		if (now_ns - host->since_ns < (is_ready ? youth_ns : QUICK_START_NS))
			return EARLY_PATIENCE_NS;
		patience_ns = is_ready ? PATIENCE_NS : patience_ns;
	}
	return patience_ns;
}

/* The runtime that the module is, or NULL. */
static const struct tk_runtime *runtime_in(struct tk_module *module)
{
	tk_runtime_recognise(module);
	return module->origin == TK_ORIGIN_VM ? module->runtime : NULL;
}

static void observe_map(struct tk_residents *residents, const struct tk_event *event)
{
	struct tk_module *module = event->map.module;
	struct tk_resident resident = { module ? runtime_in(module) : NULL, module };
	const struct tk_host *host = host_of(residents, event->pid);

	if (!resident.runtime || !tk_elf_bias(module->elf, event->map.region.start_mem_addr,
	                                      event->map.region.file_off, &resident.bias))
		return;
	if (!host || host->resident.module != module || host->resident.bias != resident.bias)
		add_host(residents, event->pid, &resident);
}

static void observe_fork(struct tk_residents *residents, const struct tk_event *event)
{
	const struct tk_host *parent = host_of(residents, event->parent.pid);
	struct tk_host *child = parent ? add_host(residents, event->pid, &parent->resident) : NULL;

	if (!parent)
		forget(residents, event->pid);
	/* The kernel may have passed on a recipe that was withdrawn from the parent a moment later. */
	set_recipe(residents, event->pid,
	           child && child->resident.presence == TK_RUNTIME_READY ? &child->resident.recipe
	                                                                 : NULL);
}

/* A program that embeds a runtime can run it on other threads, and let its first one exit. */
static void observe_first_exit(struct tk_residents *residents, pid_t pid)
{
	struct tk_host *host = host_of(residents, pid);
	struct tk_proc_status status;

	if (host && tk_proc_status(pid, &status) && status.threads > 1)
		host->first_exit_ns = tk_now_ns();
	else
		forget(residents, pid);
}

static void observe_sample(struct tk_residents *residents, struct tk_event *event)
{
	struct tk_host *host = host_of(residents, event->pid);

	if (!host)
		return;
	if (host->resident.presence == TK_RUNTIME_STARTING && host->probed_ns < event->time_ns &&
	    is_due(host, tk_now_ns()))
		probe(residents, host);
	/* Before its runtime had run any code, a sample had no such frames to miss. */
	if (host->resident.presence == TK_RUNTIME_READY &&
	    (host->resident.had_run || event->time_ns > host->probed_ns))
		event->sample.resident = host->resident;
}

void tk_residents_observe(struct tk_residents *residents, struct tk_event *event)
{
	if (event->type == TK_EVENT_SAMPLE)
		observe_sample(residents, event);
	else if (event->type == TK_EVENT_MAP)
		observe_map(residents, event);
	else if (event->type == TK_EVENT_FORK && event->pid != event->parent.pid)
		observe_fork(residents, event);
	else if (event->type == TK_EVENT_EXIT && event->tid == event->pid)
		observe_first_exit(residents, event->pid);
	else if (event->type == TK_EVENT_EXEC)
		forget(residents, event->pid);
}

struct tk_doubt tk_doubt_about(struct tk_span copy)
{
	const struct tk_vm_thread *thread = (const void *)copy.bytes;

	return copy.len > sizeof(*thread) ? (struct tk_doubt){ tk_now_ns(), thread->gc_count }
	                                  : (struct tk_doubt){ 0 };
}

bool tk_host_settle_doubt(const struct tk_host *host, struct tk_doubt *doubt)
{
	if (!doubt->copied_ns || tk_now_ns() - doubt->copied_ns < NAMING_NS)
		return false;
	doubt->copied_ns = 0;
	return tk_remote_word(&host->remote, host->resident.recipe.gc_count_mem_addr) !=
	       doubt->gc_count;
}

void tk_host_list_threads(struct tk_host *host)
{
	const struct tk_runtime *runtime = host->resident.runtime;
	tk_auto(tk_vec_clear) tk_mem_addrs threads = { 0 };
	struct tk_vm_status status;

	host->threads.len = 0;
	runtime->list_threads(&host->resident, &host->remote, &threads);
	for (size_t i = 0; i < threads.len; i++) {
		if (runtime->inspect_thread(&host->resident, &host->remote, threads.at[i], &status))
			(void)tk_vec_push(&host->threads, status);
	}
	host->listed_ns = tk_now_ns();
}

static struct tk_span copy(struct tk_residents *residents, const struct tk_host *host,
                           uint64_t context_mem_addr, uint32_t flags)
{
	if (!residents->follower && !(residents->follower = calloc(1, tk_follower_size)))
		return (struct tk_span){ 0 };
	struct tk_vm_thread *thread = tk_follower_copy(residents->follower, &host->remote,
	                                               &host->resident.recipe, context_mem_addr, 0);

	thread->flags |= flags;
	return tk_follower_span(thread);
}

struct tk_span tk_residents_copy_stopped(struct tk_residents *residents, const struct tk_host *host,
                                         uint64_t thread_pointer)
{
	uint64_t dtv_mem_addr = tk_remote_word(&host->remote, tk_dtv_slot(thread_pointer));

	return copy(residents, host,
	            tk_follower_context(&host->remote, &host->resident.recipe, dtv_mem_addr), 0);
}

struct tk_span tk_residents_copy_waiting(struct tk_residents *residents, const struct tk_host *host,
                                         const struct tk_vm_status *status)
{
	return copy(residents, host, status->context_mem_addr,
	            status->waits_for_lock ? TK_VM_WAITS_FOR_LOCK : 0);
}
