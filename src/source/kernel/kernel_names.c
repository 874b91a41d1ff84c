#include "source/kernel/kernel_names.h"

#include <linux/bpf.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include "base/text.h"

#define KALLSYMS "/proc/kallsyms"

/* The file is sorted, and only per-CPU offsets come before the code. */
uint64_t tk_kernel_base(void)
{
	tk_auto_fclose FILE *file = fopen(KALLSYMS, "re");
	char line[1024];

	for (int i = 0; file && i < 5000 && fgets(line, sizeof(line), file); i++) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		if (tk_starts_with(rest, " T ") || tk_starts_with(rest, " t "))
			return address;
	}
	return 0;
}

/* The kernel's code lies in the last 4 GiB, so offsets stay positive and under 2^45. */
uint64_t tk_kernel_random_base(void)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
		return 0;
	return UINT64_MAX - UINT32_MAX - (random >> 20);
}

static bool ask_program(struct tk_kernel_names *names, uint64_t offset)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	names->query.mem_addr = names->base_mem_addr + offset;
	request.test.prog_fd = (uint32_t)names->program_fd;
	request.test.ctx_in = (uintptr_t)&names->query;
	request.test.ctx_size_in = sizeof(names->query);
	return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request)) == 0;
}

static void read_kallsyms(struct tk_kernel_names *names)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	names->has_kallsyms = true;
	if (names->load)
		names->load(names->context, &names->kallsyms);
	else if (!tk_buffer_add_file(&text, KALLSYMS) ||
	         !tk_symbols_add_kallsyms(&names->kallsyms, &text, names->base_mem_addr, NULL) ||
	         !tk_symbols_sort(&names->kallsyms, NULL))
		tk_symbols_clear(&names->kallsyms);
}

const char *tk_kernel_name(struct tk_kernel_names *names, uint64_t offset)
{
	char *answer = names->query.name;

	/* It answers "NAME", "NAME [MODULE]", or the address if it has no name. */
	if (names->program_fd >= 0 && ask_program(names, offset)) {
		answer[sizeof(names->query.name) - 1] = '\0';
		*strchrnul(answer, ' ') = '\0';
		return tk_starts_with(answer, "0x") ? NULL : answer;
	}
	if (!names->has_kallsyms)
		read_kallsyms(names);
	const struct tk_symbol *symbol = tk_symbols_find(&names->kallsyms, offset);
	return symbol ? symbol->name : NULL;
}

void tk_kernel_names_clear(struct tk_kernel_names *names)
{
	tk_close(&names->program_fd);
	tk_symbols_clear(&names->kallsyms);
}
