/* Settings that a test may not change, since they are the whole machine's. */
#include "unit.h"

#include <linux/capability.h>

#include "process/permissions.h"

static void assert_says(const struct tk_error *err, const char *cause, const char *cure)
{
	if (!strstr(err->message, cause) || !strstr(strchr(err->message, '\n') ?: "", cure))
		fail_msg("%s", err->message);
}

TEST(paranoia)
{
	struct tk_error err;

	tk_explain_perf_refusal(&err, EACCES, false,
	                        (struct tk_circumstances){ .uid = 7, .paranoid = 4 });
	assert_says(&err, "perf_event_paranoid is 4", "sysctl kernel.perf_event_paranoid=2");
}

TEST(debians_kernel_wants_sys_admin)
{
	struct tk_circumstances here = { "/bin/takibi", .uid = 7, .obtainable = UINT64_MAX,
		                             .paranoid = 3 };
	struct tk_error err;

	assert_false(tk_check_bpf_rights(here, false, &err));
	assert_says(&err, "perf_event_paranoid is 3", "setcap cap_sys_admin+ep");
	here.has_filter = true;
	assert_false(tk_check_bpf_rights(here, true, &err));
	assert_says(&err, "seccomp", "with --cap-add SYS_ADMIN.");
	here.paranoid = 2;
	here.obtainable = 0;
	assert_false(tk_check_bpf_rights(here, true, &err));
	assert_says(&err, "seccomp", "with --cap-add BPF --cap-add PERFMON");
}

TEST(yama)
{
	struct tk_circumstances here = { "/bin/takibi", .uid = 7, .obtainable = UINT64_MAX,
		                             .yama = 1,     .pid = 9, .target_uid = 7 };
	struct tk_error err;

	tk_explain_trace_refusal(&err, here);
	assert_says(&err, "ptrace_scope is 1", "takibi record -- COMMAND");
	here.yama = 2;
	here.is_descendant = true;
	tk_explain_trace_refusal(&err, here);
	assert_says(&err, "ptrace_scope is 2", "setcap cap_sys_ptrace+ep /bin/takibi");
	here.yama = 3;
	here.capabilities = UINT64_C(1) << CAP_SYS_PTRACE;
	tk_explain_trace_refusal(&err, here);
	assert_says(&err, "ptrace_scope is 3", "reboot");
}

TEST(an_owner_comes_before_yama)
{
	struct tk_error err;

	tk_explain_trace_refusal(
		&err, (struct tk_circumstances){
				  .uid = 7, .obtainable = UINT64_MAX, .yama = 1, .pid = 9, .target_uid = 33 });
	assert_says(&err, "belongs to uid 33", "sudo");
}

RUN(T(paranoia), T(debians_kernel_wants_sys_admin), T(yama), T(an_owner_comes_before_yama))
