#include "sampler/refusal.h"

#include <linux/capability.h>

#include "base/util.h"
#include "process/procfs.h"

bool tk_has_capability(int capability)
{
	tk_auto(tk_buffer_clear) struct tk_buffer status = { 0 };

	tk_buffer_add_file(&status, "/proc/self/status");
	return strtoull(tk_proc_field(tk_buffer_string(&status), "CapEff"), NULL, 16) >> capability & 1;
}

static void explain_access(struct tk_error *err, pid_t tid)
{
	long paranoid = tk_read_setting("/proc/sys/kernel/perf_event_paranoid", 2);

	if (tid > 0) {
		tk_error_set(err, 0, "process %d belongs to another user, or is protected", tid);
		tk_error_advise(err, "Run takibi with sudo.");
	} else {
		tk_error_set(err, 0, "kernel.perf_event_paranoid is %ld, which forbids it", paranoid);
		tk_error_advise(err, "Run takibi with sudo, or: sudo sysctl kernel.perf_event_paranoid=2");
	}
}

void tk_explain_perf_refusal(struct tk_error *err, int code, const struct perf_event_attr *attr,
                             pid_t tid)
{
	if (code == EACCES) {
		explain_access(err, tid);
	} else if (code == EPERM) {
		tk_error_set(err, 0, "a seccomp filter forbids perf_event_open, as in most containers");
		tk_error_advise(err,
		                "Run takibi on the host, or start the container with --cap-add PERFMON.");
	} else if (code == EMFILE) {
		tk_error_set(err, 0, "too many open files: perf events need one for each thread and CPU");
		tk_error_advise(err, "Raise the limit with ulimit -n.");
	} else if ((code == ENOENT || code == EOPNOTSUPP) && attr->type != PERF_TYPE_SOFTWARE) {
		tk_error_set(err, 0, "this machine has no such hardware counter; most VMs have none");
		tk_error_advise(err, "Leave out -e to sample CPU time.");
	} else {
		tk_error_set(err, code, "cannot open a perf event");
	}
	if (err)
		err->code = code;
}

void tk_explain_ring_refusal(struct tk_error *err, int code)
{
	if (code != EPERM) {
		tk_error_set(err, code, "cannot map a ring for samples");
		return;
	}
	tk_error_set(err, 0, "the limit on locked memory leaves no room for samples");
	tk_error_advise(err, "Raise it with ulimit -l, or wait for another profiler to finish.");
}
