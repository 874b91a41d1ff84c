#include "source/kernel/perf_sample.h"

#include <linux/perf_event.h>

#include "source/registers.h"

#define CONTEXT_USER_DEFERRED (-640) /* which headers before Linux 6.19 lack */

/* The addresses that follow a context marker in a call chain, up to the next marker. */
static struct tk_reader part_of_chain(struct tk_reader chain, uint64_t context)
{
	while (tk_reader_left(&chain) && tk_read_u64(&chain) != context)
		continue;
	struct tk_reader end = chain;
	size_t len = 0;
	while (tk_reader_left(&end) && tk_read_u64(&end) < (uint64_t)PERF_CONTEXT_MAX)
		len += sizeof(uint64_t);
	return tk_read_slice(&chain, len);
}

struct tk_perf_chain tk_perf_read_chain(struct tk_reader *r)
{
	uint64_t depth = tk_read_u64(r);
	struct tk_reader chain = tk_read_slice(r, TK_MIN(depth, UINT16_MAX) * sizeof(uint64_t));
	struct tk_reader cookie = part_of_chain(chain, (uint64_t)CONTEXT_USER_DEFERRED);

	return (struct tk_perf_chain){ part_of_chain(chain, (uint64_t)PERF_CONTEXT_KERNEL),
		                           part_of_chain(chain, (uint64_t)PERF_CONTEXT_USER),
		                           tk_read_u64(&cookie) };
}

static bool begin(struct tk_sample_builder *builder, const struct tk_perf_chain *chain,
                  size_t stack_bytes)
{
	struct tk_sample_room room = {
		.kernel_frames = chain->kernel.len / sizeof(uint64_t),
		.fp_frames = chain->user.len / sizeof(uint64_t),
		.spans = 1,
		.stack_bytes = stack_bytes,
	};

	return tk_sample_begin(builder, &room, chain->kernel.data, chain->user.data);
}

struct tk_event *tk_perf_read_snapshot(struct tk_reader *r, const struct tk_perf_chain *chain,
                                       const struct tk_arch *arch, uint64_t regs_mask)
{
	uint64_t abi = tk_read_u64(r);
	struct tk_regs regs = { 0 };
	struct tk_sample_builder builder;

	if (abi != PERF_SAMPLE_REGS_ABI_NONE)
		tk_read_perf_regs(arch, r, regs_mask, &regs);
	struct tk_reader stack = tk_read_slice(r, tk_read_u64(r));
	uint64_t copied = stack.len ? tk_read_u64(r) : 0;
	if (copied > stack.len)
		tk_reader_spoil(r);
	if (r->bad || !begin(&builder, chain, copied))
		return NULL;
	tk_sample_add_memory(&builder, regs.at[arch->sp_reg], stack.data, copied);
	struct tk_snapshot *snapshot = &builder.event->sample.snapshot;
	snapshot->regs = regs;
	snapshot->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	snapshot->stack_is_cut = copied && copied == stack.len;
	return builder.event;
}

struct tk_event *tk_perf_chain_snapshot(const struct tk_perf_chain *chain)
{
	struct tk_sample_builder builder;

	if (!begin(&builder, chain, 0))
		return NULL;
	builder.event->sample.snapshot.is_chain_only = true;
	return builder.event;
}
