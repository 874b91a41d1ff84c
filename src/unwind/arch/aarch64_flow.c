/* Unwind rules for code that has none, found by following its branches and keeping track of what
 * happens to sp and to the registers that a frame saves: onwards to a return, or from the
 * function's start to the pc. */
#include "unwind/arch/aarch64.h"
#include "unwind/paths.h"

#define MAX_FRAME_SIZE (1 << 28)
#define MOST_STEPS_BACK 512
#define MOST_STORES 16
#define WORD 8

/* Beside these, a value can come from any register as it was when the walk began. */
enum {
	FROM_BINARY = TK_A64_PC,
	FROM_ZERO = TK_A64_NO_REG,
	UNKNOWN
};

struct value {
	uint8_t from;
	bool is_loaded; /* it is the word that lay at that address when the walk began */
	uint64_t offset;
};

static const struct value unknown = { .from = UNKNOWN };

struct path {
	uint64_t elf_addr;
	struct value regs[TK_A64_PC];
	struct store {
		struct value slot;
		struct value value;
	} stores[MOST_STORES];
	size_t store_count;
};

enum flow {
	FLOW_ON,
	FLOW_ENDS,
	FLOW_CALLS,
	FLOW_RETURNS,
	FLOW_JUMPS_BLINDLY,
};

struct walk {
	struct tk_code *code;
	struct tk_paths paths;
	struct tk_a64_insn insn; /* the last that was run */
};

static void walk_clear(struct walk *walk)
{
	tk_paths_clear(&walk->paths);
}

static struct value plus(struct value value, uint64_t distance)
{
	value.offset += distance;
	return value.is_loaded && distance ? unknown : value;
}

static bool same(struct value a, struct value b)
{
	return a.from == b.from && a.is_loaded == b.is_loaded && a.offset == b.offset;
}

static struct value original(unsigned reg)
{
	return (struct value){ .from = (uint8_t)reg };
}

static bool is_on_stack(struct value value)
{
	return !value.is_loaded && (value.from == TK_A64_SP || value.from == TK_A64_FP);
}

static struct path path_from(uint64_t elf_addr)
{
	struct path path = { .elf_addr = elf_addr };

	for (unsigned reg = 0; reg < TK_A64_PC; reg++)
		path.regs[reg] = original(reg);
	return path;
}

static struct value get(const struct path *path, uint8_t reg)
{
	return reg < TK_A64_PC ? path->regs[reg]
	                       : (struct value){ reg, .offset = reg == TK_A64_PC ? path->elf_addr : 0 };
}

static void set(struct path *path, uint8_t reg, struct value value)
{
	if (reg < TK_A64_PC)
		path->regs[reg] = value;
}

static struct value load(const struct path *path, struct value slot)
{
	for (size_t i = path->store_count; i-- > 0;) {
		if (same(path->stores[i].slot, slot))
			return path->stores[i].value;
	}
	return is_on_stack(slot) ? (struct value){ slot.from, true, slot.offset } : unknown;
}

/* Only the first store of a register can be the one that saves it. */
static void store(struct path *path, uint8_t reg, struct value slot)
{
	if (reg >= TK_A64_FIRST_PRESERVED && reg <= TK_A64_LR && is_on_stack(slot) &&
	    path->store_count < MOST_STORES &&
	    (reg >= TK_A64_FP || same(path->regs[reg], original(reg))))
		path->stores[path->store_count++] = (struct store){ slot, path->regs[reg] };
}

static void access_memory(struct path *path, const struct tk_a64_insn *insn)
{
	struct value base = get(path, insn->base);
	struct value slot = insn->indexed || !insn->wide ? unknown : plus(base, (uint64_t)insn->offset);

	if (insn->op == TK_A64_STORE) {
		store(path, insn->reg, slot);
		store(path, insn->other, plus(slot, WORD));
	} else {
		set(path, insn->reg, load(path, slot));
		set(path, insn->other, load(path, plus(slot, WORD)));
	}
	if (insn->step)
		set(path, insn->base, plus(base, (uint64_t)insn->step));
}

/* A frame too large for an immediate gets its size from a register. */
static struct value result_of(const struct path *path, const struct tk_a64_insn *insn)
{
	struct value base = get(path, insn->base);
	struct value other = get(path, insn->op == TK_A64_INSERT ? insn->reg : insn->other);
	uint64_t distance = other.offset << insn->shift;

	if (insn->op == TK_A64_PAGE)
		return (struct value){ FROM_BINARY, .offset = tk_a64_page(insn, path->elf_addr) };
	if (insn->op == TK_A64_ADD && (insn->wide || base.from == FROM_ZERO))
		return plus(base, (uint64_t)insn->offset);
	if (other.from != FROM_ZERO)
		return unknown;
	if (insn->op == TK_A64_INSERT)
		return plus(other, ((uint64_t)insn->offset - (other.offset >> insn->shift & 0xffff))
		                       << insn->shift);
	if (insn->op == TK_A64_ADD_REGISTER || insn->op == TK_A64_SUBTRACT_REGISTER)
		return plus(base, insn->op == TK_A64_ADD_REGISTER ? distance : -distance);
	return unknown;
}

static void call(struct path *path)
{
	for (unsigned reg = 0; reg <= TK_A64_LR; reg++) {
		if (!(TK_A64_PRESERVED >> reg & 1))
			path->regs[reg] = unknown;
	}
}

/* Runs one instruction, unless some path has been there. */
static enum flow advance(struct walk *walk, struct path *path)
{
	if (!tk_paths_visit(&walk->paths, path->elf_addr))
		return FLOW_ENDS;
	struct tk_a64_insn insn = walk->insn = tk_a64_at(walk->code, path->elf_addr);
	uint64_t target = path->elf_addr + (uint64_t)insn.offset;
	struct value base = get(path, insn.base);

	if (insn.op == TK_A64_LOAD || insn.op == TK_A64_STORE)
		access_memory(path, &insn);
	else
		set(path, insn.reg, result_of(path, &insn));
	path->elf_addr += TK_A64_SIZE;
	if (insn.op == TK_A64_JUMP || insn.op == TK_A64_JUMP_BY_REGISTER || insn.op == TK_A64_RETURN)
		tk_paths_note_gap(&walk->paths, path->elf_addr);
	switch (insn.op) {
	case TK_A64_BRANCH:
		tk_paths_fork(&walk->paths, path, target);
		return FLOW_ON;
	case TK_A64_JUMP:
		path->elf_addr = target;
		return FLOW_ON;
	case TK_A64_CALL:
	case TK_A64_CALL_BY_REGISTER:
		call(path);
		return FLOW_CALLS;
	case TK_A64_JUMP_BY_REGISTER:
		path->elf_addr = base.offset;
		return base.from == FROM_BINARY ? FLOW_ON : FLOW_JUMPS_BLINDLY;
	case TK_A64_RETURN:
		return FLOW_RETURNS;
	default:
		return insn.op == TK_A64_TRAP ? FLOW_ENDS : FLOW_ON;
	}
}

static bool goes_on(enum flow flow)
{
	return flow == FLOW_ON || flow == FLOW_CALLS;
}

static bool begin_rule(unsigned reg, uint64_t cfa_off, struct tk_rule *rule)
{
	*rule = (struct tk_rule){ .cfa_reg = (uint16_t)reg,
		                      .cfa_off = (int32_t)cfa_off,
		                      .ra_reg = TK_A64_LR };
	return cfa_off <= MAX_FRAME_SIZE;
}

/* Says that the register is in that slot, if that lies in the frame which ends at `cfa`. */
static bool add_slot(struct tk_rule *rule, unsigned reg, struct value slot, struct value cfa)
{
	uint64_t depth = cfa.offset - slot.offset;

	if (slot.from != cfa.from || !depth || depth > MAX_FRAME_SIZE ||
	    (rule->cfa_reg == TK_A64_SP && depth > (uint64_t)rule->cfa_off))
		return false;
	tk_rule_add(rule, reg, TK_REG_AT_OFFSET, -(int32_t)depth);
	return true;
}

static bool rule_at_return(const struct path *path, struct value address, struct tk_rule *rule)
{
	struct value cfa = path->regs[TK_A64_SP];

	if (!is_on_stack(cfa) || !begin_rule(cfa.from, cfa.offset, rule))
		return false;
	for (unsigned reg = TK_A64_FIRST_PRESERVED; reg < TK_A64_LR; reg++) {
		struct value value = path->regs[reg];

		if (!same(value, original(reg)) && !(value.is_loaded && add_slot(rule, reg, value, cfa)))
			tk_rule_add(rule, reg, TK_REG_UNDEFINED, 0);
	}
	if (address.is_loaded)
		return add_slot(rule, TK_A64_LR, address, cfa);
	if (address.from != TK_A64_LR)
		tk_rule_add(rule, TK_A64_LR, TK_REG_IN_REGISTER, address.from);
	return address.from <= TK_A64_LR && !address.offset;
}

/* A jump through a pointer is a tail call, and no switch, if the frame was just taken down. One
 * that has no frame to take down uses the registers that BTI asks for, as the PLT does. */
static bool is_tail_call(const struct walk *walk, const struct path *path)
{
	return path->regs[TK_A64_LR].is_loaded || walk->insn.base == TK_A64_IP0 ||
	       walk->insn.base == TK_A64_IP1;
}

static bool lowers_sp(const struct tk_a64_insn *insn)
{
	return insn->base == TK_A64_SP &&
	       (insn->op == TK_A64_ADD ? insn->reg == TK_A64_SP && insn->offset < 0 : insn->step < 0);
}

/* For a function that never returns. Its start is the first lowering of sp in the run of code that
 * saves the link register. */
static uint64_t find_prologue(struct tk_code *code, uint64_t elf_addr)
{
	bool has_saved = false;
	uint64_t start = 0;

	for (int i = 0; i < MOST_STEPS_BACK; i++) {
		struct tk_a64_insn insn = tk_a64_at(code, elf_addr -= TK_A64_SIZE);

		if (has_saved && insn.op >= TK_A64_JUMP)
			break;
		has_saved |=
			insn.op == TK_A64_STORE && insn.base == TK_A64_SP && tk_a64_moves(&insn, TK_A64_LR);
		if (has_saved && lowers_sp(&insn))
			start = elf_addr;
	}
	return start;
}

bool tk_a64_epilogue_rule(struct tk_code *code, uint64_t elf_addr, bool is_return,
                          struct tk_rule *rule)
{
	tk_auto(walk_clear) struct walk walk = { code, { sizeof(struct path) } };
	struct path path = path_from(elf_addr);

	if (is_return)
		call(&path);
	do {
		enum flow flow;

		while (goes_on(flow = advance(&walk, &path)))
			continue;
		if (flow == FLOW_RETURNS ? rule_at_return(&path, get(&path, walk.insn.base), rule)
		                         : flow == FLOW_JUMPS_BLINDLY && is_tail_call(&walk, &path) &&
		                               rule_at_return(&path, path.regs[TK_A64_LR], rule))
			return true;
	} while (tk_paths_next(&walk.paths, &path));
	uint64_t start = find_prologue(code, elf_addr);
	return start && tk_a64_prologue_rule(code, start, elf_addr, rule) == TK_REACH_YES;
}

/* A slot is surer than the register, which the snapshot may lack. */
static bool add_saved(const struct path *path, unsigned reg, struct tk_rule *rule)
{
	for (size_t i = 0; i < path->store_count; i++) {
		if (same(path->stores[i].value, original(reg)) &&
		    add_slot(rule, reg, path->stores[i].slot, original(TK_A64_SP)))
			return true;
	}
	return same(path->regs[reg], original(reg));
}

static bool rule_since_start(const struct path *path, struct tk_rule *rule)
{
	unsigned base = path->regs[TK_A64_SP].from == TK_A64_SP ? TK_A64_SP : TK_A64_FP;
	struct value value = path->regs[base];

	if (value.from != TK_A64_SP || value.is_loaded || !begin_rule(base, -value.offset, rule))
		return false;
	for (unsigned reg = TK_A64_FIRST_PRESERVED; reg < TK_A64_LR; reg++) {
		if (!add_saved(path, reg, rule))
			tk_rule_add(rule, reg, TK_REG_UNDEFINED, 0);
	}
	return add_saved(path, TK_A64_LR, rule);
}

enum tk_reach tk_a64_prologue_rule(struct tk_code *code, uint64_t start_elf_addr, uint64_t elf_addr,
                                   struct tk_rule *rule)
{
	tk_auto(walk_clear) struct walk walk = { code, { sizeof(struct path) } };
	struct path path = path_from(start_elf_addr);
	enum tk_reach reach = TK_REACH_NO;

	do {
		enum flow flow = FLOW_ON;

		while (goes_on(flow) && path.elf_addr != elf_addr)
			flow = advance(&walk, &path);
		if (goes_on(flow))
			return rule_since_start(&path, rule) ? TK_REACH_YES : TK_REACH_NO;
		if (flow != FLOW_JUMPS_BLINDLY)
			continue;
		if (same(path.regs[TK_A64_SP], original(TK_A64_SP)))
			reach = TK_REACH_PERHAPS;
		else
			tk_paths_note_switch(&walk.paths, &path);
	} while (tk_paths_next(&walk.paths, &path));
	return reach;
}

/* A switch adds its table's entry to an address just before it jumps, and the PLT an offset. */
bool tk_a64_dispatch_rule(struct tk_code *code, uint64_t start_elf_addr, struct tk_rule *rule)
{
	tk_auto(walk_clear) struct walk walk = { code, { sizeof(struct path) } };
	struct path path = path_from(start_elf_addr);

	do {
		struct tk_a64_insn before;
		enum flow flow;

		do
			before = walk.insn;
		while (goes_on(flow = advance(&walk, &path)));
		if (flow == FLOW_JUMPS_BLINDLY && before.op != TK_A64_ADD_REGISTER &&
		    before.reg != TK_A64_IP0)
			return rule_since_start(&path, rule);
	} while (tk_paths_next(&walk.paths, &path));
	return false;
}

uint64_t tk_a64_first_call(struct tk_code *code, uint64_t start_elf_addr, struct tk_rule *rule)
{
	tk_auto(walk_clear) struct walk walk = { code, { sizeof(struct path) } };
	struct path path = path_from(start_elf_addr);

	do {
		enum flow flow;

		while ((flow = advance(&walk, &path)) == FLOW_ON)
			continue;
		if (flow == FLOW_CALLS && rule_since_start(&path, rule))
			return path.elf_addr;
	} while (tk_paths_next(&walk.paths, &path));
	return 0;
}
