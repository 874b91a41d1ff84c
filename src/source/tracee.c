#include "source/tracee.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/map.h"
#include "process/procfs.h"
#include "source/registers.h"

#define HOST TK_OF_HOST(tk_tracee)

bool tk_tracee_inspect(pid_t tid, int signal, struct tk_tracee *tracee)
{
	*tracee = (struct tk_tracee){ 0 };
	return HOST->inspect(tid, signal, tracee);
}

bool tk_tracee_repeat_exec(pid_t tid)
{
	return HOST->repeat_exec(tid);
}

uint64_t tk_tracee_data_address(const struct tk_tracee *tracee, size_t size)
{
	return (tracee->regs.at[tk_arch_host()->sp_reg] - tk_red_zone_size() - size) & ~UINT64_C(15);
}

bool tk_tracee_continue_call(pid_t tid, const struct tk_tracee *tracee,
                             const struct tk_system_call *call, struct tk_span data,
                             uint64_t floor_mem_addr)
{
	return HOST->continue_call(tid, tracee, call, data, floor_mem_addr);
}

void tk_tracee_see_through_call(pid_t tid, struct tk_regs *regs)
{
	HOST->see_through_call(tid, regs);
}

static uint64_t signal_set(const char *status, const char *key)
{
	return strtoull(tk_proc_field(status, key), NULL, 16);
}

bool tk_tracee_has_own_interruption(pid_t tid, int signal)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	if (!tk_proc_read(tid, "status", &text))
		return true;
	const char *status = tk_buffer_string(&text);
	uint64_t due = signal_set(status, "SigPnd") | signal_set(status, "ShdPnd") |
	               (signal ? UINT64_C(1) << (signal - 1) : 0);
	return due & signal_set(status, "SigCgt") & ~signal_set(status, "SigBlk");
}
