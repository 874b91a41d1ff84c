#include "perfdata/archive_kernel.h"

#include "base/text.h"
#include "process/root.h"

static bool is_running_build(const char *build_id)
{
	tk_auto(tk_buffer_clear) struct tk_buffer notes = { 0 };

	tk_buffer_add_file(&notes, "/sys/kernel/notes");
	tk_auto_free char *hex = malloc(2 * notes.len + 1);
	if (hex)
		tk_format_hex(hex, tk_buffer_reader(&notes));
	return hex && strstr(hex, build_id);
}

/* 0 if it is not there, or its address is hidden. */
static uint64_t address_in(struct tk_buffer *kallsyms, const char *symbol)
{
	const char *text = tk_buffer_string(kallsyms);
	char ending[80];

	snprintf(ending, sizeof(ending), " %s\n", symbol);
	const char *line = strstr(text, ending);
	while (line && line > text && line[-1] != '\n')
		line--;
	return line ? strtoull(line, NULL, 16) : 0;
}

bool tk_archive_is_running_kernel(const struct tk_region *code)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	return tk_buffer_add_file(&text, "/proc/kallsyms") && code->start_mem_addr &&
	       address_in(&text, "_text") == code->start_mem_addr &&
	       address_in(&text, "_etext") == code->end_mem_addr;
}

/* The kernel moves as a whole from one start to the next, but its modules and BPF programs do not.
 */
static bool add_kallsyms(int fd, const char *anchor, uint64_t anchor_mem_addr, bool may_have_moved,
                         struct tk_symbols *symbols)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	bool is_read = fd >= 0 && tk_buffer_add_fd(&text, fd);
	uint64_t base = is_read ? address_in(&text, anchor) : 0;

	tk_close(&fd);
	if (!base || (base != anchor_mem_addr && !may_have_moved))
		return false;
	const char *module = base == anchor_mem_addr ? NULL : strstr(tk_buffer_string(&text), "\t[");
	if (module)
		text.len = (size_t)(module - (const char *)text.data);
	return tk_symbols_add_kallsyms(symbols, &text, base, NULL) && tk_symbols_sort(symbols, NULL);
}

bool tk_archive_kernel_symbols(const struct tk_archive *archive, const char *build_id,
                               const char *anchor, uint64_t anchor_mem_addr,
                               struct tk_symbols *symbols)
{
	const char *given = archive->places.kallsyms;

	if (given)
		return add_kallsyms(tk_open_regular(given), anchor, anchor_mem_addr, true, symbols);
	return add_kallsyms(tk_archive_open_cached(archive, build_id, "/kallsyms"), anchor,
	                    anchor_mem_addr, true, symbols) ||
	       ((*build_id ? is_running_build(build_id) : archive->is_this_kernel) &&
	        add_kallsyms(tk_open_regular("/proc/kallsyms"), anchor, anchor_mem_addr, *build_id,
	                     symbols));
}
