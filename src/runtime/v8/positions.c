#include "runtime/v8/positions.h"

/* Its lowest bit is the sign. */
static uint64_t read_signed(struct tk_reader *r)
{
	uint64_t bits = tk_read_uleb(r);

	return bits >> 1 ^ -(bits & 1);
}

/* Pairs of changes. The offset's is negated, less 1, where no statement begins. Offsets start
 * from -1, which stands for the function's entry. */
void tk_v8_decode_sources(tk_v8_runs *runs, struct tk_reader r)
{
	struct tk_v8_run run = { 0 };
	bool ok = true;

	runs->len = 0;
	while (ok && tk_reader_left(&r)) {
		uint64_t step = read_signed(&r);

		run.offset += (uint32_t)((int64_t)step < 0 ? ~step : step);
		run.value += read_signed(&r);
		ok =
			!r.bad && tk_vec_push(runs, (struct tk_v8_run){ run.offset - !!run.offset, run.value });
	}
	runs->len = ok ? runs->len : 0;
}

/* The first two bytecodes are prefixes that widen the next, as are the debugger's copies of them.
 */
static size_t size_at(const struct tk_reader *bytecode, size_t offset,
                      const struct tk_v8_layout *layout)
{
	enum {
		PREFIXES = 4
	};
	struct tk_reader r = tk_reader_at(bytecode, offset);
	uint8_t first = tk_read_u8(&r);
	size_t size = first < PREFIXES ? layout->bytecode_sizes[1 + first % 2][tk_read_u8(&r)]
	                               : layout->bytecode_sizes[0][first];

	return r.bad || !size ? 0 : size + (first < PREFIXES);
}

/* The size of the prologue's machine code, and then that of each bytecode's. */
void tk_v8_decode_baseline(tk_v8_runs *runs, struct tk_reader r, struct tk_reader bytecode,
                           const struct tk_v8_layout *layout)
{
	struct tk_v8_run run = { (uint32_t)tk_read_uleb(&r) };
	size_t size;

	runs->len = 0;
	while (tk_reader_left(&r) && (size = size_at(&bytecode, run.value, layout)) &&
	       tk_vec_push(runs, run)) {
		run.offset += (uint32_t)tk_read_uleb(&r);
		run.value += size;
	}
	runs->len = run.value == bytecode.len ? runs->len : 0;
}

const struct tk_v8_run *tk_v8_run_at(const tk_v8_runs *runs, uint64_t offset)
{
	size_t rank = tk_vec_rank(runs, offset);

	return runs->len ? &runs->at[rank - !!rank] : NULL;
}
