/* Perf maps and jitdump files. */
#include "fuzz.h"

#include "base/util.h"
#include "runtime/jit/register.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	tk_auto(tk_jit_register_clear) struct tk_jit_register names = { 0 };

	tk_jit_read_perf_map(&names, tk_reader_of(data, len), 0);
	tk_jit_read_jitdump(&names, tk_reader_of(data, len), 0);
	tk_auto_free uint32_t *ids = calloc(names.entries.len + 1, sizeof(*ids));
	if (ids && len % 2)
		tk_jit_register_compact(&names, len, ids);
	for (size_t i = 0; i < names.entries.len; i++) {
		uint64_t mem_addr = names.entries.at[i].mem_addr;
		uint32_t entry = tk_jit_register_find(&names, mem_addr, len);

		if (entry)
			tk_jit_register_line(&names, entry, mem_addr);
	}
	return 0;
}
