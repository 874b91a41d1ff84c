/* Finding Go's variables and offsets. The layouts of types are those of internal/abi/type.go. */
#include "runtime/go/arch/arch.h"
#include "runtime/go/go.h"

#define WORD sizeof(uint64_t)
#define MOST_CODE_BYTES 2048
#define MOST_FIELDS 256
#define STRUCT_FIELDS 56
#define FIELD_WORDS 3
#define STACK_BOUNDS_SIZE 16

struct field {
	char name[24];
	uint64_t type_mem_addr;
	uint64_t offset;
};

uint64_t tk_go_find_operand(const struct tk_go_search *search, const char *name,
                            bool (*fits)(const struct tk_go_search *search, uint64_t mem_addr))
{
	tk_auto(tk_vec_clear) tk_mem_addrs operands = { 0 };
	uint8_t code[MOST_CODE_BYTES];
	uint64_t size;
	uint64_t elf_addr = tk_go_find_named(tk_module_go(search->module), name, &size);

	size = TK_MIN(size, sizeof(code));
	if (elf_addr && tk_remote_read(search->remote, search->bias + elf_addr, code, size))
		TK_OF_HOST(tk_go)->list_operands(tk_reader_of(code, size), search->bias + elf_addr,
		                                 &operands);
	for (size_t i = 0; i < operands.len; i++) {
		if (fits(search, operands.at[i]))
			return operands.at[i];
	}
	return 0;
}

/* A name has a byte of flags and a byte of length before it. False after the last field. */
static bool read_field(const struct tk_go_search *search, uint64_t type_mem_addr, uint64_t index,
                       struct field *field)
{
	uint64_t list[2];
	uint64_t words[FIELD_WORDS];
	uint8_t len;

	tk_remote_read(search->remote, type_mem_addr + STRUCT_FIELDS, list, sizeof(list));
	if (list[1] > MOST_FIELDS || index >= list[1] ||
	    !tk_remote_read(search->remote, list[0] + index * sizeof(words), words, sizeof(words)) ||
	    !tk_remote_read(search->remote, words[0] + 1, &len, sizeof(len)))
		return false;
	*field = (struct field){ .type_mem_addr = words[1], .offset = words[2] };
	return tk_remote_read(search->remote, words[0] + 2, field->name,
	                      TK_MIN(len, sizeof(field->name) - 1));
}

/* It is zeroed if there is none. */
static struct field field_named(const struct tk_go_search *search, uint64_t type_mem_addr,
                                const char *name)
{
	struct field field;

	for (uint64_t i = 0; read_field(search, type_mem_addr, i, &field); i++) {
		if (strcmp(field.name, name) == 0)
			return field;
	}
	return (struct field){ 0 };
}

static bool take_goroutine_type(const struct tk_go_search *search, uint64_t type)
{
	struct tk_go_layout *layout = search->layout;
	struct field second;

	if (!read_field(search, type, 1, &second) || strcmp(second.name, "stackguard0") != 0)
		return false;
	/* Before 1.19 the lowest bit of an offset was a flag. */
	unsigned shift = second.offset != STACK_BOUNDS_SIZE;
	struct field context = field_named(search, type, "sched");

	layout->context = (uint32_t)context.offset >> shift;
	layout->context_bp =
		layout->context +
		((uint32_t)field_named(search, context.type_mem_addr, "bp").offset >> shift);
	layout->status = (uint32_t)field_named(search, type, "atomicstatus").offset >> shift;
	layout->reason = (uint32_t)field_named(search, type, "waitreason").offset >> shift;
	layout->labels = (uint32_t)field_named(search, type, "labels").offset >> shift;
	layout->has_label_list =
		field_named(search, type, "syncGroup").offset || field_named(search, type, "bubble").offset;
	return layout->context && layout->context_bp > layout->context && layout->status &&
	       layout->reason && layout->labels;
}

/* The first goroutine is main's, which has a stack and is in the list for good. */
static bool is_goroutine_list(const struct tk_go_search *search, uint64_t mem_addr)
{
	uint64_t slice[3];
	uint64_t bounds[2];

	return tk_remote_read(search->remote, mem_addr, slice, sizeof(slice)) && slice[1] &&
	       slice[1] <= slice[2] && slice[2] <= 2 * slice[1] + 64 &&
	       tk_remote_read(search->remote, tk_remote_word(search->remote, slice[0]), bounds,
	                      sizeof(bounds)) &&
	       bounds[0] && bounds[0] < bounds[1];
}

static bool take_reasons(const struct tk_go_search *search, uint64_t mem_addr)
{
	struct tk_go_layout *layout = search->layout;

	memset(layout->reasons, 0, sizeof(layout->reasons));
	for (size_t i = 1; i < TK_COUNT(layout->reasons); i++) {
		uint64_t text[2];

		if (!tk_remote_read(search->remote, mem_addr + i * sizeof(text), text, sizeof(text)) ||
		    !tk_remote_read(search->remote, text[0], layout->reasons[i],
		                    TK_MIN(text[1], sizeof(layout->reasons[i]) - 1)) ||
		    strcmp(layout->reasons[1], "GC assist marking") != 0)
			return i > 1;
	}
	return true;
}

const char *tk_go_find_layout(struct tk_go_layout *layout, struct tk_module *module,
                              const struct tk_remote *remote, uint64_t bias)
{
	struct tk_go_search search = { module, remote, bias, layout };

	if (!tk_go_find_operand(&search, "runtime.malg", take_goroutine_type))
		return "the type of a goroutine";
	uint64_t list_mem_addr = tk_go_find_operand(&search, "runtime.allgadd", is_goroutine_list);
	if (!list_mem_addr)
		return "the list of goroutines";
	layout->list_elf_addr = list_mem_addr - bias;
	if (!tk_go_find_operand(&search, "runtime.goroutineheader", take_reasons) &&
	    !tk_go_find_operand(&search, "runtime.waitReason.String", take_reasons))
		return "the names of the reasons for waiting";
	return NULL;
}
