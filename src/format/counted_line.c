#include "format/counted_line.h"

#include <ctype.h>

#include "format/perf_names.h"
#include "format/script_line.h"
#include "runtime/patterns.h"

#define MOST_EXACT_DIGITS 19

static bool is_all(struct tk_slice text, bool (*is_wanted)(char))
{
	for (size_t i = 0; i < text.len; i++) {
		if (!is_wanted(text.at[i]))
			return false;
	}
	return text.len;
}

bool tk_counted_number(struct tk_slice line, uint64_t *number)
{
	*number = line.len > MOST_EXACT_DIGITS ? UINT64_MAX : tk_script_decimal(line);
	return is_all(line, tk_is_digit);
}

/* DTrace's line for the probe that ended it: a CPU, an id, and "FUNCTION:NAME". */
static bool is_probe(struct tk_slice line)
{
	for (int i = 0; i < 2; i++) {
		size_t len = 0;

		while (len < line.len && tk_is_digit(line.at[len]))
			len++;
		if (!len || len == line.len || !tk_is_space(line.at[len]))
			return false;
		line = tk_slice_trim(tk_slice_between(line.at + len, tk_slice_end(line)));
	}
	return tk_slice_find(line, ":");
}

bool tk_counted_is_message(struct tk_slice line)
{
	static const char *const starts[] = { "Attaching ", "Attached ",  "Sampling at ",
		                                  "Tracing ",   "Detaching.", "dtrace: description " };

	for (size_t i = 0; i < TK_COUNT(starts); i++) {
		if (tk_slice_starts(line, starts[i]))
			return true;
	}
	return (tk_slice_starts(line, "CPU") && tk_slice_ends(line, "FUNCTION:NAME")) || is_probe(line);
}

bool tk_counted_thread(struct tk_slice line, struct tk_slice *name, uint64_t *pid)
{
	bool is_dashed = line.len > 1 && *line.at == '-' && tk_is_space(line.at[1]);

	if (!tk_slice_drop_suffix(&line, is_dashed ? ")" : "]"))
		return false;
	const char *open = memrchr(line.at, is_dashed ? '(' : '[', line.len);
	if (!open || open == line.at || !tk_is_space(open[-1]))
		return false;
	*name = tk_slice_trim(tk_slice_between(line.at + is_dashed, open));
	return tk_counted_number(tk_slice_between(open + 1, tk_slice_end(line)), pid);
}

bool tk_counted_take_map(struct tk_slice *line, struct tk_slice *map)
{
	size_t len = 1;

	if (!tk_slice_starts(*line, "@"))
		return false;
	while (len < line->len && (isalnum((unsigned char)line->at[len]) || line->at[len] == '_'))
		len++;
	if (len == line->len || line->at[len] != '[')
		return false;
	*map = (struct tk_slice){ line->at + 1, len - 1 };
	*line = tk_slice_between(line->at + len + 1, tk_slice_end(*line));
	return true;
}

/* What is left once the digits at its end are off, or the hex digits. */
static struct tk_slice without_end(struct tk_slice text, bool (*is_of_end)(char))
{
	while (text.len && is_of_end(text.at[text.len - 1]))
		text.len--;
	return text;
}

bool tk_counted_take_count(struct tk_slice *line, uint64_t *count)
{
	struct tk_slice rest = without_end(*line, tk_is_digit);

	if (!tk_counted_number(tk_slice_between(tk_slice_end(rest), tk_slice_end(*line)), count))
		return false;
	rest = tk_slice_trim_end(rest);
	if (!tk_slice_drop_suffix(&rest, "]:"))
		return false;
	*line = rest;
	return true;
}

static bool is_kernel_module(struct tk_slice module)
{
	return tk_slice_is(module, "unix") || tk_slice_is(module, "genunix") ||
	       tk_slice_is(module, "kernel") || tk_slice_starts(module, "kernel.") ||
	       tk_slice_is(module, "mach_kernel") || tk_perf_module_is_kernel(module);
}

/* Where Linux is entered, or starts a thread of its own. */
static bool is_kernel_entry(const char *name)
{
	/* clang-format off */
	static const char *const patterns[] = {
		"entry_SYS*", "entry_INT80*", "do_syscall_64", "__x64_sys_*", "__arm64_sys_*", "asm_exc_*",
		"asm_sysvec_*", "asm_common_interrupt", "asm_int80_emulation", "ret_from_fork*",
		"secondary_startup_64*", "common_startup_64", "el[01][th]_64_*", "el[01]_sync", "el[01]_irq",
		"__secondary_switched", "__primary_switched", "apic_timer_interrupt", "ret_from_intr", "page_fault",
		"\\[Missed Kernel Stack]", NULL,
	};
	/* clang-format on */

	return tk_matches_any(name, patterns);
}

static void drop_offset(struct tk_slice *symbol)
{
	struct tk_slice hex = without_end(*symbol, tk_is_hex_digit);
	struct tk_slice decimal = without_end(*symbol, tk_is_digit);

	if (hex.len < symbol->len && tk_slice_drop_suffix(&hex, "+0x") && hex.len)
		*symbol = hex;
	else if (decimal.len < symbol->len && tk_slice_drop_suffix(&decimal, "+") && decimal.len)
		*symbol = decimal;
}

/* "MODULE`SYMBOL+0x1f", "SYMBOL+31", or as perf has it, "ADDRESS SYMBOL+31 (MODULE)". */
struct tk_given_frame tk_counted_frame(struct tk_slice line, struct tk_buffer *name)
{
	struct tk_given_frame frame = { 0 };
	struct tk_script_frame as_perf;
	bool is_kernel = tk_slice_drop_suffix(&line, "_[k]");
	struct tk_slice address = line;
	const char *quote = line.len ? memchr(line.at, '`', line.len) : NULL;

	if (quote && quote + 1 < tk_slice_end(line)) {
		frame.binary = tk_slice_take(&line, '`');
		address = line;
	} else if (tk_script_read_frame(line, &as_perf) && as_perf.address.len < line.len &&
	           (tk_is_digit(*line.at) || as_perf.address.len > sizeof(uint64_t))) {
		address = as_perf.address;
		line = as_perf.symbol;
		frame.binary = tk_slice_is(as_perf.module, "[unknown]") ? frame.binary : as_perf.module;
	}
	tk_slice_drop_prefix(&address, "0x");
	is_kernel |= is_all(address, tk_is_hex_digit) && tk_script_hex(address) >> 63;
	drop_offset(&line);
	name->len = 0;
	tk_perf_add_symbol(name, line);
	frame.name = tk_slice_of(tk_buffer_string(name));
	is_kernel |= is_kernel_module(frame.binary) || is_kernel_entry(frame.name.at);
	frame.kind = is_kernel ? TK_KIND_KERNEL : TK_KIND_NATIVE;
	return frame;
}

enum tk_counted_style tk_counted_style_of(struct tk_slice head)
{
	bool is_in_map = false;
	bool has_sign = false; /* that the lines above a number are a stack */

	for (size_t count = 0; head.len && count < TK_SNIFFED_LINES; count++) {
		struct tk_slice raw = tk_line_clean(tk_slice_take(&head, '\n'));
		struct tk_slice line = tk_slice_trim(raw);
		bool is_indented = line.at != raw.at;
		struct tk_slice name;
		uint64_t number;

		tk_slice_drop_prefix(&line, "^C");
		if (tk_counted_take_map(&line, &name))
			is_in_map = !tk_slice_find(line, "]:");
		else if (is_in_map && tk_slice_find(line, "]:"))
			return TK_COUNTED_BPFTRACE;
		/* bcc's offwaketime and wakeuptime join two threads' stacks. */
		if (tk_slice_starts(line, "waker:") || tk_slice_starts(line, "target:"))
			break;
		if (has_sign && is_indented && tk_counted_number(line, &number))
			return TK_COUNTED_PLAIN;
		const char *quote = line.len ? memchr(line.at, '`', line.len) : NULL;
		has_sign |= is_indented ? (quote && !memchr(line.at, ' ', (size_t)(quote - line.at))) ||
		                              tk_counted_thread(line, &name, &number)
		                        : tk_counted_is_message(line);
	}
	return TK_COUNTED_NONE;
}
