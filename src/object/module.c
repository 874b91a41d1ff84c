#include "object/module.h"

#include <stdatomic.h>

#include "object/debug_file.h"

struct tk_module *tk_module_new(uint32_t id, const char *path, struct tk_elf *elf,
                                const struct tk_debug_search *search)
{
	struct tk_module *module = calloc(1, sizeof(*module));

	if (!module || !(module->path = strdup(path))) {
		tk_elf_free(elf);
		free(module);
		return NULL;
	}
	module->id = id;
	module->elf = elf;
	module->search = *search;
	module->holds = 1;
	pthread_mutex_init(&module->holds_lock, NULL);
	pthread_mutex_init(&module->lock, NULL);
	if (elf && elf->sections_damaged)
		module->problem = strdup("it is damaged: its section headers cannot be read");
	return module;
}

void tk_module_free(struct tk_module *module)
{
	if (!module)
		return;
	tk_cfi_clear(&module->eh_frame);
	tk_cfi_clear(&module->debug_frame);
	tk_go_free(module->go);
	tk_elf_free(module->elf);
	pthread_mutex_destroy(&module->holds_lock);
	pthread_mutex_destroy(&module->lock);
	free(module->runtime_data);
	free(module->problem);
	free(module->path);
	free(module);
}

void tk_module_hold(struct tk_module *module)
{
	if (!module)
		return;
	pthread_mutex_lock(&module->holds_lock);
	module->holds++;
	pthread_mutex_unlock(&module->holds_lock);
}

void tk_module_release(struct tk_module *module)
{
	if (!module)
		return;
	pthread_mutex_lock(&module->holds_lock);
	if (!--module->holds && module->elf)
		tk_close(&module->elf->fd);
	pthread_mutex_unlock(&module->holds_lock);
}

bool tk_module_try_to_hold(struct tk_module *module)
{
	pthread_mutex_lock(&module->holds_lock);
	bool is_open = module->holds;
	module->holds += is_open;
	pthread_mutex_unlock(&module->holds_lock);
	return is_open;
}

static bool load_eh_frame(struct tk_module *module, struct tk_error *err)
{
	return tk_cfi_load_eh_frame(&module->eh_frame, module->elf, err);
}

static bool load_debug_frame(struct tk_module *module, struct tk_error *err)
{
	tk_auto(tk_elf_free_local) struct tk_elf *debug = NULL;

	if (!tk_elf_section(module->elf, ".debug_frame"))
		debug = tk_debug_file_find(&module->search, module->elf, module->path);
	return tk_cfi_load_debug_frame(&module->debug_frame, debug ?: module->elf, err);
}

static bool load_go(struct tk_module *module, struct tk_error *err)
{
	module->go = tk_go_load(module->elf, err);
	return module->go;
}

static void load_once(struct tk_module *module, bool *loaded,
                      bool (*load)(struct tk_module *, struct tk_error *))
{
	pthread_mutex_lock(&module->lock);
	if (!*loaded && module->elf) {
		struct tk_error err = { 0 };

		if (!load(module, &err))
			tk_module_note_problem(module, &err);
	}
	*loaded = true;
	pthread_mutex_unlock(&module->lock);
}

const struct tk_cfi *tk_module_eh_frame(struct tk_module *module)
{
	load_once(module, &module->has_eh_frame, load_eh_frame);
	return &module->eh_frame;
}

const struct tk_cfi *tk_module_find_cfi(struct tk_module *module, uint64_t elf_addr,
                                        struct tk_fde *fde)
{
	if (tk_cfi_find(tk_module_eh_frame(module), elf_addr, fde))
		return &module->eh_frame;
	load_once(module, &module->has_debug_frame, load_debug_frame);
	return tk_cfi_find(&module->debug_frame, elf_addr, fde) ? &module->debug_frame : NULL;
}

const struct tk_go *tk_module_go(struct tk_module *module)
{
	load_once(module, &module->has_go, load_go);
	return module->go;
}

void tk_module_note_problem(struct tk_module *module, const struct tk_error *err)
{
	char *copy = *err->message && !module->problem ? strdup(err->message) : NULL;

	if (copy && !atomic_compare_exchange_strong(&module->problem, &(char *){ NULL }, copy))
		free(copy);
}
