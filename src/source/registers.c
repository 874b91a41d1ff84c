#include "source/registers.h"

#include "event/stack_top.h"
#include "source/arch/arch.h"

#define HOST TK_OF_HOST(tk_source)

static void read_regs(const struct tk_source_arch *arch, struct tk_reader *r,
                      struct tk_reg_order order, struct tk_regs *regs)
{
	for (size_t i = 0; i < order.len; i++) {
		uint64_t value = tk_read_u64(r);

		if (order.at[i] != TK_SKIPPED_REG)
			tk_regs_set(regs, order.at[i], value);
	}
	regs->pc = regs->at[arch->unwinding->pc_reg];
}

uint64_t tk_perf_regs_mask(void)
{
	return HOST->perf_mask;
}

void tk_read_perf_regs(const struct tk_arch *cpu, struct tk_reader *r, uint64_t mask,
                       struct tk_regs *regs)
{
	const struct tk_source_arch *arch = tk_source_arch_of(cpu);
	uint8_t order[64];
	size_t count = 0;

	for (; mask; mask &= mask - 1) {
		uint64_t bit = mask & -mask;

		order[count++] = bit & arch->perf_mask
		                     ? arch->perf_regs.at[__builtin_popcountll(arch->perf_mask & (bit - 1))]
		                     : TK_SKIPPED_REG;
	}
	read_regs(arch, r, (struct tk_reg_order){ order, count }, regs);
}

bool tk_read_pt_regs(struct tk_reader r, struct tk_regs *regs)
{
	bool is_32_bit = HOST->is_32_bit(r);

	read_regs(HOST, &r, HOST->pt_regs, regs);
	return !is_32_bit;
}

void tk_read_hook_regs(struct tk_reader r, struct tk_regs *regs)
{
	read_regs(HOST, &r, HOST->hook_regs, regs);
}

void tk_read_signal_regs(const void *context, struct tk_regs *regs)
{
	struct tk_reader r = tk_reader_of((const uint8_t *)context + HOST->signal_regs_offset,
	                                  HOST->signal_regs.len * sizeof(uint64_t));

	read_regs(HOST, &r, HOST->signal_regs, regs);
}

bool tk_signal_may_follow_kernel(const void *context)
{
	return HOST->signal_may_follow_kernel(context);
}

struct tk_sleep_point tk_sleep_point_of(const struct tk_regs *regs, long number)
{
	struct tk_sleep_point point = { regs->at[HOST->unwinding->sp_reg], regs->pc, number,
		                            .is_in_call = number >= 0 };

	for (size_t i = 0; i < TK_COUNT(point.arguments); i++)
		point.arguments[i] = regs->at[HOST->argument_regs[i]];
	return point;
}

void tk_read_sleep_point_regs(const struct tk_sleep_point *sleep_point, struct tk_regs *regs)
{
	regs->pc = sleep_point->pc;
	tk_regs_set(regs, HOST->unwinding->sp_reg, sleep_point->sp);
	for (size_t i = 0; sleep_point->is_in_call && i < TK_COUNT(sleep_point->arguments); i++)
		tk_regs_set(regs, HOST->argument_regs[i], sleep_point->arguments[i]);
}

static bool read_goroutine(const struct tk_remote *remote, uint64_t mem_addr,
                           struct tk_goroutine_start *goroutine)
{
	return mem_addr % sizeof(uint64_t) == 0 &&
	       tk_remote_read(remote, mem_addr, goroutine, sizeof(*goroutine)) &&
	       tk_goroutine_has(goroutine, goroutine->bottom);
}

uint64_t tk_find_goroutine(const struct tk_remote *remote, const struct tk_regs *regs,
                           uint64_t thread_pointer, struct tk_goroutine_start *goroutine)
{
	uint64_t mem_addr = tk_regs_has(regs, HOST->goroutine_reg) ? regs->at[HOST->goroutine_reg] : 0;

	if (read_goroutine(remote, mem_addr, goroutine) &&
	    tk_goroutine_has(goroutine, regs->at[HOST->unwinding->sp_reg]))
		return mem_addr;
	if (thread_pointer &&
	    (mem_addr = tk_remote_word(remote, thread_pointer +
	                                           (uint64_t)(int64_t)HOST->goroutine_tls_offset)) &&
	    read_goroutine(remote, mem_addr, goroutine))
		return mem_addr;
	*goroutine = (struct tk_goroutine_start){ 0 };
	return 0;
}

uint64_t tk_read_cgo_link(const struct tk_remote *remote, uint64_t mem_addr, uint64_t *depth)
{
	uint64_t link[TK_CGO_LINK_WORDS];

	tk_remote_read(remote, mem_addr, link, sizeof(link));
	*depth = link[!HOST->cgo_link_goroutine_index];
	return link[HOST->cgo_link_goroutine_index];
}

size_t tk_red_zone_size(void)
{
	return HOST->red_zone_size;
}

uint64_t tk_interrupted_sp(const struct tk_span *stack)
{
	return HOST->interrupted_sp(stack);
}
