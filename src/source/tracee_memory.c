#include "source/tracee_memory.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/map.h"
#include "base/util.h"
#include "process/procfs.h"
#include "process/remote.h"

#define WORD sizeof(uint64_t)

bool tk_ptrace(long request, pid_t tid, uint64_t address, uint64_t data)
{
	return syscall(SYS_ptrace, request, (long)tid, address, data) == 0;
}

uint64_t tk_tracee_auxiliary_value(pid_t tid, uint64_t type)
{
	tk_auto(tk_buffer_clear) struct tk_buffer auxv = { 0 };

	tk_proc_read(tid, "auxv", &auxv);
	for (struct tk_reader r = tk_buffer_reader(&auxv); tk_reader_left(&r);) {
		uint64_t found = tk_read_u64(&r);
		uint64_t value = tk_read_u64(&r);

		if (found == type)
			return value;
	}
	return 0;
}

static uint64_t next_page(uint64_t mem_addr)
{
	return (mem_addr | ((uint64_t)getpagesize() - 1)) + 1;
}

/* The vDSO is an ELF file that ends with its section headers, and zeros fill its last page. A write
 * there gives the process its own copy of that page, as a debugger's breakpoint does. */
uint64_t tk_tracee_place_code(pid_t tid, const void *code, size_t size)
{
	struct tk_remote remote = tk_remote_of(tid);
	uint64_t vdso_mem_addr = tk_tracee_auxiliary_value(tid, AT_SYSINFO_EHDR);
	Elf64_Ehdr header;

	if (!tk_remote_read(&remote, vdso_mem_addr, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;
	uint64_t end = vdso_mem_addr + header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
	uint64_t start = next_page(end - 1) - size;
	for (struct tk_reader r = tk_reader_of(code, size); tk_reader_left(&r);) {
		uint64_t mem_addr = start + r.pos;
		uint64_t word = tk_read_u64(&r);
		uint64_t found;

		if (start < end || !tk_remote_read(&remote, mem_addr, &found, WORD) ||
		    (found != word && (found || !tk_ptrace(PTRACE_POKETEXT, tid, mem_addr, word))))
			return 0;
	}
	return start;
}

bool tk_tracee_push(pid_t tid, uint64_t sp, struct tk_span data, const void *frame, size_t size,
                    uint64_t floor_mem_addr)
{
	uint64_t start = data.mem_addr - size;
	struct iovec from[] = { { (void *)frame, size }, { (void *)data.bytes, data.len } };
	struct iovec to = { tk_map_pointer(start), size + data.len };
	uint8_t byte;

	/* A write would go ahead in the mapping under a guard page, before it failed at that. */
	for (uint64_t mem_addr = start; mem_addr < sp; mem_addr = next_page(mem_addr)) {
		if (!tk_read_memory(tid, mem_addr, &byte, 1))
			return false;
	}
	return start >= floor_mem_addr &&
	       process_vm_writev(tid, from, TK_COUNT(from), &to, 1, 0) == (ssize_t)to.iov_len;
}

bool tk_tracee_find_arguments(pid_t tid, uint64_t sp, uint64_t *argv, uint64_t *envp)
{
	uint64_t argc;

	if (tk_read_memory(tid, sp, (uint8_t *)&argc, WORD) != WORD)
		return false;
	*argv = sp + WORD;
	*envp = sp + WORD * (argc + 2);
	return true;
}
