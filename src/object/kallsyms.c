/* The kernel's symbols. A line is "ADDRESS TYPE NAME", and then a tab and a module's name. */
#include "object/symbols.h"

/* kallsyms gives no sizes. No function is this long, and the gaps between modules are longer. */
#define LONGEST_FUNCTION (256 * TK_KIB)

/* strtoull takes a third of the time that the whole file needs. */
static uint64_t parse_hex(char **text)
{
	uint64_t value = 0;

	for (;; (*text)++) {
		unsigned digit = (unsigned)**text - '0';
		unsigned letter = (unsigned)**text - 'a';

		if (digit > 9 && letter > 5)
			return value;
		value = value << 4 | (digit <= 9 ? digit : letter + 10);
	}
}

static bool parse_line(char *line, uint64_t base, struct tk_symbol *symbol)
{
	uint64_t address = parse_hex(&line);

	if (!address || line[0] != ' ' || !line[1] || line[2] != ' ')
		return false;
	char type = line[1];
	char *name = line + 3;
	*strchrnul(name, '\t') = '\0';
	/* Data and the padding before functions stay in, nameless, to end the function before them. */
	bool is_function = strchr("tTwW", type) && strncmp(name, "__pfx_", 6) != 0;
	*symbol = (struct tk_symbol){
		.elf_addr = address - base,
		.name = is_function ? name : "",
		.size = LONGEST_FUNCTION,
		.is_local = type == 't',
		.size_is_limit = true,
	};
	return true;
}

bool tk_symbols_add_kallsyms(struct tk_symbols *symbols, struct tk_buffer *text, uint64_t base,
                             struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer owned = *text;

	*text = (struct tk_buffer){ 0 };
	if (!*tk_buffer_string(&owned))
		return true;
	char *line = (char *)owned.data;
	if (!tk_symbols_keep(symbols, &owned))
		return tk_fail_memory(err);
	for (char *end; (end = strchr(line, '\n')); line = end + 1) {
		struct tk_symbol symbol;

		*end = '\0';
		if (parse_line(line, base, &symbol) && !tk_vec_push(&symbols->list, symbol))
			return tk_fail_memory(err);
	}
	return true;
}
