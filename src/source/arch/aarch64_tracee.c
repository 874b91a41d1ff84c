/* Before a thread stops, this CPU's kernel has already set its system call to start again or to
 * return, and has forgotten that it was in one. Its result has taken the place of its first
 * argument. */
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "event/stack_top.h"
#include "process/procfs.h"
#include "source/arch/aarch64_abi.h"
#include "source/registers.h"
#include "source/tracee.h"
#include "source/tracee_memory.h"
#include "unwind/arch/aarch64.h"

#define WORD sizeof(uint64_t)
#define REG_COUNT 34 /* in struct user_pt_regs */
#define SMALLEST_PAGE 4096
#define LARGEST_SIGNAL_FRAME (16 * TK_KIB)
#define SET_OF_TLS 0x401
#define SET_OF_SYSTEM_CALL 0x404
#define GET_CALL_INFO 0x420e
#define CALL_INFO_OF_SECCOMP 3

/* From asm-generic/unistd.h. */
enum {
	CALL_IO_GETEVENTS = 4,
	CALL_EPOLL_PWAIT = 22,
	CALL_READ = 63,
	CALL_WRITEV = 66,
	CALL_SENDFILE = 71,
	CALL_SIGTIMEDWAIT = 137,
	CALL_SEMTIMEDOP = 192,
	CALL_SEMOP = 193,
	CALL_ACCEPT = 202,
	CALL_RECVMSG = 212,
	CALL_EXECVE = 221,
	CALL_ACCEPT4 = 242,
	CALL_RECVMMSG = 243,
	CALL_SENDMMSG = 269,
	CALL_GETRANDOM = 278,
	CALL_PREADV2 = 286,
	CALL_PWRITEV2 = 287,
	CALL_IO_URING_ENTER = 426,
	CALL_EPOLL_PWAIT2 = 441,
};

/* Makes the call for the rest of a transfer, and goes back as if from the first. Its frame is
 * below. It leaves the flags alone. It overwrites x16 and x17, as any call of libc's wrapper may. A
 * `ret` needs no landing pad for BTI. */
static const uint32_t continuation[] = {
	TK_A64_SVC,
	0xf94003f1,                        /* ldr x17, [sp]: the bytes done before */
	0xb6f80080,                        /* tbz x0, #63, over the next three */
	0x91000010 | (ENETDOWN - 1) << 10, /* add x16, x0, #ENETDOWN - 1 */
	0xb7f80070, /* tbnz x16, #63, over the next two: a socket reports such an error only once */
	0xd2800000, /* mov x0, #0: any other error after some bytes gives their count */
	0x8b110000, /* add x0, x0, x17 */
	0xa9410be1, /* ldp x1, x2, [sp, #16] */
	0xa94243e3, /* ldp x3, x16, [sp, #32] */
	0xf9401bf1, /* ldr x17, [sp, #48] */
	0x9100021f, /* mov sp, x16 */
	0xd65f0220, /* ret x17 */
};

struct frame {
	uint64_t done;
	uint64_t arguments[4];
	uint64_t sp;
	uint64_t pc;
	uint64_t padding;
};

/* The start of struct ptrace_syscall_info. */
struct call_info {
	uint8_t kind;
	uint64_t pc;
	uint64_t sp;
	uint64_t number;
	uint64_t first_argument;
};

static bool transfer(long request, pid_t tid, unsigned set, void *bytes, size_t size)
{
	return tk_ptrace(request, tid, set, (uintptr_t) & (struct iovec){ bytes, size });
}

static bool get_regs(pid_t tid, uint64_t regs[REG_COUNT])
{
	return transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, regs, REG_COUNT * WORD);
}

static bool set_regs(pid_t tid, uint64_t regs[REG_COUNT])
{
	return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, regs, REG_COUNT * WORD);
}

/* False unless the thread is at the continuation's system call, or just after it. */
static bool read_frame(pid_t tid, uint64_t pc, uint64_t sp, struct frame *frame)
{
	uint64_t start = pc & ~(uint64_t)TK_A64_SIZE;
	struct tk_remote remote = tk_remote_of(tid);
	uint8_t code[sizeof(continuation)];

	return (start + sizeof(code)) % SMALLEST_PAGE == 0 &&
	       tk_remote_read(&remote, start, code, sizeof(code)) &&
	       memcmp(code, continuation, sizeof(code)) == 0 &&
	       tk_remote_read(&remote, sp, frame, sizeof(*frame));
}

static void see_through_call(pid_t tid, struct tk_regs *regs)
{
	struct frame frame;

	if (!read_frame(tid, regs->pc, regs->at[TK_A64_SP], &frame))
		return;
	regs->pc = frame.pc;
	regs->at[TK_A64_SP] = frame.sp;
}

/* Does what the continuation would do next, so that one never comes to lie on top of another. */
static bool end_continuation(pid_t tid, uint64_t regs[REG_COUNT], const struct frame *frame)
{
	int64_t result = (int64_t)regs[0];

	memcpy(regs, frame->arguments, sizeof(frame->arguments));
	regs[0] = result <= -ENETDOWN ? (uint64_t)result : frame->done + (uint64_t)TK_MAX(result, 0);
	regs[TK_A64_SP] = frame->sp;
	regs[TK_A64_PC] = frame->pc;
	return set_regs(tid, regs);
}

/* Only for Linux before 5.3. A recent one overwrites the argument when the number is set. */
static bool read_first_argument_in_proc(pid_t tid, int number, uint64_t *argument)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	int none = -1;
	char *rest;

	if (!transfer(PTRACE_SETREGSET, tid, SET_OF_SYSTEM_CALL, &number, sizeof(number)))
		return false;
	tk_proc_read(tid, "syscall", &text);
	transfer(PTRACE_SETREGSET, tid, SET_OF_SYSTEM_CALL, &none, sizeof(none));
	if (strtol(tk_buffer_string(&text), &rest, 10) != number)
		return false;
	*argument = strtoull(rest, NULL, 16);
	return true;
}

/* The kernel still has the argument, and shows it for what it takes to be a stop of seccomp's. */
static bool read_first_argument(pid_t tid, int number, uint64_t *argument)
{
	siginfo_t stop, of_seccomp = { .si_signo = SIGTRAP };
	struct call_info info = { 0 };

	of_seccomp.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
	if (!tk_ptrace(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)&stop) ||
	    !tk_ptrace(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)&of_seccomp))
		return false;
	tk_ptrace(GET_CALL_INFO, tid, sizeof(info), (uintptr_t)&info);
	tk_ptrace(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)&stop);
	if (!info.pc)
		return read_first_argument_in_proc(tid, number, argument);
	*argument = info.first_argument;
	return info.kind == CALL_INFO_OF_SECCOMP;
}

/* After a handler of the program's own, the argument that the kernel has is that of sigreturn. The
 * handler's frame then still lies below sp. Go's lie on another stack, but Go itself repeats a call
 * that ends early. */
static bool may_follow_handler(pid_t tid, const struct tk_regs *regs)
{
	struct tk_remote remote = tk_remote_of(tid);
	uint64_t sp = regs->at[TK_A64_SP];
	struct tk_goroutine_start goroutine;

	if (tk_find_goroutine(&remote, regs, 0, &goroutine))
		return true;
	for (uint64_t frame = (sp & -(2 * WORD)) - TK_A64_SMALLEST_SIGNAL_FRAME,
	              words[SMALLEST_PAGE / WORD];
	     sp - frame < LARGEST_SIGNAL_FRAME; frame -= sizeof(words)) {
		uint64_t start = frame + TK_A64_SIGNAL_FRAME_TO_SP + 2 * WORD - sizeof(words);

		tk_remote_read(&remote, start, words, sizeof(words));
		for (size_t i = 0; i < TK_COUNT(words); i += 2) {
			if (words[i] == sp && words[i + 1] == regs->pc)
				return true;
		}
	}
	return false;
}

static bool has_type(pid_t tid, uint64_t fd, bool is_socket)
{
	char path[64];
	struct stat file;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)fd);
	return stat(path, &file) == 0 && (file.st_mode & S_IFMT) == (is_socket ? S_IFSOCK : 0);
}

/* Those of signal(7) that fail with EINTR after a stop. Sockets do so if they have a timeout. */
static bool can_start_again(pid_t tid, uint64_t number, uint64_t first)
{
	switch (number) {
	case CALL_IO_GETEVENTS:
	case CALL_SIGTIMEDWAIT:
	case CALL_SEMTIMEDOP:
	case CALL_SEMOP:
		return true;
	case CALL_EPOLL_PWAIT:
	case CALL_EPOLL_PWAIT2:
	case CALL_IO_URING_ENTER:
		return !has_type(tid, first, true);
	case CALL_READ ... CALL_WRITEV:
	case CALL_ACCEPT ... CALL_RECVMSG:
	case CALL_ACCEPT4:
	case CALL_RECVMMSG:
	case CALL_SENDMMSG:
		return has_type(tid, first, true);
	default:
		return false;
	}
}

static bool may_transfer(uint64_t number)
{
	return (number >= CALL_READ && number <= CALL_WRITEV) || number == CALL_SENDFILE ||
	       (number >= CALL_ACCEPT && number <= CALL_RECVMSG) || number == CALL_GETRANDOM ||
	       number == CALL_PREADV2 || number == CALL_PWRITEV2;
}

static bool follows_call(pid_t tid, uint64_t pc)
{
	uint32_t word = 0;

	tk_read_memory(tid, pc - TK_A64_SIZE, (uint8_t *)&word, sizeof(word));
	return word == TK_A64_SVC;
}

static bool inspect(pid_t tid, int signal, struct tk_tracee *tracee)
{
	uint64_t regs[REG_COUNT] = { 0 };
	struct frame frame;

	if (!get_regs(tid, regs))
		return false;
	/* For 32-bit code the kernel gives 18 registers of 32 bits. */
	if (!regs[TK_A64_PC]) {
		tracee->is_32_bit = true;
		tk_regs_set(&tracee->regs, TK_A64_SP, regs[6] >> 32);
		tracee->regs.pc = regs[7] >> 32;
		return true;
	}
	bool is_after_call = follows_call(tid, regs[TK_A64_PC]);
	bool was_continued = is_after_call && read_frame(tid, regs[TK_A64_PC], regs[TK_A64_SP], &frame);
	if (was_continued && !end_continuation(tid, regs, &frame))
		return false;
	tk_read_pt_regs(tk_reader_of(regs, sizeof(regs)), &tracee->regs);
	transfer(PTRACE_GETREGSET, tid, SET_OF_TLS, &tracee->thread_pointer, WORD);
	struct tk_system_call call = { regs[TK_A64_SYSTEM_CALL], .done = regs[0] };
	bool is_interrupted = -regs[0] == EINTR;
	memcpy(call.arguments, regs, sizeof(call.arguments));
	if (!is_after_call || !(is_interrupted || ((int64_t)regs[0] > 0 && may_transfer(call.number))))
		return true;
	if (was_continued)
		call.arguments[0] = frame.arguments[0];
	else if (may_follow_handler(tid, &tracee->regs) ||
	         !read_first_argument(tid, (int)call.number, call.arguments))
		return true;
	if (!is_interrupted) {
		tracee->call = call;
	} else if (can_start_again(tid, call.number, call.arguments[0]) &&
	           !tk_tracee_has_own_interruption(tid, signal)) {
		regs[0] = call.arguments[0];
		regs[TK_A64_PC] -= TK_A64_SIZE;
		set_regs(tid, regs);
	}
	return true;
}

static bool continue_call(pid_t tid, const struct tk_tracee *tracee,
                          const struct tk_system_call *call, struct tk_span data,
                          uint64_t floor_mem_addr)
{
	struct frame frame = { tracee->call.done, .sp = tracee->regs.at[TK_A64_SP], tracee->regs.pc };
	uint64_t regs[REG_COUNT] = { 0 };

	memcpy(frame.arguments, tracee->call.arguments, sizeof(frame.arguments));
	if (!get_regs(tid, regs) ||
	    !tk_tracee_push(tid, frame.sp, data, &frame, sizeof(frame), floor_mem_addr))
		return false;
	memcpy(regs, call->arguments, sizeof(call->arguments));
	regs[TK_A64_SP] = data.mem_addr - sizeof(frame);
	return (regs[TK_A64_PC] = tk_tracee_place_code(tid, continuation, sizeof(continuation))) &&
	       set_regs(tid, regs);
}

/* The exec has yet to put its result in x0, so the path goes by way of x3. The code that we spoil
 * goes with the next exec. */
static bool repeat_exec(pid_t tid)
{
	static const uint64_t mov_x3_to_x0_svc = 0xaa0303e0 | (uint64_t)TK_A64_SVC << 32;
	uint64_t regs[REG_COUNT] = { 0 };

	if (!get_regs(tid, regs) || !regs[TK_A64_PC] ||
	    !tk_tracee_find_arguments(tid, regs[TK_A64_SP], &regs[1], &regs[2]))
		return false;
	regs[3] = tk_tracee_auxiliary_value(tid, AT_EXECFN);
	regs[TK_A64_SYSTEM_CALL] = CALL_EXECVE;
	return regs[3] && tk_ptrace(PTRACE_POKETEXT, tid, regs[TK_A64_PC], mov_x3_to_x0_svc) &&
	       tk_ptrace(PTRACE_POKETEXT, tid, regs[TK_A64_PC] + WORD, 0) && set_regs(tid, regs);
}

const struct tk_tracee_arch tk_tracee_aarch64 = { inspect, repeat_exec, continue_call,
	                                              see_through_call };
