/* V8's tables from an offset in some code to where that came from. Any thread. */
#pragma once

#include "base/reader.h"
#include "base/vec.h"
#include "runtime/v8/layout.h"

struct tk_v8_run {
	uint64_t offset; /* from which on this holds */
	uint64_t value;
};

typedef TK_VEC(struct tk_v8_run) tk_v8_runs;

/* These leave the runs empty if the table is malformed. The values of the first are sources. */
void tk_v8_decode_sources(tk_v8_runs *runs, struct tk_reader r);
/* For baseline code, whose values are offsets in its bytecode. */
void tk_v8_decode_baseline(tk_v8_runs *runs, struct tk_reader r, struct tk_reader bytecode,
                           const struct tk_v8_layout *layout);

/* Before the first run it is the first. NULL if there is none. */
const struct tk_v8_run *tk_v8_run_at(const tk_v8_runs *runs, uint64_t offset);

/* A *source* is a SourcePosition of src/codegen/source-position.h. This gives its position in its
 * script plus 1, or 0. */
static inline uint32_t tk_v8_source_position(uint64_t source)
{
	return source & 1 ? 0 : (uint32_t)(source >> 1) % (1U << 30);
}

/* Which inlined call it is in, plus 1; or 0. */
static inline uint16_t tk_v8_source_inlining(uint64_t source)
{
	return (uint16_t)(source >> 31);
}
