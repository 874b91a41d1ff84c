#include "unwind/sites.h"

#include "base/text.h"

#define FILE_OFF_BITS 39

bool tk_sites_init(struct tk_sites *sites, const struct tk_arch *arch)
{
	*sites = (struct tk_sites){ .arch = arch };
	struct tk_site anonymous = {
		.method = TK_METHOD_FRAME_POINTER,
		.can_be_returned_to = true,
		.has_frame_pointer = true,
	};
	return tk_vec_resize(&sites->list, TK_SITE_ANONYMOUS) && tk_vec_push(&sites->list, anonymous);
}

void tk_sites_clear(struct tk_sites *sites)
{
	tk_vec_clear(&sites->list);
	tk_table_clear(&sites->rules);
	tk_map_clear(&sites->ids);
	tk_code_clear(&sites->code);
}

static void set_rule(struct tk_sites *sites, struct tk_site *site, enum tk_method method,
                     const struct tk_rule *rule)
{
	site->rule = tk_table_intern(&sites->rules, rule);
	site->method = site->rule ? method : TK_METHOD_NONE;
	site->has_frame_pointer = !rule->cfa_is_expr && rule->cfa_reg == sites->arch->fp_reg;
}

static bool is_named(const struct tk_go_function *function, const char *name)
{
	return strcmp(function->name, name) == 0;
}

/* Follows Go's own unwinder, in runtime/traceback.go. */
static bool describe_go(struct tk_sites *sites, struct tk_site *site)
{
	const struct tk_go *go = tk_module_go(site->module);
	struct tk_go_function function;
	struct tk_rule rule;

	/* Before Go 1.21, the way back from C is marked by this function's very first address. */
	if (tk_go_find(go, site->next_elf_addr, &function) &&
	    is_named(&function, "runtime.systemstack_switch"))
		site->elf_addr = site->next_elf_addr;
	if (!tk_go_find(go, site->elf_addr, &function))
		return false;
	int32_t size = tk_go_frame_size(go, &function, site->elf_addr);
	site->can_be_returned_to = true;
	site->is_frameless = !size;
	/* Until then these two changed stacks without a frame. */
	bool has_switched =
		size ? function.switches_stack && !is_named(&function, "runtime.cgocallback")
			 : !tk_arch_has_link(sites->arch) && (is_named(&function, "runtime.systemstack") ||
	                                              is_named(&function, "runtime.asmcgocall"));
	/* mcall and morestack leave their goroutine behind, and start the scheduler's stack afresh. */
	if ((function.outermost && !is_named(&function, "runtime.sigtramp")) ||
	    is_named(&function, "runtime.mcall") || is_named(&function, "runtime.morestack")) {
		site->method = TK_METHOD_ENTRY;
	} else if (has_switched) {
		sites->arch->go_rule(size, TK_GO_FRAME_SWITCHED, &rule);
		set_rule(sites, site, TK_METHOD_GO, &rule);
		site->has_frame_pointer = site->has_switched_stack = true;
	} else if (size >= 0 && size < INT32_MAX / 2) {
		bool is_made_up =
			is_named(&function, "runtime.asyncPreempt") || is_named(&function, "runtime.sigpanic");

		sites->arch->go_rule(size, is_made_up ? TK_GO_FRAME_INJECTED : TK_GO_FRAME_USUAL, &rule);
		set_rule(sites, site, TK_METHOD_GO, &rule);
		site->has_frame_pointer = size > 0;
	}
	return true;
}

static void mend(struct tk_sites *sites, struct tk_site *site, const struct tk_fde *fde,
                 struct tk_rule *rule)
{
	if (!sites->arch->mend_rule || rule->cfa_is_expr || rule->signal_frame)
		return;
	struct tk_rule mended = *rule;

	tk_code_use(&sites->code, site->module->elf);
	if (sites->arch->mend_rule(&sites->code, fde->start_elf_addr, site->elf_addr, &mended))
		*rule = mended;
	/* There, glibc's CFI for clone goes on after the system call, and is only the parent's. */
	site->entry_if_child =
		sites->arch->entry_at(&sites->code, 0, site->elf_addr) == TK_ENTRY_IF_CHILD;
}

/* glibc 2.36's _dl_runtime_resolve counts the return address, which the PLT has pushed for it, as
 * part of its caller's frame. */
static void include_return_slot(struct tk_rule *rule)
{
	const uint32_t size = 2 * sizeof(uint64_t);

	rule->cfa_off = (int32_t)((uint32_t)rule->cfa_off + size);
	for (size_t i = 0; i < rule->count; i++) {
		if (rule->regs[i].how == TK_REG_AT_OFFSET || rule->regs[i].how == TK_REG_IS_OFFSET)
			rule->regs[i].value = (int32_t)((uint32_t)rule->regs[i].value - size);
	}
}

static bool describe_from_cfi(struct tk_sites *sites, struct tk_site *site,
                              const struct tk_cfi *cfi, const struct tk_fde *fde)
{
	struct tk_rule rule;

	if (!cfi || !tk_cfi_rule(cfi, fde, site->elf_addr, &rule))
		return false;
	const struct tk_reg_rule *ra = tk_rule_for(&rule, rule.ra_reg);
	/* OCaml marks its changes of stack as signal frames, so that gdb follows them. A real one gives
	 * more than a return address. */
	if (ra && ra->how == TK_REG_AT_OFFSET && rule.cfa_is_expr &&
	    !tk_rule_for(&rule, sites->arch->sp_reg))
		rule.signal_frame = false;
	if (tk_arch_has_link(sites->arch) && ra && ra->how == TK_REG_AT_OFFSET &&
	    ra->value == sizeof(uint64_t) && rule.cfa_reg == sites->arch->sp_reg && !rule.cfa_is_expr &&
	    !rule.signal_frame)
		include_return_slot(&rule);
	bool is_entry = ra && ra->how == TK_REG_UNDEFINED;
	if (!is_entry && site->elf_addr == site->next_elf_addr)
		mend(sites, site, fde, &rule);
	set_rule(sites, site, TK_METHOD_TABLE, &rule);
	if (is_entry)
		site->method = TK_METHOD_ENTRY;
	site->can_be_returned_to |= rule.signal_frame || site->method == TK_METHOD_ENTRY;
	site->function_offset = (uint32_t)(site->next_elf_addr - fde->start_elf_addr);
	return true;
}

static void describe_from_code(struct tk_sites *sites, struct tk_site *site, bool is_return)
{
	const struct tk_arch *arch = sites->arch;
	enum tk_entry entry =
		arch->entry_at(&sites->code, site->module->elf->entry_elf_addr, site->next_elf_addr);
	struct tk_rule rule;

	site->entry_if_child = entry == TK_ENTRY_IF_CHILD && !is_return;
	if (entry == TK_ENTRY_YES)
		site->method = TK_METHOD_ENTRY;
	else if (arch->epilogue_rule(&sites->code, site->next_elf_addr, is_return, &rule))
		set_rule(sites, site, TK_METHOD_ANALYSIS, &rule);
}

/* `perf inject` makes a file of each generated function, and gives its start as the entry point. */
static bool is_injected(const struct tk_module *module)
{
	return tk_starts_with(tk_basename(module->path), "jitted-") &&
	       !tk_elf_segment_of_type(module->elf, PT_DYNAMIC);
}

/* Such code need not end with a return, and what it returns to need not follow a call. */
static void describe_injected(struct tk_sites *sites, struct tk_site *site, bool is_return)
{
	struct tk_rule rule;

	site->can_be_returned_to = true;
	if (!sites->arch->epilogue_rule(&sites->code, site->next_elf_addr, is_return, &rule))
		sites->arch->frame_pointer_rule(&rule);
	set_rule(sites, site, TK_METHOD_ANALYSIS, &rule);
}

/* makecontext() plants the address of a function's first byte at the bottom of a new stack. */
static bool is_planted(const struct tk_site *site)
{
	struct tk_fde fde;

	return tk_module_find_cfi(site->module, site->next_elf_addr, &fde) &&
	       fde.start_elf_addr == site->next_elf_addr;
}

static bool is_go(const struct tk_site *site)
{
	struct tk_go_function function;

	return tk_go_find(tk_module_go(site->module), site->elf_addr, &function);
}

static void describe(struct tk_sites *sites, struct tk_site *site, bool is_return)
{
	struct tk_rule rule;
	struct tk_fde fde;
	const struct tk_cfi *cfi = tk_module_find_cfi(site->module, site->elf_addr, &fde);

	if (cfi && !fde.signal_frame && site->next_elf_addr < fde.end_elf_addr && !is_go(site) &&
	    describe_from_cfi(sites, site, cfi, &fde)) {
		site->can_be_returned_to = site->is_unread = true;
		return;
	}
	tk_code_use(&sites->code, site->module->elf);
	if (sites->arch->signal_rule(&sites->code, site->next_elf_addr, is_return, &rule)) {
		site->elf_addr = site->next_elf_addr;
		site->can_be_returned_to = true;
		set_rule(sites, site, TK_METHOD_TABLE, &rule);
		return;
	}
	if (is_return)
		site->call = sites->arch->call_before(&sites->code, site->next_elf_addr);
	site->can_be_returned_to = site->call.found;
	if (describe_go(sites, site))
		return;
	if (!cfi && is_injected(site->module)) {
		describe_injected(sites, site, is_return);
	} else if (is_return && !site->call.found && is_planted(site)) {
		site->elf_addr = site->next_elf_addr;
		site->can_be_returned_to = true;
		site->method = TK_METHOD_ENTRY;
	} else if (!describe_from_cfi(sites, site, cfi, &fde) && (!is_return || site->call.found)) {
		describe_from_code(sites, site, is_return);
	}
}

static uint32_t add_site(struct tk_sites *sites, struct tk_module *module, uint64_t file_off,
                         bool is_return)
{
	struct tk_site site = { .module = module, .elf_addr = file_off - is_return };

	if (!module->elf || module->elf->machine != sites->arch->machine) {
		site = sites->list.at[TK_SITE_ANONYMOUS];
		site.module = module;
		site.elf_addr = file_off - is_return;
		if (module->elf)
			tk_elf_code_address(module->elf, site.elf_addr, &site.elf_addr);
	} else if (tk_elf_code_address(module->elf, site.elf_addr, &site.elf_addr)) {
		site.next_elf_addr = site.elf_addr + is_return;
		describe(sites, &site, is_return);
	} else {
		return 0;
	}
	return tk_vec_push(&sites->list, site) ? (uint32_t)sites->list.len - 1 : 0;
}

uint32_t tk_sites_find(struct tk_sites *sites, const struct tk_mapping *mapping, uint64_t mem_addr,
                       bool is_return)
{
	uint64_t file_off = mem_addr - mapping->start_mem_addr + mapping->file_off;

	if (!mapping->module)
		return TK_SITE_ANONYMOUS;
	if (file_off >> FILE_OFF_BITS)
		return 0;
	uint64_t key = ((uint64_t)mapping->module->id << FILE_OFF_BITS | file_off) << 1 | is_return;
	uint32_t id = (uint32_t)tk_map_get(&sites->ids, key);
	if (!id && (id = add_site(sites, mapping->module, file_off, is_return)))
		tk_map_put(&sites->ids, key, id);
	return id;
}

const struct tk_site *tk_sites_checked(struct tk_sites *sites, uint32_t id)
{
	struct tk_site *site = &sites->list.at[id];

	if (site->is_unread) {
		tk_code_use(&sites->code, site->module->elf);
		site->call = sites->arch->call_before(&sites->code, site->next_elf_addr);
		site->can_be_returned_to = site->call.found || site->method == TK_METHOD_ENTRY;
		site->is_unread = false;
	}
	return site;
}
