#include "process/permissions.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/util.h"

#define MAX_ANCESTORS 1000
/* Above this, the kernels of Debian and Ubuntu give perf events only to CAP_SYS_ADMIN. */
#define MOST_USUAL_PARANOIA 2

static bool descends_from_us(pid_t pid)
{
	struct tk_proc_status status;

	for (int steps = 0; steps < MAX_ANCESTORS && tk_proc_status(pid, &status); steps++) {
		if ((pid = status.parent) == getpid())
			return true;
	}
	return false;
}

static void describe_target(struct tk_circumstances *here, pid_t pid)
{
	tk_auto_close int fd = tk_proc_open(pid, "mem", O_PATH);
	struct tk_proc_status status;
	struct stat file;

	here->pid = pid;
	if (!tk_proc_status(pid, &status))
		return;
	here->pid = status.pid;
	here->target_uid = status.real_uid;
	/* The files of a process that is not dumpable belong to root. */
	here->is_protected = status.uid != status.real_uid ||
	                     (fd >= 0 && fstat(fd, &file) == 0 && file.st_uid != status.uid);
	here->is_descendant = descends_from_us(pid);
	here->tracer = status.tracer;
	if (status.tracer)
		tk_proc_thread_name(status.tracer, here->tracer_name);
}

struct tk_circumstances tk_circumstances_of(pid_t pid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };
	struct tk_circumstances here = {
		.uid = geteuid(),
		.paranoid = tk_read_setting("/proc/sys/kernel/perf_event_paranoid", 2),
		.yama = tk_read_setting("/proc/sys/kernel/yama/ptrace_scope", 0),
	};

	if (readlink("/proc/self/exe", here.program, sizeof(here.program) - 1) < 0)
		snprintf(here.program, sizeof(here.program), "takibi");
	tk_buffer_add_file(&file, "/proc/self/status");
	here.capabilities = strtoull(tk_proc_field(tk_buffer_string(&file), "CapEff"), NULL, 16);
	here.obtainable = strtoull(tk_proc_field(tk_buffer_string(&file), "CapBnd"), NULL, 16);
	here.has_filter = *tk_proc_field(tk_buffer_string(&file), "Seccomp") == '2';
	if (pid > 0)
		describe_target(&here, pid);
	return here;
}

void tk_explain_filter(struct tk_error *err, const char *call, const char *capability)
{
	tk_error_set(err, 0, "a seccomp filter forbids %s", call);
	tk_error_advise(err,
	                "Record from the host with 'takibi record --container NAME', or start the "
	                "container with --cap-add %s.",
	                capability);
}

/* Where even root could not have it, we are in a container, and only its engine can grant it. */
static bool is_obtainable(const struct tk_circumstances *here, int capability)
{
	return here->obtainable >> capability & 1;
}

/* The capability, and any that go with it, spelt for an engine and for setcap. */
static void advise_capabilities(struct tk_error *err, const struct tk_circumstances *here,
                                int capability, const char *for_engine, const char *for_setcap)
{
	if (is_obtainable(here, capability))
		tk_error_advise(err, "Run takibi with sudo, or: sudo setcap %s+ep %s", for_setcap,
		                here->program);
	else
		tk_error_advise(err, "Start the container with %s%s.", for_engine,
		                here->uid ? ", and run takibi as root in it" : "");
}

static void advise_ptrace_capability(struct tk_error *err, const struct tk_circumstances *here)
{
	advise_capabilities(err, here, CAP_SYS_PTRACE, "--cap-add SYS_PTRACE", "cap_sys_ptrace");
}

/* From version 23 on, Docker's filter lets these calls through for BPF and PERFMON. Older filters
 * want SYS_ADMIN. */
static void explain_sampling_filter(struct tk_error *err, const struct tk_circumstances *here,
                                    const char *call)
{
	bool needs_admin = here->paranoid > MOST_USUAL_PARANOIA ||
	                   (is_obtainable(here, CAP_BPF) && is_obtainable(here, CAP_PERFMON));

	tk_explain_filter(err, call,
	                  needs_admin
	                      ? "SYS_ADMIN"
	                      : "BPF --cap-add PERFMON (Docker 23 and later), or else SYS_ADMIN");
}

bool tk_check_bpf_rights(struct tk_circumstances here, bool call_is_refused, struct tk_error *err)
{
	if (here.has_filter && call_is_refused) {
		explain_sampling_filter(err, &here, "bpf");
		return false;
	}
	if (tk_has_capability(&here, CAP_SYS_ADMIN) ||
	    (tk_has_capability(&here, CAP_BPF) && tk_has_capability(&here, CAP_PERFMON)))
		return true;
	if (here.paranoid > MOST_USUAL_PARANOIA) {
		tk_error_set(err, 0,
		             "it needs root, or CAP_SYS_ADMIN while kernel.perf_event_paranoid is %ld",
		             here.paranoid);
		advise_capabilities(err, &here, CAP_SYS_ADMIN, "--cap-add SYS_ADMIN", "cap_sys_admin");
		return false;
	}
	tk_error_set(err, 0, "it needs root, or CAP_BPF and CAP_PERFMON");
	advise_capabilities(err, &here, CAP_BPF, "--cap-add BPF --cap-add PERFMON",
	                    "cap_bpf,cap_perfmon");
	return false;
}

/* False if nothing about the target's owner is in the way. */
static bool explain_ownership(struct tk_error *err, const struct tk_circumstances *here)
{
	if (!here->pid || (here->target_uid == here->uid && !here->is_protected))
		return false;
	if (here->target_uid != here->uid)
		tk_error_set(err, 0, "process %d belongs to uid %u, and takibi lacks CAP_SYS_PTRACE",
		             here->pid, here->target_uid);
	else
		tk_error_set(err, 0,
		             "process %d is setuid or otherwise protected, and takibi lacks CAP_SYS_PTRACE",
		             here->pid);
	if (here->is_protected || !is_obtainable(here, CAP_SYS_PTRACE))
		advise_capabilities(err, here, CAP_SYS_PTRACE, "--cap-add SYS_PTRACE",
		                    "cap_sys_ptrace,cap_dac_read_search");
	else
		tk_error_advise(err, "Run takibi as that user: sudo -u '#%u' takibi ...", here->target_uid);
	return true;
}

void tk_explain_trace_refusal(struct tk_error *err, struct tk_circumstances here)
{
	bool is_capable = tk_has_capability(&here, CAP_SYS_PTRACE);

	if (here.yama >= 3) {
		tk_error_set(err, 0, "kernel.yama.ptrace_scope is 3, which forbids all tracing");
		tk_error_advise(err, "Only a reboot with a lower value undoes that.");
	} else if (!is_capable && explain_ownership(err, &here)) {
		return;
	} else if (!is_capable && (here.yama == 2 || (here.yama == 1 && !here.is_descendant))) {
		tk_error_set(err, 0, "kernel.yama.ptrace_scope is %ld, which allows tracing only %s",
		             here.yama,
		             here.yama == 1 ? "of takibi's own children" : "with CAP_SYS_PTRACE");
		if (here.yama == 1)
			tk_error_advise(err, "Let takibi start the program: takibi record -- COMMAND");
		advise_ptrace_capability(err, &here);
	} else if (here.tracer) {
		tk_error_set(err, 0, "process %d has another tracer: %s (pid %d)", here.pid,
		             here.tracer_name, here.tracer);
		tk_error_advise(err, "Detach that first, or use another sampler.");
	} else if (!is_capable) {
		tk_error_set(err, 0, "process %d has groups or capabilities that takibi lacks", here.pid);
		advise_ptrace_capability(err, &here);
	} else {
		tk_error_set(err, 0, "process %d may not be traced, even with CAP_SYS_PTRACE", here.pid);
		tk_error_advise(err, "See dmesg for a denial from SELinux or AppArmor.");
	}
}

/* Reading this file takes the same rights as attaching. */
bool tk_may_trace(pid_t tid, bool stop, struct tk_error *err)
{
	tk_auto_close int fd = tk_proc_open(tid, "personality", O_RDONLY);
	struct tk_proc_status status;
	char byte;
	bool is_allowed = fd >= 0 && read(fd, &byte, 1) == 1;

	if (!tk_proc_status(tid, &status) || strchr("ZX", status.state))
		return tk_fail(err, ESRCH, "cannot trace thread %d", tid);
	if (is_allowed && !(stop && status.tracer && status.tracer != syscall(SYS_gettid)))
		return true;
	tk_explain_trace_refusal(err, tk_circumstances_of(tid));
	return false;
}

static void explain_access(struct tk_error *err, const struct tk_circumstances *here)
{
	if (here->paranoid <= MOST_USUAL_PARANOIA && explain_ownership(err, here))
		return;
	if (here->paranoid <= MOST_USUAL_PARANOIA && here->pid) {
		tk_explain_trace_refusal(err, *here);
		return;
	}
	tk_error_set(err, 0, "kernel.perf_event_paranoid is %ld, which forbids it", here->paranoid);
	if (here->paranoid <= MOST_USUAL_PARANOIA)
		advise_capabilities(err, here, CAP_PERFMON, "--cap-add PERFMON", "cap_perfmon");
	else
		tk_error_advise(err, "%s: sudo sysctl kernel.perf_event_paranoid=2",
		                is_obtainable(here, CAP_SYS_ADMIN)
		                    ? "Run takibi with sudo, or"
		                    : "Give the container or the unit CAP_SYS_ADMIN, or on the host");
}

void tk_explain_perf_refusal(struct tk_error *err, int code, bool is_hardware,
                             struct tk_circumstances here)
{
	if ((code == EPERM || code == ENOSYS) && here.has_filter) {
		explain_sampling_filter(err, &here, "perf_event_open");
	} else if (code == EACCES || code == EPERM) {
		explain_access(err, &here);
	} else if (code == EMFILE) {
		tk_error_set(err, 0, "too many open files: perf events need one for each thread and CPU");
		tk_error_advise(err, "Raise the limit with ulimit -n.");
	} else if ((code == ENOENT || code == EOPNOTSUPP) && is_hardware) {
		tk_error_set(err, 0, "this machine has no such hardware counter; most VMs have none");
		tk_error_advise(err, "Leave out -e to sample CPU time.");
	} else if (code == ENOSYS || code == ENODEV) {
		tk_error_set(err, 0, "this kernel has no perf events, as under gVisor");
	} else {
		tk_error_set(err, code, "cannot open a perf event");
	}
	err->code = code;
}

void tk_explain_ring_refusal(struct tk_error *err, int code)
{
	struct rlimit limit = { 0 };

	if (code != EPERM) {
		tk_error_set(err, code, "cannot map a ring for samples");
		return;
	}
	tk_error_set(err, 0, "the limit on locked memory leaves no room for samples");
	getrlimit(RLIMIT_MEMLOCK, &limit);
	tk_error_advise(
		err,
		"It is %ju KiB. Lift it with 'ulimit -l unlimited' or LimitMEMLOCK=infinity, or "
		"wait for another profiler to finish.",
		(uintmax_t)limit.rlim_cur / TK_KIB);
}

void tk_drop_needless_admin(void)
{
	struct tk_circumstances here = tk_circumstances_of(0);
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (!here.uid || here.paranoid > MOST_USUAL_PARANOIA || !tk_has_capability(&here, CAP_BPF) ||
	    !tk_has_capability(&here, CAP_PERFMON) || syscall(SYS_capget, &header, sets) != 0)
		return;
	sets[0].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	sets[0].permitted &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	sets[0].inheritable &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	syscall(SYS_capset, &header, sets);
}
