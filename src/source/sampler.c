#include "source/sampler.h"

const struct tk_sampler *const tk_samplers[] = { &tk_sampler_bpf, &tk_sampler_perf,
	                                             &tk_sampler_ptrace, NULL };

const struct tk_sampler *tk_sampler_named(const char *name, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer names = { 0 };

	for (size_t i = 0; tk_samplers[i]; i++) {
		if (strcmp(name, tk_samplers[i]->name) == 0)
			return tk_samplers[i];
		tk_buffer_printf(&names, ", %s", tk_samplers[i]->name);
	}
	tk_error_set(err, 0, "there is no sampler called '%s'", name);
	tk_error_advise(err, "Use one of these: auto%s.", tk_buffer_string(&names));
	return NULL;
}
