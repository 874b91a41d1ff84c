/* The `bpf` sampler: an event on each CPU runs capture.bpf.c. Events on threads would start a fresh
 * period for each new thread, and so miss the short ones. */
#include "source/sampler.h"

#if TK_HAVE_BPF

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "event/bpf_abi.h"
#include "process/permissions.h"
#include "source/alloc/options.h"
#include "source/bpf/kernel_types.h"
#include "source/bpf/probes.h"
#include "source/bpf/ring.h"
#include "source/kernel/cpu_events.h"

extern const char tk_embedded_capture_bpf[];
extern const size_t tk_embedded_capture_bpf_size;

/* It has room for the deepest stack that is copied. */
#define SMALLEST_RING (2 * TK_MIB)
/* Less than the page tables, kernel stack and own pages of a Ruby that has forked. */
#define SMALLEST_PROCESS (128 * TK_KIB)

struct bpf_sampler {
	struct tk_source base;
	struct bpf_object *object;
	struct bpf_link *fork_hook;
	struct bpf_link *wake_hooks[3];
	bool has_wakers;
	bool may_thin;
	struct tk_wakes wakes;
	const struct tk_alloc_options *probed; /* if it has probes in place of ticks */
	struct tk_probes probes;
	const struct tk_watches *watches;
	struct tk_bpf_shared *shared;
	struct tk_bpf_ring ring;
	struct tk_cpu_events ticks;
	int epoll_fd;
	int more_recipes_fd; /* -1 until the usual map is full */
};

static struct bpf_sampler *from_base(struct tk_source *source)
{
	return (struct bpf_sampler *)source;
}

static void close_bpf(struct tk_source *source)
{
	struct bpf_sampler *bpf = from_base(source);

	tk_cpu_events_close(&bpf->ticks);
	tk_bpf_ring_close(&bpf->ring);
	if (bpf->shared)
		munmap(bpf->shared, sizeof(*bpf->shared));
	bpf_link__destroy(bpf->fork_hook);
	for (size_t i = 0; i < TK_COUNT(bpf->wake_hooks); i++)
		bpf_link__destroy(bpf->wake_hooks[i]);
	tk_wakes_clear(&bpf->wakes);
	tk_probes_clear(&bpf->probes);
	bpf_object__close(bpf->object);
	tk_close(&bpf->epoll_fd);
	tk_close(&bpf->more_recipes_fd);
	free(bpf);
}

static bool check_rights(struct tk_error *err)
{
	/* No command has this number, so only a filter answers anything but EINVAL to root. */
	bool is_refused =
		syscall(SYS_bpf, INT32_MAX, NULL, 0) < 0 && (errno == EPERM || errno == ENOSYS);

	if (!tk_check_bpf_rights(tk_circumstances_of(0), is_refused, err))
		return false;
	if (access(TK_KERNEL_TYPES_PATH, R_OK) != 0)
		return tk_fail(err, 0, "this kernel does not describe its types (CONFIG_DEBUG_INFO_BTF)");
	return true;
}

static bool open_ticks(struct bpf_sampler *bpf, const struct tk_sampling *sampling,
                       struct tk_error *err)
{
	if (tk_counter_is_tracepoint(&sampling->counter))
		return tk_fail(err, 0, "it does not sample tracepoints, as the perf sampler does");
	bpf->base.user_only = sampling->skips_kernel;
	return tk_cpu_events_open(&bpf->ticks, sampling, err);
}

static struct bpf_program *program_named(const struct bpf_sampler *bpf, const char *name)
{
	return bpf_object__find_program_by_name(bpf->object, name);
}

/* Each program that is loaded costs the time of its verification. */
static bool choose_programs(struct bpf_sampler *bpf)
{
	struct btf *types = bpf->has_wakers ? btf__load_vmlinux_btf() : NULL;
	bool has_tracepoint = types && btf__find_by_name(types, "btf_trace_sched_exit_tp") > 0;

	btf__free(types);
	bpf->probes.program = program_named(bpf, "on_allocation");
	return !bpf_program__set_autoload(bpf->probes.program, bpf->probed) &&
	       !bpf_program__set_autoload(program_named(bpf, "on_switch"), bpf->has_wakers) &&
	       !bpf_program__set_autoload(program_named(bpf, "on_waking"), bpf->has_wakers) &&
	       !bpf_program__set_autoload(program_named(bpf, "on_resume"), has_tracepoint) &&
	       !bpf_program__set_autoload(program_named(bpf, "on_resume_by_probe"),
	                                  bpf->has_wakers && !has_tracepoint) &&
	       !bpf_map__set_autocreate(bpf_object__find_map_by_name(bpf->object, "waits"),
	                                bpf->has_wakers);
}

/* Compilers rename that function as they change its arguments. */
static struct bpf_link *hook_resuming(const struct bpf_sampler *bpf)
{
	struct bpf_program *by_probe = program_named(bpf, "on_resume_by_probe");

	if (!bpf_program__autoload(by_probe))
		return bpf_program__attach(program_named(bpf, "on_resume"));
	return bpf_program__attach_kprobe(by_probe, false, "finish_task_switch.isra.0")
	           ?: bpf_program__attach_kprobe(by_probe, false, "finish_task_switch");
}

static int kernel_name_program(struct tk_source *source)
{
	return fcntl(bpf_program__fd(program_named(from_base(source), "name_address")), F_DUPFD_CLOEXEC,
	             0);
}

static bool hook_scheduler(struct bpf_sampler *bpf, struct tk_error *err)
{
	if (!bpf->has_wakers)
		return true;
	bpf->wakes.names.program_fd = kernel_name_program(&bpf->base);
	bpf->ring.wakes = &bpf->wakes;
	return ((bpf->wake_hooks[0] = hook_resuming(bpf)) &&
	        (bpf->wake_hooks[1] = bpf_program__attach(program_named(bpf, "on_switch"))) &&
	        (bpf->wake_hooks[2] = bpf_program__attach(program_named(bpf, "on_waking")))) ||
	       tk_fail(err, errno, "cannot hook the scheduler, for --wakers");
}

static bool load(struct bpf_sampler *bpf, size_t ring_size, struct tk_error *err)
{
	tk_auto_close int types_fd = memfd_create("kernel-types", MFD_CLOEXEC);
	char types_path[sizeof("/proc/thread-self/fd/2147483647")];

	if (types_fd < 0)
		return tk_fail(err, errno, "cannot make a file in memory");
	snprintf(types_path, sizeof(types_path), "/proc/thread-self/fd/%d", types_fd);
	if (!getenv("TAKIBI_BPF_LOG"))
		libbpf_set_print(NULL);
	bpf->object =
		bpf_object__open_mem(tk_embedded_capture_bpf, tk_embedded_capture_bpf_size,
	                         &(struct bpf_object_open_opts){ sizeof(struct bpf_object_open_opts),
	                                                         .btf_custom_path = types_path });
	if (bpf->object && !tk_write_kernel_types(bpf_object__btf(bpf->object), types_fd, err))
		return false;
	if (bpf->object && choose_programs(bpf) &&
	    !bpf_map__set_max_entries(bpf_object__find_map_by_name(bpf->object, "ring"),
	                              (uint32_t)ring_size) &&
	    !bpf_object__load(bpf->object) &&
	    (bpf->fork_hook = bpf_program__attach(program_named(bpf, "on_fork"))))
		return true;
	tk_error_set(err, errno, "the kernel refused the BPF program, which needs Linux 5.15");
	tk_error_advise(err, "To see why, set TAKIBI_BPF_LOG=1.");
	return false;
}

static bool share_memory(struct bpf_sampler *bpf, size_t ring_size, struct tk_error *err)
{
	int ring_fd = bpf_object__find_map_fd_by_name(bpf->object, "ring");
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) != 0)
		return tk_fail(err, errno, "cannot read /proc/self/ns/pid");
	void *shared = mmap(NULL, sizeof(*bpf->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    bpf_object__find_map_fd_by_name(bpf->object, "shared"), 0);
	if (shared == MAP_FAILED)
		return tk_fail(err, errno, "cannot map the BPF program's memory");
	bpf->shared = shared;
	bpf->shared->pid_namespace = namespace.st_ino;
	bpf->shared->may_thin = bpf->may_thin;
	bpf->ring.larger_ring_fd = bpf_object__find_map_fd_by_name(bpf->object, "larger_ring");
	bpf->ring.epoll_fd = bpf->epoll_fd;
	return tk_bpf_ring_open(&bpf->ring, ring_fd, ring_size, err);
}

/* Only ticks of a clock come at a known rate. For those, it holds a tenth of a second of usual
 * stacks from every CPU. */
static size_t first_ring_size(const struct bpf_sampler *bpf, const struct tk_sampling *sampling)
{
	enum {
		USUAL_SAMPLE = 10 * TK_KIB
	};
	uint64_t hz = sampling->period ? TK_SECOND / sampling->period : sampling->frequency_hz;
	size_t size = bpf->may_thin && !bpf->has_wakers ? SMALLEST_RING : bpf->ring.largest_size;

	while (size < bpf->ring.largest_size &&
	       size < TK_MAX(hz, 100) / 10 * USUAL_SAMPLE * (size_t)tk_cpu_count())
		size *= 2;
	return size;
}

static struct tk_source *open_bpf(const struct tk_source_setup *setup, struct tk_error *err)
{
	const struct tk_sampling *sampling = &setup->sampling;
	struct bpf_sampler *bpf = calloc(1, sizeof(*bpf));

	if (!bpf) {
		tk_fail_memory(err);
		return NULL;
	}
	bpf->more_recipes_fd = -1;
	bpf->has_wakers = setup->wants_wakers && tk_counter_is_time(&sampling->counter);
	bpf->wakes = (struct tk_wakes){ setup->polling, { .program_fd = -1 } };
	bpf->watches = setup->watches;
	bpf->probed = sampling->alloc && sampling->alloc->uses_probes ? sampling->alloc : NULL;
	bpf->base.metric = tk_metric_of_sampling(setup);
	bpf->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	bpf->may_thin = !bpf->probed && tk_counter_is_time(&sampling->counter);
	bpf->ring.largest_size = (tk_cpu_count() <= 4 ? 16 : 32) * TK_MIB;
	size_t ring_size = first_ring_size(bpf, sampling);
	if (check_rights(err) && (bpf->probed || open_ticks(bpf, sampling, err)) &&
	    load(bpf, ring_size, err) && share_memory(bpf, ring_size, err) &&
	    tk_cpu_events_attach(&bpf->ticks, bpf_program__fd(program_named(bpf, "on_tick")), err) &&
	    hook_scheduler(bpf, err))
		return &bpf->base;
	close_bpf(&bpf->base);
	return NULL;
}

static bool follow(struct tk_source *source, pid_t pid, __attribute__((unused)) pid_t tid,
                   __attribute__((unused)) struct tk_error *err)
{
	__atomic_fetch_or(&from_base(source)->shared->followed[pid % TK_BPF_PID_LIMIT / 64],
	                  UINT64_C(1) << pid % 64, __ATOMIC_RELAXED);
	return true;
}

static void set_running(struct tk_source *source, bool running)
{
	struct bpf_sampler *bpf = from_base(source);

	if (bpf->probed)
		bpf->shared->alloc_interval = running ? bpf->probed->interval ?: 1 : 0;
	else
		tk_rates_set_running(&bpf->ticks.rates, running);
	bpf->shared->wait_period_ns = running ? bpf->wakes.polling->period_ns : 0;
}

static struct tk_wakeup before_sleep(struct tk_source *source)
{
	return (struct tk_wakeup){ from_base(source)->epoll_fd,
		                       tk_rates_deadline_ns(&from_base(source)->ticks.rates) };
}

static void after_sleep(struct tk_source *source, struct tk_waking_cause cause)
{
	if (cause.is_readable)
		tk_epoll_reset(from_base(source)->epoll_fd);
}

static void collect(struct tk_source *source, struct tk_events *events)
{
	struct bpf_sampler *bpf = from_base(source);

	tk_rates_alternate(&bpf->ticks.rates);
	tk_cpu_events_revive(&bpf->ticks);
	if (bpf->shared->watches.changes != bpf->watches->changes)
		bpf->shared->watches = *bpf->watches;
	size_t first = events->list.len;
	tk_bpf_ring_collect(&bpf->ring, events);
	for (size_t i = first; bpf->may_thin && !bpf->has_wakers && i < events->list.len; i++)
		events->list.at[i].event->sample.may_be_thinned = true;
	for (size_t i = first; bpf->probed && i < events->list.len; i++)
		tk_probes_weigh(&events->list.at[i].event->sample, bpf->probed->interval,
		                events->list.at[i].time_ns);
	tk_events_move_until(events, &bpf->probes.warnings, UINT64_MAX);
	source->losses.samples = __atomic_load_n(&bpf->shared->lost_samples, __ATOMIC_RELAXED);
	source->losses.skipped = __atomic_load_n(&bpf->shared->skipped_ticks, __ATOMIC_RELAXED);
}

static bool observe(struct tk_source *source, struct tk_event *event)
{
	if (from_base(source)->probed)
		tk_probes_observe(&from_base(source)->probes, event);
	return true;
}

/* The poll is cut next, and must know which sleeps have been counted. */
static void cut(struct tk_source *source, __attribute__((unused)) uint64_t tick,
                struct tk_events *events)
{
	if (from_base(source)->has_wakers)
		tk_bpf_ring_collect(&from_base(source)->ring, events);
}

/* It has room for as many processes as the machine has, and takes up to 0.1% of its memory. */
static bool make_room_for_recipes(struct bpf_sampler *bpf)
{
	long most = TK_MIN(tk_read_setting("/proc/sys/kernel/pid_max", TK_BPF_PID_LIMIT),
	                   sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / (long)SMALLEST_PROCESS);
	uint32_t key = 0;

	if (bpf->more_recipes_fd >= 0)
		return true;
	tk_auto_close int fd = bpf_map_create(BPF_MAP_TYPE_HASH, "more_recipes", sizeof(pid_t),
	                                      sizeof(struct tk_recipe), (uint32_t)most, NULL);
	if (fd < 0 || bpf_map_update_elem(bpf_object__find_map_fd_by_name(bpf->object, "more_recipes"),
	                                  &key, &fd, BPF_ANY) != 0)
		return false;
	bpf->more_recipes_fd = tk_move_fd(&fd);
	return true;
}

static void set_recipe(struct tk_source *source, const struct tk_recipe_change *change,
                       struct tk_events *events)
{
	const struct tk_recipe *recipe = &change->recipe;
	pid_t pid = change->pid;
	struct bpf_sampler *bpf = from_base(source);
	int fd = bpf_object__find_map_fd_by_name(bpf->object, "recipes");

	if (!recipe->vm_mem_addr) {
		bpf_map_delete_elem(fd, &pid);
		if (bpf->more_recipes_fd >= 0)
			bpf_map_delete_elem(bpf->more_recipes_fd, &pid);
	} else if (bpf_map_update_elem(fd, &pid, recipe, BPF_ANY) != 0 &&
	           (!make_room_for_recipes(bpf) ||
	            bpf_map_update_elem(bpf->more_recipes_fd, &pid, recipe, BPF_ANY) != 0)) {
		tk_events_add(
			events, tk_event_new_warning("no managed frames for some processes: the kernel had no "
		                                 "memory left for following them"));
	}
}

static const struct tk_source_ops ops = {
	.open = open_bpf,
	.close = close_bpf,
	.follow = follow,
	.set_running = set_running,
	.before_sleep = before_sleep,
	.after_sleep = after_sleep,
	.collect = collect,
	.observe = observe,
	.cut = cut,
	.set_recipe = set_recipe,
	.kernel_name_program = kernel_name_program,
};

#else

static struct tk_source *open_bpf(const struct tk_source_setup *setup, struct tk_error *err)
{
	(void)setup;
	tk_error_set(err, 0, "this takibi was built without it");
	tk_error_advise(err, "Build again with clang and libbpf 1.0 or later.");
	return NULL;
}

static const struct tk_source_ops ops = { .open = open_bpf };

#endif

/* Side events come first, since opening them checks that we may look at a process. */
const struct tk_sampler tk_sampler_bpf = {
	.name = "bpf",
	.default_frequency_hz = 999,
	.source = &ops,
	.side_events = TK_SIDE_EVENTS_FIRST,
	.follows_recipes = true,
	.sees_wakers = true,
	.has_probes = true,
	.has_kernel_frames = true,
};
