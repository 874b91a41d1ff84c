/* Numbers and layouts are written out, so that this compiles on any host. */
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "process/procfs.h"
#include "process/remote.h"
#include "sampler/arch/registers.h"
#include "sampler/arch/tracee.h"

#define GET_REGS 12
#define SET_REGS 13
/* The kernel's own codes for a call that is to start again, from include/linux/errno.h. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516
#define CALL_CLOSE 3

/* In struct user_regs_struct, which begins like struct pt_regs. */
enum {
	RAX = 10,
	RDX = 12,
	RSI = 13,
	RDI = 14,
	CALL_NUMBER = 15,
	RIP = 16,
	RSP = 19,
	FS_BASE = 21,
	REG_COUNT = 27,
};

static bool request(long what, pid_t tid, uint64_t address, uint64_t data)
{
	return syscall(SYS_ptrace, what, (long)tid, address, data) == 0;
}

static bool often_sleeps(uint64_t call)
{
	static const uint16_t calls[] = {
		0,   7,   19,  23,  24,
		34,  35, /* read, poll, readv, select, sched_yield, pause, nanosleep */
		43,  45,  47,  56,  58,
		61, /* accept, recvfrom, recvmsg, clone, vfork, wait4 */
		128, 130, 202, 219, 230,
		232,                     /* signal waits, futex, restart, clock_nanosleep, epoll_wait */
		247, 270, 271, 281, 288, /* waitid, pselect6, ppoll, epoll_pwait, accept4 */
		426, 435, 441,           /* io_uring_enter, clone3, epoll_pwait2 */
	};

	for (size_t i = 0; i < TK_COUNT(calls); i++) {
		if (calls[i] == call)
			return true;
	}
	return false;
}

bool tk_tracee_inspect(pid_t tid, struct tk_tracee *tracee)
{
	uint64_t regs[REG_COUNT] = { 0 };

	*tracee = (struct tk_tracee){ 0 };
	if (!request(GET_REGS, tid, 0, (uintptr_t)regs))
		return false;
	tracee->is_32_bit = !tk_read_pt_regs(tk_reader_of(regs, sizeof(regs)), &tracee->regs);
	tracee->thread_pointer = regs[FS_BASE];
	if ((int64_t)regs[CALL_NUMBER] < 0)
		return true;
	uint64_t code = -regs[RAX];
	tracee->may_have_slept = often_sleeps(regs[CALL_NUMBER]);
	tracee->was_asleep = code == EINTR || (code >= ERESTARTSYS && code <= ERESTART_RESTARTBLOCK);
	/* close() has let go of its descriptor even so, and must not run twice. */
	if (code == EINTR && regs[CALL_NUMBER] != CALL_CLOSE)
		request(PTRACE_POKEUSER, tid, RAX * sizeof(regs[0]), (uint64_t)-ERESTARTNOHAND);
	return true;
}

static uint64_t executed_path(pid_t tid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer auxv = { 0 };

	tk_proc_read(tid, "auxv", &auxv);
	for (struct tk_reader r = tk_buffer_reader(&auxv); tk_reader_left(&r);) {
		uint64_t type = tk_read_u64(&r);
		uint64_t value = tk_read_u64(&r);

		if (type == AT_EXECFN)
			return value;
	}
	return 0;
}

/* The new stack holds all that the call was given. The code that we spoil goes with the exec. */
bool tk_tracee_repeat_exec(pid_t tid)
{
	static const uint64_t mov_59_to_eax_syscall_hlt = 0xf4050f0000003bb8;
	uint64_t regs[REG_COUNT] = { 0 };
	struct tk_regs unused = { 0 };
	uint64_t argc;

	if (!request(GET_REGS, tid, 0, (uintptr_t)regs) ||
	    !tk_read_pt_regs(tk_reader_of(regs, sizeof(regs)), &unused) ||
	    tk_read_memory(tid, regs[RSP], (uint8_t *)&argc, sizeof(argc)) != sizeof(argc))
		return false;
	regs[RDI] = executed_path(tid);
	regs[RSI] = regs[RSP] + 8;
	regs[RDX] = regs[RSP] + 8 * (argc + 2);
	return regs[RDI] && request(PTRACE_POKETEXT, tid, regs[RIP], mov_59_to_eax_syscall_hlt) &&
	       request(SET_REGS, tid, 0, (uintptr_t)regs);
}
