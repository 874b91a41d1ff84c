#include "runtime/runtime.h"

#include "process/launch.h"
#include "process/root.h"

const struct tk_runtime *const tk_runtimes[] = { &tk_runtime_ruby,
	                                             &tk_runtime_python,
	                                             &tk_runtime_hotspot,
	                                             &tk_runtime_v8,
	                                             &tk_runtime_go,
	                                             &tk_runtime_ocaml,
	                                             NULL };

size_t tk_runtime_copy_space(const struct tk_runtime *until)
{
	size_t size = 0;

	for (size_t i = 0; tk_runtimes[i] != until; i++)
		size += tk_runtimes[i]->has_recipes ? tk_runtimes[i]->copy_space() : 0;
	return size;
}

const void *tk_vm_take_copy(const struct tk_span *copy, size_t frame_size,
                            struct tk_vm_thread *thread)
{
	*thread = (struct tk_vm_thread){ 0 };
	if (copy->len < sizeof(*thread))
		return NULL;
	memcpy(thread, copy->bytes, sizeof(*thread));
	thread->frame_count =
		(uint32_t)TK_MIN(thread->frame_count, (copy->len - sizeof(*thread)) / frame_size);
	return copy->bytes + sizeof(*thread);
}

void tk_runtime_recognise(struct tk_module *module)
{
	tk_auto(tk_exports_clear) struct tk_exports exports = { module->elf };

	if (module->is_recognised)
		return;
	module->is_recognised = true;
	for (size_t i = 0; module->elf && !module->runtime && tk_runtimes[i]; i++) {
		if ((module->origin = tk_runtimes[i]->recognise(module, &exports)))
			module->runtime = tk_runtimes[i];
	}
	if (module->runtime && module->runtime->is_linked_in)
		module->origin = TK_ORIGIN_NONE;
}

bool tk_runtime_is_plumbing(const char *runtime, const char *function)
{
	for (size_t i = 0; tk_runtimes[i]; i++) {
		if (tk_runtimes[i]->is_plumbing && strcmp(tk_runtimes[i]->name, runtime) == 0)
			return tk_runtimes[i]->is_plumbing(function);
	}
	return false;
}

/* Any word can be the program, as after `env` or `timeout 5`. */
const struct tk_runtime *tk_runtime_expected_in(char *const *command)
{
	enum {
		MOST_WORDS = 16
	};

	for (size_t n = 0; n < MOST_WORDS && command[n]; n++) {
		tk_auto_close int fd = tk_reopen_regular(tk_find_program(command[n]));
		uint8_t start[1024];
		ssize_t len = fd < 0 ? 0 : read(fd, start, sizeof(start));

		for (size_t i = 0; tk_runtimes[i]; i++) {
			if (tk_runtimes[i]->has_recipes &&
			    tk_runtimes[i]->is_suggested_by(command[n],
			                                    tk_reader_of(start, (size_t)TK_MAX(len, 0))))
				return tk_runtimes[i];
		}
	}
	return NULL;
}
