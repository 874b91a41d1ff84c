#include "runtime/hotspot/interpreter.h"

#include "base/text.h"

#define LARGEST_INTERPRETER (4 * TK_MIB)
#define SMALLEST_CODELET 16

void tk_hotspot_interpreter_clear(struct tk_hotspot_interpreter *interpreter)
{
	tk_code_clear(&interpreter->code);
	tk_vec_clear(&interpreter->entries);
}

void tk_hotspot_interpreter_read(struct tk_hotspot_interpreter *interpreter,
                                 const struct tk_hotspot_vm *vm)
{
	struct tk_code *code = &interpreter->code;
	uint64_t queue = tk_jvm_static(vm, TK_JVM_INTERPRETER);
	uint64_t size = tk_jvm_get(vm, queue, TK_JVM_QUEUE_END);

	if (!size || size == code->window.len)
		return;
	code->elf_addr = tk_jvm_get(vm, queue, TK_JVM_QUEUE_BUFFER);
	code->window.len = interpreter->entries.len = 0;
	if (size > LARGEST_INTERPRETER || !tk_buffer_extend(&code->window, size) ||
	    !tk_remote_read(&vm->remote, code->elf_addr, code->window.data, size))
		code->window.len = 0;
	for (uint64_t at = 0, len; at < code->window.len; at += len) {
		struct tk_reader codelet = tk_reader_of(code->window.data + at, code->window.len - at);
		char text[32];

		len = tk_jvm_pick(vm, &codelet, TK_JVM_CODELET_SIZE);
		if (len < SMALLEST_CODELET || len > codelet.len)
			return;
		tk_remote_string(&vm->remote, tk_jvm_pick(vm, &codelet, TK_JVM_CODELET_DESCRIPTION), text,
		                 sizeof(text));
		if (tk_starts_with(text, "method entry point"))
			(void)tk_vec_push(
				&interpreter->entries,
				(struct tk_hotspot_entry){ code->elf_addr + at, code->elf_addr + at + len });
	}
}

const struct tk_hotspot_entry *tk_hotspot_entry_at(const struct tk_hotspot_interpreter *interpreter,
                                                   uint64_t mem_addr)
{
	size_t rank = tk_vec_rank(&interpreter->entries, mem_addr);

	return rank && mem_addr < interpreter->entries.at[rank - 1].end_mem_addr
	           ? &interpreter->entries.at[rank - 1]
	           : NULL;
}
