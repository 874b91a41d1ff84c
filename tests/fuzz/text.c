/* Text from the kernel and from binaries: maps, kallsyms, and mangled names. */
#include "fuzz.h"

#include "object/demangle.h"
#include "object/symbols.h"
#include "process/procfs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	tk_auto_free char *maps = strndup((const char *)data, len);
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	tk_auto(tk_symbols_clear) struct tk_symbols symbols = { 0 };
	struct tk_region region;

	tk_demangle(maps, &text);
	tk_proc_field(maps, "Uid");
	for (char *rest = maps; tk_proc_next_mapping(&rest, &region);)
		continue;
	text.len = 0;
	tk_buffer_add(&text, data, len);
	if (tk_symbols_add_kallsyms(&symbols, &text, 0, NULL) && tk_symbols_sort(&symbols, NULL))
		tk_symbols_find(&symbols, len);
	return 0;
}
