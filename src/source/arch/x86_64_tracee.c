/* Numbers and layouts are written out, so that this compiles on any host. */
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/map.h"
#include "base/util.h"
#include "process/procfs.h"
#include "process/remote.h"
#include "source/arch/registers.h"
#include "source/arch/tracee.h"
#include "source/arch/x86_64_abi.h"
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

static bool request(long what, pid_t tid, uint64_t address, uint64_t data)
{
	return syscall(SYS_ptrace, what, (long)tid, address, data) == 0;
}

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

void tk_tracee_see_through_call(pid_t tid, struct tk_regs *regs)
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
	return request(SET_REGS, tid, 0, (uintptr_t)regs);
}

bool tk_tracee_inspect(pid_t tid, struct tk_tracee *tracee)
{
	uint64_t regs[REG_COUNT] = { 0 };

	*tracee = (struct tk_tracee){ 0 };
	if (!request(GET_REGS, tid, 0, (uintptr_t)regs))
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
		request(PTRACE_POKEUSER, tid, RAX * sizeof(regs[0]), (uint64_t)-ERESTARTNOHAND);
	if (tracee->is_32_bit || (int64_t)regs[RAX] <= 0)
		return true;
	tracee->call = (struct tk_system_call){ regs[CALL_NUMBER], .done = regs[RAX] };
	for (size_t i = 0; i < TK_COUNT(argument_regs); i++)
		tracee->call.arguments[i] = regs[argument_regs[i]];
	return true;
}

static uint64_t auxiliary_value(pid_t tid, uint64_t wanted)
{
	tk_auto(tk_buffer_clear) struct tk_buffer auxv = { 0 };

	tk_proc_read(tid, "auxv", &auxv);
	for (struct tk_reader r = tk_buffer_reader(&auxv); tk_reader_left(&r);) {
		uint64_t type = tk_read_u64(&r);
		uint64_t value = tk_read_u64(&r);

		if (type == wanted)
			return value;
	}
	return 0;
}

/* The vDSO is an ELF file that ends with its section headers, and zeros fill its last page. A write
 * there gives the process its own copy of that page, as a debugger's breakpoint does. Returns where
 * the code is, or 0. */
static uint64_t place_continuation(pid_t tid)
{
	struct tk_remote remote = tk_remote_of(tid);
	uint64_t vdso_mem_addr = auxiliary_value(tid, AT_SYSINFO_EHDR);
	uint64_t code[sizeof(continuation) / sizeof(uint64_t)];
	uint64_t found[TK_COUNT(code)];
	Elf64_Ehdr header;

	if (!tk_remote_read(&remote, vdso_mem_addr, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;
	uint64_t end = vdso_mem_addr + header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
	uint64_t mem_addr = ((end - 1) | (PAGE_BYTES - 1)) + 1 - sizeof(code);
	if (mem_addr < end || !tk_remote_read(&remote, mem_addr, found, sizeof(found)))
		return 0;
	memcpy(code, continuation, sizeof(code));
	for (size_t i = 0; i < TK_COUNT(code); i++) {
		if (found[i] != code[i] &&
		    (found[i] || !request(PTRACE_POKETEXT, tid, mem_addr + i * sizeof(code[0]), code[i])))
			return 0;
	}
	return mem_addr;
}

/* A write would go ahead in the mapping under a guard page, before it failed at that. */
static bool has_no_guard_page(pid_t tid, uint64_t mem_addr, uint64_t end_mem_addr)
{
	for (uint8_t byte; mem_addr < end_mem_addr; mem_addr = (mem_addr | (PAGE_BYTES - 1)) + 1) {
		if (!tk_read_memory(tid, mem_addr, &byte, 1))
			return false;
	}
	return true;
}

uint64_t tk_tracee_data_address(const struct tk_tracee *tracee, size_t size)
{
	return (tracee->regs.at[TK_X86_RSP] - TK_RED_ZONE_SIZE - size) & ~UINT64_C(15);
}

bool tk_tracee_continue_call(pid_t tid, const struct tk_system_call *call, struct tk_span data,
                             uint64_t floor_mem_addr)
{
	uint64_t regs[REG_COUNT] = { 0 };
	uint64_t saved[SAVED_COUNT];
	uint64_t sp = data.mem_addr - sizeof(saved);
	struct iovec from[] = { { saved, sizeof(saved) }, { (void *)data.bytes, data.len } };
	struct iovec to = { tk_map_pointer(sp), sizeof(saved) + data.len };

	if (sp < floor_mem_addr || !request(GET_REGS, tid, 0, (uintptr_t)regs) ||
	    !has_no_guard_page(tid, sp, regs[RSP]))
		return false;
	for (size_t i = 0; i < SAVED_COUNT; i++)
		saved[i] = regs[saved_regs[i]];
	for (size_t i = 0; i < TK_COUNT(argument_regs); i++)
		regs[argument_regs[i]] = call->arguments[i];
	regs[RAX] = call->number;
	regs[CALL_NUMBER] = UINT64_MAX;
	regs[RSP] = sp;
	return process_vm_writev(tid, from, TK_COUNT(from), &to, 1, 0) == (ssize_t)to.iov_len &&
	       (regs[RIP] = place_continuation(tid)) && request(SET_REGS, tid, 0, (uintptr_t)regs);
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
	regs[RDI] = auxiliary_value(tid, AT_EXECFN);
	regs[RSI] = regs[RSP] + 8;
	regs[RDX] = regs[RSP] + 8 * (argc + 2);
	return regs[RDI] && request(PTRACE_POKETEXT, tid, regs[RIP], mov_59_to_eax_syscall_hlt) &&
	       request(SET_REGS, tid, 0, (uintptr_t)regs);
}
