#include <elf.h>
#include <sys/ptrace.h>

#include "process/remote.h"

#include "source/registers.h"
#include "source/tracee.h"
#include "source/tracee_memory.h"
#include "unwind/arch/x86_64.h"

#define GET_REGS 12
#define SET_REGS 13
/* The kernel's codes for a call that starts again, from linux/errno.h: the second unless a handler
 * runs. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
#define CALL_CLOSE 3
#define PAGE_BYTES 4096
#define SYSCALL_SIZE 2

/* In struct user_regs_struct, which begins like struct pt_regs. */
enum {
	R10 = 7,
	R9 = 8,
	R8 = 9,
	RAX = 10,
	RDX = 12,
	RSI = 13,
	RDI = 14,
	CALL_NUMBER = 15,
	RIP = 16,
	FLAGS = 18,
	RSP = 19,
	FS_BASE = 21,
	REG_COUNT = 27,
};

static const uint8_t argument_regs[] = { RDI, RSI, RDX, R10, R8, R9 };

/* Makes the call for the rest of a transfer, and goes back as if from the first. Its frame is the
 * saved registers below. It needs no `ret`, which a shadow stack would refuse, and rcx is free,
 * since any system call overwrites it. */
static const uint8_t continuation[32] = {
	0x0f,
	0x05, /* syscall */
	0x59, /* pop %rcx: the bytes done before */
	0x48,
	0x83,
	0xf8, /* cmp $-ENETDOWN, %rax */
	0x100 - ENETDOWN,
	0x7e,
	0x0a, /* jle over the next four: a socket reports such an error only once */
	0x48,
	0x85,
	0xc0, /* test %rax, %rax */
	0x79,
	0x02, /* jns over the next */
	0x31,
	0xc0, /* xor %eax, %eax: any other error after some bytes gives their count */
	0x48,
	0x01,
	0xc8, /* add %rcx, %rax */
	0x5f,
	0x5e,
	0x5a, /* pop %rdi, %rsi and %rdx */
	0x41,
	0x5a, /* pop %r10 */
	0x9d, /* popfq */
	0x59, /* pop %rcx */
	0x5c, /* pop %rsp */
	0x3e,
	0xff,
	0xe1, /* notrack jmp *%rcx */
};

enum {
	SAVED_RIP = 6,
	SAVED_RSP,
	SAVED_COUNT,
};

static const uint8_t saved_regs[SAVED_COUNT] = { RAX, RDI, RSI, RDX, R10, FLAGS, RIP, RSP };

/* False unless the thread is in the continuation's system call. That lies at the end of a page. */
static bool read_saved(pid_t tid, uint64_t pc, uint64_t sp, uint64_t saved[SAVED_COUNT])
{
	uint8_t code[sizeof(continuation)];
	struct tk_remote remote = tk_remote_of(tid);

	return (pc - SYSCALL_SIZE + sizeof(code)) % PAGE_BYTES == 0 &&
	       tk_remote_read(&remote, pc - SYSCALL_SIZE, code, sizeof(code)) &&
	       memcmp(code, continuation, sizeof(code)) == 0 &&
	       tk_remote_read(&remote, sp, saved, SAVED_COUNT * sizeof(*saved));
}

static void see_through_call(pid_t tid, struct tk_regs *regs)
{
	uint64_t saved[SAVED_COUNT];

	/* One that has yet to make the call is at its start. */
	if (!read_saved(tid, regs->pc | SYSCALL_SIZE, regs->at[TK_X86_RSP], saved))
		return;
	regs->pc = saved[SAVED_RIP];
	regs->at[TK_X86_RSP] = saved[SAVED_RSP];
}

/* Does what the continuation would do next, so that one never comes to lie on top of another. */
static bool end_continuation(pid_t tid, uint64_t regs[REG_COUNT])
{
	int64_t result = (int64_t)regs[RAX];
	uint64_t saved[SAVED_COUNT];

	if (!read_saved(tid, regs[RIP], regs[RSP], saved))
		return true;
	for (size_t i = 0; i < SAVED_COUNT; i++)
		regs[saved_regs[i]] = saved[i];
	if (result <= -ENETDOWN && result > -ERESTARTSYS)
		regs[RAX] = (uint64_t)result;
	else
		regs[RAX] += (uint64_t)TK_MAX(result, 0);
	return tk_ptrace(SET_REGS, tid, 0, (uintptr_t)regs);
}

static bool inspect(pid_t tid, __attribute__((unused)) int signal, struct tk_tracee *tracee)
{
	uint64_t regs[REG_COUNT] = { 0 };

	if (!tk_ptrace(GET_REGS, tid, 0, (uintptr_t)regs))
		return false;
	bool is_in_call = (int64_t)regs[CALL_NUMBER] >= 0;
	if (is_in_call && !end_continuation(tid, regs))
		return false;
	tracee->is_32_bit = !tk_read_pt_regs(tk_reader_of(regs, sizeof(regs)), &tracee->regs);
	tracee->thread_pointer = regs[FS_BASE];
	if (!is_in_call)
		return true;
	/* close() has let go of its descriptor even so, and must not run twice. */
	if (-regs[RAX] == EINTR && regs[CALL_NUMBER] != CALL_CLOSE)
		tk_ptrace(PTRACE_POKEUSER, tid, RAX * sizeof(regs[0]), (uint64_t)-ERESTARTNOHAND);
	if (tracee->is_32_bit || (int64_t)regs[RAX] <= 0)
		return true;
	tracee->call = (struct tk_system_call){ regs[CALL_NUMBER], .done = regs[RAX] };
	for (size_t i = 0; i < TK_COUNT(argument_regs); i++)
		tracee->call.arguments[i] = regs[argument_regs[i]];
	return true;
}

static bool continue_call(pid_t tid, const struct tk_tracee *tracee,
                          const struct tk_system_call *call, struct tk_span data,
                          uint64_t floor_mem_addr)
{
	uint64_t regs[REG_COUNT] = { 0 };
	uint64_t saved[SAVED_COUNT];

	if (!tk_ptrace(GET_REGS, tid, 0, (uintptr_t)regs))
		return false;
	for (size_t i = 0; i < SAVED_COUNT; i++)
		saved[i] = regs[saved_regs[i]];
	for (size_t i = 0; i < TK_COUNT(argument_regs); i++)
		regs[argument_regs[i]] = call->arguments[i];
	regs[RAX] = call->number;
	regs[CALL_NUMBER] = UINT64_MAX;
	regs[RSP] = data.mem_addr - sizeof(saved);
	return tk_tracee_push(tid, tracee->regs.at[TK_X86_RSP], data, saved, sizeof(saved),
	                      floor_mem_addr) &&
	       (regs[RIP] = tk_tracee_place_code(tid, continuation, sizeof(continuation))) &&
	       tk_ptrace(SET_REGS, tid, 0, (uintptr_t)regs);
}

/* The new stack holds all that the call was given. The code that we spoil goes with the exec. */
static bool repeat_exec(pid_t tid)
{
	static const uint64_t mov_59_to_eax_syscall_hlt = 0xf4050f0000003bb8;
	uint64_t regs[REG_COUNT] = { 0 };
	struct tk_regs unused = { 0 };

	if (!tk_ptrace(GET_REGS, tid, 0, (uintptr_t)regs) ||
	    !tk_read_pt_regs(tk_reader_of(regs, sizeof(regs)), &unused) ||
	    !tk_tracee_find_arguments(tid, regs[RSP], &regs[RSI], &regs[RDX]))
		return false;
	regs[RDI] = tk_tracee_auxiliary_value(tid, AT_EXECFN);
	return regs[RDI] && tk_ptrace(PTRACE_POKETEXT, tid, regs[RIP], mov_59_to_eax_syscall_hlt) &&
	       tk_ptrace(SET_REGS, tid, 0, (uintptr_t)regs);
}

const struct tk_tracee_arch tk_tracee_x86_64 = { inspect, repeat_exec, continue_call,
	                                             see_through_call };
